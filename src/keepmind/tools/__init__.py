"""The tools that a model can call: memory's own, Python functions and those of MCP servers."""
