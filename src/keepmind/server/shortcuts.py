"""A shorter way to the two busiest routes, `recall` and storing messages. `benchmarks.http_overhead` shows its gain.

It calls the route's own function, without FastAPI's search for the route and its dependencies. For a token that worked
last time, the check for revocation goes first in the same thread, which saves a hop. Only a small, plain and valid
request comes this way. Any other is left to the ordinary way, so each refusal is still worded in one place.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from keepmind.api.caller import Caller
from keepmind.errors import KeepmindError
from keepmind.jobs.threads import in_thread
from keepmind.server.auth.identity import Identity
from keepmind.server.auth.quotas import RateLimiter
from keepmind.server.http.bodies import QUICK_BYTES, check_depth, replay_body
from keepmind.server.http.errors import as_keepmind_error, error_response
from keepmind.server.routes import messages, recall
from keepmind.server.services import Services

_TOKENS_KEPT = 4096


@dataclass(frozen=True)
class _Shortcut:
    """To a route that needs full access. `call` gets the identity, its caller, the body and the path's ids."""

    route: APIRoute
    body: type[BaseModel]
    call: Callable[..., BaseModel]


def _route(router: APIRouter, name: str) -> APIRoute:
    return next(route for route in router.routes if isinstance(route, APIRoute) and route.name == name)


def _recall(_: Identity, caller: Caller, body: recall.Search) -> BaseModel:
    return recall.recall(caller, body)


def _store(who: Identity, caller: Caller, body: messages.NewMessages, conversation_id: str) -> BaseModel:
    return messages.preload_messages(who, caller, conversation_id, body)


_SHORTCUTS = (
    _Shortcut(_route(recall.router, "recall"), recall.Search, _recall),
    _Shortcut(_route(messages.router, "preload_messages"), messages.NewMessages, _store),
)


class Shortcuts:
    """Answers the requests that it can, for the gate."""

    def __init__(self, services: Services, limiter: RateLimiter) -> None:
        self._services, self._limiter = services, limiter
        self._worked: dict[bytes, Identity] = {}

    async def answer(self, scope: Scope, receive: Receive) -> tuple[Response | None, Receive]:
        """The response, or None if nothing has been done. The ordinary way must then use the `receive` returned."""
        if scope["method"] != "POST" or scope["query_string"] or "%" in (path := scope["keepmind.path"]):
            return None, receive
        for shortcut in _SHORTCUTS:
            if found := shortcut.route.path_regex.fullmatch(path):
                return await self._take(shortcut, found.groupdict(), scope, receive)
        return None, receive

    async def _take(
        self, shortcut: _Shortcut, ids: dict[str, str], scope: Scope, receive: Receive
    ) -> tuple[Response | None, Receive]:
        # Of a header that comes twice, the first counts.
        headers = dict(reversed(scope["headers"]))
        if not _is_small_json(headers):
            return None, receive
        authorization = headers.get(b"authorization", b"")
        remembered = self._worked.get(authorization)
        who = remembered or await self._services.authenticator.identify(authorization.decode("latin-1"))
        if not who.full_access:
            return None, receive
        sent = await Request(scope, receive).body()
        try:
            check_depth(sent)
            body = shortcut.body.model_validate(json.loads(sent))
            self._limiter.take(who.name)
        except (KeepmindError, ValueError):
            return None, replay_body(sent, receive)

        def work() -> Response | None:
            return None if remembered and not self._still_works(who) else self._respond(shortcut, who, body, ids)

        scope["route"] = shortcut.route
        if (response := await in_thread(work)) is None:
            self._worked.pop(authorization, None)
            return None, replay_body(sent, receive)
        # A company's token has more to be checked for, such as its issuer's keys.
        if not remembered and who.login is None:
            if len(self._worked) >= _TOKENS_KEPT:
                self._worked.clear()
            self._worked[authorization] = who
        return response, receive

    def _still_works(self, who: Identity) -> bool:
        try:
            return who.token.expires_at.timestamp() > time.time() and bool(self._services.tokens.living([who.token.id]))
        except KeepmindError:
            return False

    def _respond(self, shortcut: _Shortcut, who: Identity, body: BaseModel, ids: dict[str, str]) -> Response:
        try:
            with self._services.authenticator.while_token_lives(who):
                result = shortcut.call(who, self._services.memory.caller(who.name), body, **ids)
            content = result.__pydantic_serializer__.to_json(result, by_alias=True)
        except Exception as failure:
            return error_response(as_keepmind_error(failure), for_owner=who.is_owner)
        return Response(content, shortcut.route.status_code or 200, media_type="application/json")


def _is_small_json(headers: dict[bytes, Any]) -> bool:
    length = headers.get(b"content-length", b"")
    is_small = length.isdigit() and len(length) < 10 and int(length) <= QUICK_BYTES
    is_json = headers.get(b"content-type", b"").partition(b";")[0] == b"application/json"
    return is_small and is_json and b"transfer-encoding" not in headers
