"""Reading a request's body within the limits."""

import asyncio

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from keepmind import limits
from keepmind._util.foreign_json import depths
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.server.http.refusals import BodyTooLarge

_QUICK_BYTES = 64 * 1024
_MOST_CONTAINERS = 500_000


async def read_within_limits(headers: Headers, receive: Receive, most: int, *, is_json: bool) -> Receive:
    """Take the whole body, but no byte past the limit. The result gives it out again."""
    declared = headers.get("content-length", "")
    _check_size(int(declared[:20]) if declared.isdecimal() else 0, most)
    chunks, size, more = [], 0, True
    while more:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        _check_size(size, most)
        more = message.get("more_body", False)
    waiting = [b"".join(chunks)]
    if is_json and size > _QUICK_BYTES:
        await asyncio.to_thread(_check_depth, waiting[0])
    elif is_json:
        _check_depth(waiting[0])

    async def again() -> Message:
        return {"type": "http.request", "body": waiting.pop()} if waiting else await receive()

    return again


def _check_size(size: int, most: int) -> None:
    if size > most:
        named = f"{most >> 20} MB" if most >> 20 else f"{most >> 10} KB"
        raise BodyTooLarge(f"The request's body is larger than the limit of {named}.")


def _check_depth(body: bytes) -> None:
    """Before parsing, which would recurse, and would take a hundred bytes of memory for each `[]`."""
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
