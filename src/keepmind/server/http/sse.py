"""Server-sent events."""

import json
import math
import time
from collections.abc import AsyncIterator

from sse_starlette import EventSourceResponse, ServerSentEvent

_QUIET_SECONDS = 15


class EventStream(EventSourceResponse):
    """Sends each pair of an event's name and its JSON data, and a comment when the stream has been quiet.

    The comment keeps proxies from closing the connection. With `says_done`, the last line is OpenAI's `[DONE]`.
    """

    def __init__(self, events: AsyncIterator[tuple[str | None, object]], *, says_done: bool = False) -> None:
        super().__init__(
            self._encoded(events, says_done),
            sep="\n",
            ping=_QUIET_SECONDS,
            ping_message_factory=self._comment_if_quiet,  # type: ignore[arg-type]  # Bytes are sent as they are.
            # By default a shutdown ends every stream at once. Ours end with their turns, which `TurnRunner` stops.
            shutdown_grace_period=math.inf,
        )
        # The gate sets Cache-Control, and whether a connection stays open is for the ASGI server to say.
        del self.headers["cache-control"], self.headers["connection"]
        self._last_event_at = time.monotonic()

    async def _encoded(
        self, events: AsyncIterator[tuple[str | None, object]], says_done: bool
    ) -> AsyncIterator[ServerSentEvent]:
        async for name, data in events:
            self._last_event_at = time.monotonic()
            yield ServerSentEvent(json.dumps(data, separators=(",", ":")), event=name, sep=self.sep)
        if says_done:
            yield ServerSentEvent("[DONE]", sep=self.sep)

    def _comment_if_quiet(self) -> bytes:
        """sse-starlette pings even a busy stream. In that case send nothing, and ask again when a comment is due."""
        due_in = self._last_event_at + _QUIET_SECONDS - time.monotonic()
        self.ping_interval = due_in if due_in > 0 else _QUIET_SECONDS
        return b"" if due_in > 0 else b": waiting\n\n"
