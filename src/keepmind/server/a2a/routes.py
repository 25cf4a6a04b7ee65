"""The A2A route and the agent card. The SDK is slow to import, so it is loaded by the first request."""

import hashlib
import importlib
from typing import Any

from fastapi import APIRouter, Request
from starlette.responses import JSONResponse, Response

from keepmind.jobs.threads import in_thread
from keepmind.server.dependencies import Shared, Who, api_router
from keepmind.server.http import json_rpc

router = api_router("a2a")
card_router = APIRouter(tags=["a2a"])

_CARD_SECONDS = 300
_UNCHANGED = {"description": "The card is the one that `If-None-Match` names."}
_CONTENT = {**json_rpc.ANSWER, "text/event-stream": {}}
_ANSWER = {"description": "A JSON-RPC result or error, or a stream of them.", "content": _CONTENT}


@router.post("/a2a/", include_in_schema=False)  # Clients that take the address for a base add a slash.
@router.post("/a2a", response_class=Response, responses={200: _ANSWER}, openapi_extra=json_rpc.REQUEST_BODY)
async def a2a(request: Request, services: Shared, who: Who) -> Response:
    """A2A's JSON-RPC binding: version 1.0 with the header `A2A-Version: 1.0`, and 0.3 without it."""
    if await json_rpc.check_call(request) == "message/stream":
        await services.runner.admit(who)  # Later is too late: for 0.3, the SDK sends a 200 before it calls us.
    await in_thread(importlib.import_module, "keepmind.server.a2a.handler")
    from keepmind.server.a2a.handler import A2AHandler

    return await A2AHandler(services, who).answer(request)


@card_router.get("/.well-known/agent-card.json", response_model=dict[str, Any], responses={304: _UNCHANGED})
def agent_card(request: Request, services: Shared) -> Response:
    """Where and how to reach this agent over A2A."""
    from keepmind.server.a2a.card import card_for

    here = f"{request.url.scheme}://{request.url.netloc}{request.scope.get('root_path', '')}"
    card = JSONResponse(card_for(f"{(services.settings.server.public_url or here).rstrip('/')}/api/a2a"))
    etag = f'"{hashlib.sha256(card.body).hexdigest()[:32]}"'
    known = {each.strip().removeprefix("W/") for each in request.headers.get("if-none-match", "").split(",")}
    answer = Response(status_code=304) if known & {etag, "*"} else card
    answer.headers.update({"ETag": etag, "Cache-Control": f"max-age={_CARD_SECONDS}"})
    return answer
