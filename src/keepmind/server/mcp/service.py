"""One caller's MCP server. Both transports run it."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, TypeVar

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp, Receive, Scope, Send

import keepmind
from keepmind import limits
from keepmind._util.projects import seen_from
from keepmind.agent import MEMORY_TOOLS, Toolbox, ToolSpec
from keepmind.api.caller import Caller
from keepmind.api.inside import backend_of
from keepmind.errors import KeepmindError, StorageError
from keepmind.facts.values import FactFilter
from keepmind.jobs.threads import in_thread
from keepmind.tools.mcp_sdk import Json, new_server, protocol_error

MEMORY_URI = "keepmind://memory.md"

_MARKDOWN = "text/markdown"
_MEMORY = {"name": "memory.md", "uri": MEMORY_URI, "description": "Every saved fact.", "mimeType": _MARKDOWN}

_log = logging.getLogger("keepmind.server")

T = TypeVar("T")


def build_server(caller: Caller, channel: str | None = None, project: str | None = None) -> Server[Any]:
    """One caller's server. It looks up the tools on each request, so the owner's switches apply at once."""
    toolbox = Toolbox(caller.memory, project=project)

    async def list_tools(_: Json) -> Json:
        return {"tools": [_tool(spec) for spec in await _in_thread(lambda: toolbox.specs(caller, channel))]}

    async def call_tool(call: Json) -> Json:
        if call["name"] not in (spec.name for spec in MEMORY_TOOLS):
            raise protocol_error(types.INVALID_PARAMS, f"Unknown tool: {call['name']!r:.80}")
        result = await _in_thread(lambda: toolbox.call(caller, call["name"], call["arguments"], channel=channel))
        return {"content": [{"type": "text", "text": result.content}], "isError": result.is_error}

    async def list_resources(_: Json) -> Json:
        return {"resources": [_MEMORY]}

    async def list_templates(_: Json) -> Json:
        return {"resourceTemplates": []}

    async def read_resource(wanted: Json) -> Json:
        if wanted["uri"].rstrip("/") != MEMORY_URI:
            raise protocol_error(types.INVALID_PARAMS, f"There is no such resource. The only one is {MEMORY_URI}.")
        text = await _in_thread(lambda: backend_of(caller).facts.markdown(caller.name, FactFilter(seen_from(project))))
        return {"contents": [{"uri": MEMORY_URI, "mimeType": _MARKDOWN, "text": text}]}

    handlers = {
        "tools/list": list_tools,
        "tools/call": call_tool,
        "resources/list": list_resources,
        "resources/templates/list": list_templates,
        "resources/read": read_resource,
    }
    return new_server("keepmind", keepmind.__version__, toolbox.guidance(caller, channel) or None, handlers)


def http_application(caller: Caller, channel: str | None = None, project: str | None = None) -> ASGIApp:
    """An ASGI application for one request, whose token and Origin the route has checked."""
    manager = StreamableHTTPSessionManager(
        build_server(caller, channel, project),
        json_response=True,
        stateless=True,
        max_request_body_size=limits.REQUEST_BYTES,
    )

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    return application


def serve_stdio(caller: Caller | None, channel: str | None = None, project: str | None = None) -> None:
    """Serve on this process's standard input and output, until the input ends. With no caller it offers nothing."""

    async def no_tools(_: Json) -> Json:
        return {"tools": []}

    if caller is None:
        server = new_server("keepmind", keepmind.__version__, None, {"tools/list": no_tools})
    else:
        server = build_server(caller, channel, project)

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(serve())


def _tool(spec: ToolSpec) -> Json:
    hints = {"readOnlyHint": spec.read_only, "destructiveHint": spec.destructive, "openWorldHint": False}
    return {
        "name": spec.name,
        "description": spec.description,
        "inputSchema": dict(spec.parameters),
        "annotations": hints,
    }


async def _in_thread(work: Callable[[], T]) -> T:
    try:
        return await in_thread(work)
    except KeepmindError as error:
        if isinstance(error, StorageError):
            _log.error("%s", error.message)  # It says where the database is, which is not for every caller.
            raise protocol_error(types.INTERNAL_ERROR, "The database is unavailable. Try again shortly.") from None
        raise protocol_error(types.INVALID_PARAMS, error.message) from None
