"""What every request passes first: the token, the rate limit and the body's limits; and last, the log and metrics.

Everything under `/api` is closed unless it is listed here, so a new route cannot be left open by mistake.
"""

import logging
import time
from urllib.parse import unquote

from starlette.datastructures import Headers, QueryParams
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keepmind import limits
from keepmind.server.auth.quotas import RateLimiter
from keepmind.server.http.bodies import read_within_limits
from keepmind.server.http.errors import as_keepmind_error, error_response
from keepmind.server.services import Services

HEALTH = "/api/health"
SIGN_IN = ("/api/auth/methods", "/api/auth/challenge", "/api/auth/verify")
CLOSED_OUTSIDE_API = ("/metrics", "/openapi.json")
STREAMED_BODIES = ("/api/import",)
"""These routes read `request.stream()` themselves, under a limit of their own."""
TEXT_BODIES = ("/api/memory.md",)

_SIGN_IN_BYTES = 16 * 1024
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_PRIVATE = {b"cache-control": b"no-store", b"x-content-type-options": b"nosniff"}

log = logging.getLogger("keepmind.requests")


def needs_token(path: str) -> bool:
    return path in CLOSED_OUTSIDE_API or (f"{path}/".startswith("/api/") and path not in (HEALTH, *SIGN_IN))


class Gate:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        rate = services.settings.server.rate_limit
        self._limiter = RateLimiter(rate, rate, f"{rate:,} a second (server.rate_limit)")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, admitted = time.perf_counter(), 0, False
        _keep_encoded_slashes(scope)
        path = scope["keepmind.path"] = _path_below_root(scope)
        scope["keepmind.services"] = self._services
        self._services.keep_syncing()

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if path.startswith("/api/"):
                    given = list(message.get("headers", ()))
                    named = {name.lower() for name, _ in given}
                    message["headers"] = given + [pair for pair in _PRIVATE.items() if pair[0] not in named]
            await send(message)

        try:
            body, admitted = await self._admit(scope, path, receive), True
            await self._app(scope, body, answer)
        except ClientDisconnect:
            status = status or 499
        except Exception as failure:
            error = as_keepmind_error(failure)
            if status:
                # Too late for an answer. Returning without its end breaks the connection, which the client sees.
                return None
            await error_response(error, untouched=not admitted)(scope, receive, answer)
        finally:
            self._record(scope, status, time.perf_counter() - began)

    async def _admit(self, scope: Scope, path: str, receive: Receive) -> Receive:
        headers = Headers(scope=scope)
        if needs_token(path):
            channel = headers.get("x-keepmind-channel")
            if not channel and b"channel=" in scope["query_string"]:
                channel = QueryParams(scope["query_string"]).get("channel")
            who = await self._services.authenticator.identify(headers.get("authorization"), channel)
            scope["keepmind.identity"] = who
            self._limiter.take(who.name)
        elif path in SIGN_IN:
            self._limiter.take(f"\n{(scope.get('client') or ('',))[0]}")
        else:
            return receive
        if path in STREAMED_BODIES or scope["method"] in ("GET", "HEAD"):
            return receive
        most = _SIGN_IN_BYTES if path in SIGN_IN else limits.REQUEST_BYTES
        return await read_within_limits(headers, receive, most, is_json=path not in TEXT_BODIES)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """The route's pattern stands in for the path and the query, which hold ids and searches."""
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path_format", None) or "-"
        self._services.metrics.requests.labels(method, route, status).inc()
        self._services.metrics.seconds.labels(route).observe(seconds)
        log.log(
            logging.DEBUG if route == HEALTH else logging.INFO, "%s %s %d %.1f ms", method, route, status, seconds * 1e3
        )


def _keep_encoded_slashes(scope: Scope) -> None:
    """An id may hold a slash. `%2F` and `%25` stay encoded until the route is found; `PathId` then decodes them."""
    if b"%" in (raw := scope.get("raw_path") or b""):
        segments = (unquote(segment) for segment in raw.partition(b"?")[0].split(b"/"))
        scope["path"] = "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)


def _path_below_root(scope: Scope) -> str:
    path: str = scope["path"]
    root: str = scope.get("root_path", "")
    return path[len(root) :] if root and f"{path}/".startswith(f"{root}/") else path
