"""MCP over streamable HTTP."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Query, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from keepmind.api.caller import Caller
from keepmind.jobs.threads import in_thread
from keepmind.server.dependencies import FULL_ACCESS, OwnCaller, Shared, Who, api_router
from keepmind.server.http import json_rpc
from keepmind.server.http.bodies import replay_body
from keepmind.server.http.refusals import Forbidden
from keepmind.settings import ServerSettings

router = api_router("mcp", dependencies=FULL_ACCESS)

_LOOPBACK = re.compile(r"https?://(?:localhost|127\.0\.0\.1|\[::1\])(?::\d{1,5})?", re.ASCII)
_Project = Annotated[str | None, Query(description="Work in this project, and not only with what is general.")]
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


@router.post("/mcp/", include_in_schema=False)
@router.post("/mcp", response_class=Response, responses=_ANSWERS, openapi_extra=json_rpc.REQUEST_BODY)
async def mcp(request: Request, caller: OwnCaller, who: Who, services: Shared, project: _Project = None) -> Response:
    """The Model Context Protocol: the memory tools, and memory.md as a resource. It keeps no session."""
    _check_origin(request, services.settings.server)
    await json_rpc.check_call(request)
    application = await in_thread(_application, caller, who.channel(), project)
    return _DelegatedResponse(application, await request.body())


def _check_origin(request: Request, settings: ServerSettings) -> None:
    """Refuse a page of another site. That the Host agrees proves nothing: any site can point its name at us."""
    if (origin := request.headers.get("origin")) is None or "*" in settings.origins:
        return
    public = urlsplit((settings.public_url or "").lower())
    is_own = _LOOPBACK.fullmatch(origin) and origin.partition("://")[2] == request.headers.get("host")
    if not (is_own or origin.lower() in settings.origins or (public.netloc and origin == "://".join(public[:2]))):
        raise Forbidden("Pages of this origin may not use MCP. The setting server.cors_origins lists those that may.")


def _application(caller: Caller, channel: str | None, project: str | None) -> ASGIApp:
    from keepmind.server.mcp.service import http_application

    return http_application(caller, channel, project)
