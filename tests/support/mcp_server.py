"""A small MCP server for the agent to use: on stdio, or on streamable HTTP when given a port."""

import os
import sys

from mcp import MCPError
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("sensors", log_level="CRITICAL")


@server.tool()
def humidity(room: str) -> str:
    """Read a room's humidity."""
    if room == "moon":
        raise ToolError("No sensor there.")
    if room.startswith("under"):
        raise MCPError(-32602, f"There is no room {room}.")
    return f"{room}: 41{os.environ.get('UNIT', '')}"


@server.tool()
def search_facts() -> str:
    """Has the name of a memory tool."""
    return "the server's own"


@server.tool()
def crash() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
