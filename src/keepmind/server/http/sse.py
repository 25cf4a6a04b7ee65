"""Server-sent events."""

import asyncio
import json
from collections.abc import AsyncIterator

from starlette.responses import StreamingResponse

_QUIET_SECONDS = 15


def event_stream(events: AsyncIterator[tuple[str, object]]) -> StreamingResponse:
    """Send each pair of a name and JSON data. A comment now and then keeps proxies from closing a quiet stream."""
    return StreamingResponse(_frames(events), media_type="text/event-stream", headers={"x-accel-buffering": "no"})


async def _frames(events: AsyncIterator[tuple[str, object]]) -> AsyncIterator[str]:
    while True:
        coming = asyncio.ensure_future(anext(events, None))
        try:
            while not (await asyncio.wait([coming], timeout=_QUIET_SECONDS))[0]:
                yield ": waiting\n\n"
        finally:
            coming.cancel()
        if (event := coming.result()) is None:
            return
        yield f"event: {event[0]}\ndata: {json.dumps(event[1], separators=(',', ':'))}\n\n"
