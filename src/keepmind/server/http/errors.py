"""Turning errors into HTTP responses: `{"error": {"message", "type", "param", "code"}}`."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from keepmind._util.checks import storable
from keepmind.errors import InvalidInput, KeepmindError, LimitExceeded, StorageError
from keepmind.server.http.logs import where_raised
from keepmind.server.http.refusals import BodyTooLarge, TryLater

log = logging.getLogger("keepmind.server")

_STATUSES = {
    "invalid_input": 400,
    "limit_exceeded": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "busy": 409,
    "call_running": 409,
    "result_lost": 409,
    "rate_limit_exceeded": 429,
    "daily_token_limit": 429,
    "model_error": 502,
    "sync_error": 502,
    "storage_error": 503,
    "shutting_down": 503,
    "issuer_unavailable": 503,
}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
# OpenAI's clients repeat a request after any 409, 429 or 5xx, unless told not to. That helps only for these codes.
# For the others it would fail again, or store the input twice.
_WORTH_REPEATING = ("busy", "rate_limit_exceeded", "shutting_down", "issuer_unavailable")
_UNAVAILABLE = "The database is unavailable, or cannot be written to. Try again shortly."


def http_status(error: KeepmindError) -> int:
    return 413 if isinstance(error, BodyTooLarge) else _STATUSES.get(error.code, 500)


def as_keepmind_error(error: BaseException) -> KeepmindError:
    """Return a `KeepmindError` as it is. Log any other error, and return a general one in its place.

    The log says where the error was raised. It leaves out the error's text, which could quote a message.
    """
    if isinstance(error, KeepmindError):
        return error
    log.error("Unexpected %s", where_raised(error))
    return KeepmindError("The server failed unexpectedly. Its log says where.")


def error_body(error: KeepmindError, *, code: str | None = None, for_owner: bool = False) -> dict[str, Any]:
    """The JSON form of an error. Only the owner is told where the database is and why it failed."""
    message = _UNAVAILABLE if isinstance(error, StorageError) and not for_owner else error.message
    return _body(http_status(error), message, code or error.code, error.param)


def error_response(
    error: KeepmindError,
    *,
    status: int | None = None,
    code: str | None = None,
    for_owner: bool = False,
    nothing_stored: bool = False,
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    """The response for an error, with headers that say whether and when to try again.

    `nothing_stored` says that the request cannot have written anything, so it is safe to repeat after an outage.
    """
    status = status or http_status(error)
    repeatable = error.code in _WORTH_REPEATING or (nothing_stored and isinstance(error, StorageError))
    own = {} if repeatable else {"x-should-retry": "false"}
    if status == 401:
        own["www-authenticate"] = "Bearer"
    if isinstance(error, TryLater):
        own["retry-after"] = str(error.retry_after)
    if isinstance(error, StorageError):
        own["retry-after"] = "1"
        log.error("%s", error.message)
    return JSONResponse(error_body(error, code=code, for_owner=for_owner), status, own | dict(headers or {}))


def add_error_handlers(app: FastAPI) -> None:
    """Give our JSON form to every error, including those of FastAPI and Starlette."""

    @app.exception_handler(KeepmindError)
    async def on_keepmind_error(request: Request, error: KeepmindError) -> Response:
        identity = request.scope.get("keepmind.identity")
        for_owner = bool(identity and identity.is_owner)
        return error_response(error, for_owner=for_owner, nothing_stored=request.method == "GET")

    @app.exception_handler(RequestValidationError)
    async def on_invalid_request(request: Request, error: RequestValidationError) -> Response:
        return error_response(explain_invalid(error.errors()[0]))

    @app.exception_handler(HTTPException)
    async def on_http_error(request: Request, error: HTTPException) -> Response:
        status, headers = error.status_code, dict(error.headers or {})
        code, message = {
            400: ("invalid_input", "The body is not valid JSON in UTF-8."),
            404: ("not_found", "There is no such route."),
            405: ("method_not_allowed", f"This route does not take {request.method}."),
        }.get(status, ("error", str(error.detail)))
        if status == 405 and (allowed := _methods_at(app, request.scope["keepmind.path"])):
            headers["Allow"] = ", ".join(sorted(allowed))
        return JSONResponse(_body(status, message, code, None), status, headers)


def explain_invalid(problem: Mapping[str, Any]) -> KeepmindError:
    """Turn one of pydantic's errors into ours, with a `param` such as `messages[2].timestamp`."""
    kind, context = problem["type"], problem.get("ctx", {})
    if kind == "json_invalid":
        return InvalidInput(f"The body is not valid JSON: {context.get('error')}.")
    place = [part for at, part in enumerate(problem["loc"]) if at or part not in ("body", "query", "path", "header")]
    param = "".join(f"[{part}]" if isinstance(part, int) else f".{part:.80}" for part in place).lstrip(".")
    if not param:
        return InvalidInput("The body must be a JSON object, sent with Content-Type: application/json.")
    if kind == "missing":
        return InvalidInput(f"{param} is missing.", param=param)
    if kind == "extra_forbidden":
        return InvalidInput(f"Unknown parameter {param}.", param=param)
    if kind == "too_long":
        return LimitExceeded(f"{param} has more entries than the limit of {context['max_length']:,}.", param=param)
    if kind == "string_too_long":
        return LimitExceeded(f"{param} is longer than the limit of {context['max_length']:,} characters.", param=param)
    return InvalidInput(f"{param} is wrong: {problem['msg']}.", param=param)


def _methods_at(app: FastAPI, path: str) -> set[str]:
    """The methods of every route at this path. Starlette's Allow header has only those of the first."""
    return {
        method
        for route in iter_route_contexts(app.routes)
        if route.path_format and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", route.path_format), path)
        for method in route.methods or ()
    }


def _body(status: int, message: str, code: str, param: str | None) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else _TYPES.get(status, "invalid_request_error")
    return {"error": {"message": storable(message), "type": kind, "param": param and storable(param), "code": code}}
