"""One caller's MCP server. Both transports run it."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, TypeVar

from mcp import MCPError, types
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

MEMORY_URI = "keepmind://memory.md"

_MARKDOWN = "text/markdown"
_MEMORY = types.Resource(name="memory.md", uri=MEMORY_URI, description="Every saved fact.", mime_type=_MARKDOWN)

_log = logging.getLogger("keepmind.server")

T = TypeVar("T")


def build_server(caller: Caller, channel: str | None = None, project: str | None = None) -> Server[Any]:
    """One caller's server. It looks up the tools on each request, so the owner's switches apply at once."""
    toolbox = Toolbox(caller.memory, project=project)

    async def list_tools(*_: object) -> types.ListToolsResult:
        specs = await _in_thread(lambda: toolbox.specs(caller, channel))
        return types.ListToolsResult(tools=[_tool(spec) for spec in specs])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in (spec.name for spec in MEMORY_TOOLS):
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {call.name!r:.80}")
        result = await _in_thread(lambda: toolbox.call(caller, call.name, call.arguments, channel=channel))
        return types.CallToolResult(content=[types.TextContent(text=result.content)], is_error=result.is_error)

    async def list_resources(*_: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[_MEMORY])

    async def list_templates(*_: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(_: object, wanted: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        if wanted.uri.rstrip("/") != MEMORY_URI:
            raise MCPError(types.INVALID_PARAMS, f"There is no such resource. The only one is {MEMORY_URI}.")
        text = await _in_thread(lambda: backend_of(caller).facts.markdown(caller.name, FactFilter(seen_from(project))))
        contents = types.TextResourceContents(uri=MEMORY_URI, mime_type=_MARKDOWN, text=text)
        return types.ReadResourceResult(contents=[contents])

    server: Server[Any] = Server(
        "keepmind",
        version=keepmind.__version__,
        instructions=toolbox.guidance(caller, channel) or None,
        get_tool_input_schema=lambda _: None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )
    server.middleware.clear()  # The SDK's only default is OpenTelemetry tracing.
    return server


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


def serve_stdio(caller: Caller, channel: str | None = None, project: str | None = None) -> None:
    """Serve on this process's standard input and output, until the input ends."""
    server = build_server(caller, channel, project)

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(serve())


def _tool(spec: ToolSpec) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=spec.read_only, destructive_hint=spec.destructive, open_world_hint=False
    )
    return types.Tool(
        name=spec.name, description=spec.description, input_schema=dict(spec.parameters), annotations=hints
    )


async def _in_thread(work: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(work)
    except KeepmindError as error:
        if isinstance(error, StorageError):
            _log.error("%s", error.message)  # It says where the database is, which is not for every caller.
            raise MCPError(types.INTERNAL_ERROR, "The database is unavailable. Try again shortly.") from None
        raise MCPError(types.INVALID_PARAMS, error.message) from None
