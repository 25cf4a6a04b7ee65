"""What differs between versions 1 and 2 of the MCP SDK. Other packages hold an environment to one or the other.

Values cross this module as the protocol's own JSON, which both versions read and write.
"""

import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import mcp
from mcp import types
from mcp.server.lowlevel import Server
from opentelemetry.trace import NoOpTracer

Json = dict[str, Any]
Handler = Callable[[Json], Awaitable[Json]]

# Only one version's names exist, so no type checker can follow both.
_mcp: Any = mcp
_types: Any = types
_IS_VERSION_1 = not hasattr(mcp, "Client")
ProtocolError: type[Exception] = _mcp.McpError if _IS_VERSION_1 else _mcp.MCPError

# For each method, the stem of its types' names, and version 2's name for its handler.
_METHODS = {
    "tools/list": ("ListTools", "on_list_tools"),
    "tools/call": ("CallTool", "on_call_tool"),
    "resources/list": ("ListResources", "on_list_resources"),
    "resources/templates/list": ("ListResourceTemplates", "on_list_resource_templates"),
    "resources/read": ("ReadResource", "on_read_resource"),
}


_is_untraced: ContextVar[bool] = ContextVar("is_untraced", default=False)


class _SwitchedTracer:
    """Stands in for the SDK's tracer, which has no switch. The rest of the program's MCP calls are traced as before."""

    def __init__(self, tracer: Any) -> None:
        self._tracer = tracer

    def __getattr__(self, name: str) -> Any:
        return getattr(NoOpTracer() if _is_untraced.get() else self._tracer, name)


if _otel := sys.modules.get("mcp.shared._otel"):
    vars(_otel)["_tracer"] = _SwitchedTracer(vars(_otel).get("_tracer"))


@contextmanager
def untraced() -> Iterator[None]:
    """The SDK's span for a call has the server's error message, which can quote the arguments."""
    earlier = _is_untraced.set(True)
    try:
        yield
    finally:
        _is_untraced.reset(earlier)


def as_json(value: Any) -> Json:
    return {} if value is None else dict(value.model_dump(mode="json", by_alias=True, exclude_none=False))


def protocol_error(code: int, message: str) -> Exception:
    if _IS_VERSION_1:
        return ProtocolError(_types.ErrorData(code=code, message=message))
    return ProtocolError(code, message)


def error_code(error: Any) -> int:
    return int(error.error.code if _IS_VERSION_1 else error.code)


def new_server(name: str, version: str, instructions: str | None, handlers: Mapping[str, Handler]) -> Server[Any]:
    """A server with a handler for each method, which takes the request's parameters and returns its result."""

    def answering(method: str) -> Callable[..., Awaitable[Any]]:
        async def answer(*given: Any) -> Any:
            parameters = as_json(given[0].params if _IS_VERSION_1 else given[1])
            result = getattr(types, f"{_METHODS[method][0]}Result").model_validate(await handlers[method](parameters))
            return _types.ServerResult(result) if _IS_VERSION_1 else result

        return answer

    if _IS_VERSION_1:
        old: Any = Server(name, version=version, instructions=instructions)
        old.request_handlers |= {getattr(types, f"{_METHODS[m][0]}Request"): answering(m) for m in handlers}
        return old  # type: ignore[no-any-return]
    named: Json = {_METHODS[method][1]: answering(method) for method in handlers}
    server = Server[Any](
        name, version=version, instructions=instructions, get_tool_input_schema=lambda _: None, **named
    )
    server.middleware.clear()  # The SDK's only default is OpenTelemetry tracing.
    return server


def new_http_client(headers: Mapping[str, str], connect_seconds: float) -> Any:
    """Each version has its own HTTP library."""
    import httpx
    import httpx2

    library: Any = httpx if _IS_VERSION_1 else httpx2
    return library.AsyncClient(headers=headers, timeout=library.Timeout(connect_seconds, read=None))


async def connect(stack: AsyncExitStack, transport: Any) -> Any:
    """A client with `list_tools` and `call_tool`, which lasts as long as the stack."""
    if not _IS_VERSION_1:
        return await stack.enter_async_context(_mcp.Client(transport))
    incoming, outgoing, *_ = await stack.enter_async_context(transport)
    session = await stack.enter_async_context(_mcp.ClientSession(incoming, outgoing))
    await session.initialize()
    return session
