"""The middleware that every request passes through.

It checks the token, the rate limit and the body's limits, and afterwards logs and measures the request. Every path
under `/api` needs a token unless it is listed here, so a new route cannot be left open by mistake.
"""

import logging
import time
from urllib.parse import unquote

from starlette.datastructures import Headers, QueryParams
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keepmind import limits
from keepmind._util import tracing
from keepmind.server.auth.quotas import RateLimiter
from keepmind.server.http.bodies import with_checked_body, with_size_limit
from keepmind.server.http.errors import as_keepmind_error, error_response
from keepmind.server.services import Services
from keepmind.server.shortcuts import Shortcuts

HEALTH = "/api/health"
SIGN_IN = ("/api/auth/methods", "/api/auth/challenge", "/api/auth/verify")
CLOSED_OUTSIDE_API = ("/metrics", "/openapi.json")
IMPORT = "/api/import"
MEMORY_MD = "/api/memory.md"

_SIGN_IN_BYTES = 16 * 1024
_KNOWN_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_API_HEADERS = {b"cache-control": b"no-store", b"x-content-type-options": b"nosniff"}

log = logging.getLogger("keepmind.requests")


def needs_token(path: str) -> bool:
    """Whether a path, given without the prefix that the application is mounted at, is closed without a token."""
    return path in CLOSED_OUTSIDE_API or (f"{path}/".startswith("/api/") and path not in (HEALTH, *SIGN_IN))


class Gate:
    """Refuses a request, or passes it on with the services and the caller's identity in its scope."""

    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services
        rate = services.settings.server.rate_limit
        self._limiter = RateLimiter(rate, rate, f"{rate:,} a second (server.rate_limit)")
        self._shortcuts = Shortcuts(services, self._limiter)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, admitted = time.perf_counter(), 0, False
        _keep_encoded_slashes(scope)
        path = scope["keepmind.path"] = _path_below_root(scope)
        scope["keepmind.services"] = self._services
        self._services.keep_working()

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if path.startswith("/api/"):
                    given = list(message.get("headers", ()))
                    named = {name.lower() for name, _ in given}
                    message["headers"] = given + [pair for pair in _API_HEADERS.items() if pair[0] not in named]
            await send(message)

        try:
            with tracing.continuing(scope["headers"]):
                response, receive = await self._shortcuts.answer(scope, receive)
                if response:
                    return await response(scope, receive, answer)
                await self._admit(scope, path)
                admitted = True
                with self._services.authenticator.while_token_lives(scope.get("keepmind.identity")):
                    await self._with_body_limits(scope["method"], path)(scope, receive, answer)
        except ClientDisconnect:
            status = status or 499
        except Exception as failure:
            error = as_keepmind_error(failure)
            if status:
                # The response has begun. Leaving it unfinished breaks the connection, so the client sees the failure.
                return None
            await error_response(error, nothing_stored=not admitted)(scope, receive, answer)
        finally:
            self._record(scope, status, time.perf_counter() - began)

    async def _admit(self, scope: Scope, path: str) -> None:
        """Check the token and the rate limit. Sign-in has no token, so its limit is for each client address."""
        if needs_token(path):
            headers = Headers(scope=scope)
            channel = headers.get("x-keepmind-channel")
            if not channel and b"channel=" in scope["query_string"]:
                channel = QueryParams(scope["query_string"]).get("channel")
            who = await self._services.authenticator.identify(headers.get("authorization"), channel)
            scope["keepmind.identity"] = who
            self._limiter.take(who.name)
        elif path in SIGN_IN:
            self._limiter.take(f"\n{(scope.get('client') or ('',))[0]}")

    def _with_body_limits(self, method: str, path: str) -> ASGIApp:
        if method in ("GET", "HEAD") or not (needs_token(path) or path in SIGN_IN):
            return self._app
        if path == IMPORT:  # Too large to hold in memory, so the route reads it piece by piece.
            message = f"The file is past the import limit of {limits.IMPORT_BYTES >> 30} GB. Import it in parts."
            return with_size_limit(self._app, limits.IMPORT_BYTES, message)
        most_bytes = _SIGN_IN_BYTES if path in SIGN_IN else limits.REQUEST_BYTES
        return with_checked_body(self._app, most_bytes, is_json=path != MEMORY_MD)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        """Log and measure a request by its route's pattern. Its path and query would reveal ids and searches."""
        method = scope["method"] if scope["method"] in _KNOWN_METHODS else "other"
        route = getattr(scope.get("route"), "path_format", None) or "-"
        self._services.metrics.requests.labels(method, route, status).inc()
        self._services.metrics.seconds.labels(route).observe(seconds)
        level = logging.DEBUG if route == HEALTH else logging.INFO
        log.log(level, "%s %s %d %.1f ms", method, route, status, seconds * 1e3)


def _keep_encoded_slashes(scope: Scope) -> None:
    """An id may hold a slash. `%2F` and `%25` stay encoded until the route is found; `PathId` then decodes them."""
    if b"%" in (raw := scope.get("raw_path") or b""):
        segments = (unquote(segment) for segment in raw.partition(b"?")[0].split(b"/"))
        scope["path"] = "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)


def _path_below_root(scope: Scope) -> str:
    path: str = scope["path"]
    root: str = scope.get("root_path", "")
    return path[len(root) :] if root and f"{path}/".startswith(f"{root}/") else path
