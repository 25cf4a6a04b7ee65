"""The memory tools and memory.md over MCP, on stdio and streamable HTTP."""
