"""MCP over streamable HTTP."""

import asyncio
from typing import Any

from fastapi import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from keepmind.api.caller import Caller
from keepmind.server.dependencies import FULL_ACCESS, OwnCaller, Who, api_router
from keepmind.server.http import json_rpc
from keepmind.server.http.bodies import replay_body

router = api_router("mcp", dependencies=FULL_ACCESS)

_REFUSED = {"description": "Refused by keepmind, or with a JSON-RPC error.", "content": {"*/*": {}}}
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {"description": "A JSON-RPC result or error.", "content": json_rpc.ANSWER},
    202: {"description": "A notification was accepted."},
    "4XX": _REFUSED,
}


class _DelegatedResponse(Response):
    """Lets an ASGI application answer a request whose body has been read."""

    def __init__(self, app: ASGIApp, body: bytes) -> None:
        super().__init__()
        self._app = app
        self._request_body = body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, replay_body(self._request_body, receive), send)


@router.post("/mcp", response_class=Response, responses=_ANSWERS, openapi_extra=json_rpc.REQUEST_BODY)
async def mcp(request: Request, caller: OwnCaller, who: Who) -> Response:
    """The Model Context Protocol: the memory tools, and memory.md as a resource. It keeps no session."""
    await json_rpc.check_call(request)
    return _DelegatedResponse(await asyncio.to_thread(_application, caller, who.channel()), await request.body())


def _application(caller: Caller, channel: str | None) -> ASGIApp:
    from keepmind.server.mcp.service import http_application

    return http_application(caller, channel)
