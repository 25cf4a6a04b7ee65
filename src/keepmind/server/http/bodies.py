"""The limits on a request's body: its size, and how deeply its JSON is nested."""

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keepmind import limits
from keepmind._util.foreign_json import depths
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.jobs.threads import in_thread
from keepmind.server.http.refusals import BodyTooLarge

# Checking a larger body would hold up the event loop.
QUICK_BYTES = 64 * 1024
_MOST_CONTAINERS = 500_000


def with_size_limit(app: ASGIApp, most_bytes: int, message: str) -> ASGIApp:
    """Wrap `app` so that reading a body of more than `most_bytes` raises `BodyTooLarge(message)`."""

    async def limited_app(scope: Scope, receive: Receive, send: Send) -> None:
        # Only Starlette's `receive` is used. Its `send` would replace our JSON errors with a 413 in plain text.
        async def call_app(_scope: Scope, limited_receive: Receive, _send: Send) -> None:
            async def receive_or_refuse() -> Message:
                try:
                    return await limited_receive()
                except HTTPException:
                    raise BodyTooLarge(message) from None

            await app(scope, receive_or_refuse, send)

        # With the real scope, this limit would replace that of an application that mounts ours.
        own_scope = {"type": "http", "headers": scope["headers"]}
        await RequestBodyLimitMiddleware(call_app, most_bytes)(own_scope, receive, send)

    return limited_app


def with_checked_body(app: ASGIApp, most_bytes: int, *, is_json: bool = True) -> ASGIApp:
    """Wrap `app` so that it is called only once the whole body has arrived, and is within the limits."""

    async def checked_app(scope: Scope, receive: Receive, send: Send) -> None:
        body = await Request(scope, receive).body()
        if is_json and len(body) > QUICK_BYTES:
            await in_thread(check_depth, body)
        elif is_json:
            check_depth(body)
        await app(scope, replay_body(body, receive), send)

    size = f"{most_bytes >> 20} MB" if most_bytes >> 20 else f"{most_bytes >> 10} KB"
    return with_size_limit(checked_app, most_bytes, f"The request's body is larger than the limit of {size}.")


def replay_body(body: bytes, receive: Receive) -> Receive:
    """A `receive` for a body that has been read already. It gives the body once, and then calls `receive`."""
    unread = [body]

    async def replay() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else await receive()

    return replay


def check_depth(body: bytes) -> None:
    """Runs before parsing, because the parser recurses, and takes a hundred bytes of memory for each `[]`."""
    if b"\0" in body[:4]:  # Python's parser would read UTF-16 and UTF-32, whose depth is not counted here.
        raise InvalidInput("The body is not valid JSON in UTF-8.")
    if body.count(b"[") + body.count(b"{") <= limits.JSON_DEPTH:
        return
    # `depths` leaves out the last closing bracket, so the count starts at 2.
    for brackets, depth in enumerate(depths(body.decode("latin-1")), 2):
        if depth > limits.JSON_DEPTH:
            raise LimitExceeded(f"The body is nested deeper than the limit of {limits.JSON_DEPTH} levels.")
        if brackets > 2 * _MOST_CONTAINERS:
            raise LimitExceeded(f"The body has more arrays and objects than the limit of {_MOST_CONTAINERS:,}.")
