"""Recognising a client's automatic retry, so that its input is not stored twice.

OpenAI's clients send no idempotency key, only the number of the attempt. If a retry's input was stored just before,
it is answered from what is stored. The exception is a retry whose earlier attempts this process refused: those stored
nothing, so it is treated as a new request.
"""

import asyncio
import json
import time
import weakref
from collections import deque
from collections.abc import Mapping, MutableMapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from keepmind.agent import Turn, Turns
from keepmind.api.caller import Caller
from keepmind.api.context_steps import own_words
from keepmind.api.conversation import Conversation
from keepmind.messages.content import text_of
from keepmind.messages.drafts import read_messages
from keepmind.messages.message import Message
from keepmind.server.responses.shapes import Json

# OpenAI's clients make three attempts, and wait up to ten minutes for each.
_WINDOW = timedelta(minutes=30)
_LONGEST_BACKOFF_SECONDS = 120
_REFUSALS_KEPT, _NEWEST_SEARCHED = 4096, 50
_REFUSED = (409, 429, 503)

_starting: weakref.WeakValueDictionary[int, asyncio.Lock] = weakref.WeakValueDictionary()


class RetryTracker:
    """Middleware that marks a retry whose earlier attempt may have been stored.

    It goes outside the gate, so that it also sees the requests that the rate limit refuses.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._refused: deque[tuple[int, float]] = deque(maxlen=_REFUSALS_KEPT)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not scope["path"].endswith(("/responses", "/items", "/conversations")):
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        count = headers.get("x-stainless-retry-count", "")
        attempt = int(count[:4]) if count.isdecimal() else 0
        request = (headers.get("authorization"), scope["path"], headers.get("content-length"))
        if attempt and not self._take_refusal(hash((request, attempt - 1))):
            scope["keepmind.may_repeat"] = True
            return await self._app(scope, receive, send)

        async def watched(message: MutableMapping[str, Any]) -> None:
            if message.get("status") in _REFUSED and b"x-should-retry" not in dict(message["headers"]):
                self._refused.append((hash((request, attempt)), time.monotonic()))
            await send(message)

        return await self._app(scope, receive, watched)

    def _take_refusal(self, attempt: int) -> bool:
        for entry in reversed(self._refused):
            if entry[0] == attempt and time.monotonic() - entry[1] < _LONGEST_BACKOFF_SECONDS:
                self._refused.remove(entry)
                return True
        return False


def may_repeat(scope: Mapping[str, Any]) -> bool:
    """Whether this request is a retry whose earlier attempt may have been stored."""
    return bool(scope.get("keepmind.may_repeat"))


def one_at_a_time(*request: object) -> asyncio.Lock:
    """A lock that equal requests share. Hold it until the input is stored, so a retry cannot overtake its original."""
    return _starting.setdefault(hash((id(asyncio.get_running_loop()), *request)), asyncio.Lock())


def earlier_turn(
    turns: Turns, caller: Caller, conversation_id: str | None, items: Sequence[Json], notes: Mapping[str, Any]
) -> Turn | None:
    """The turn that an earlier attempt started, if any. `notes` is the metadata that this attempt's turn would have."""
    for turn in turns.list(caller, conversation_id, limit=1 if conversation_id else _NEWEST_SEARCHED):
        if turn.metadata == notes and _stored_from(turns.messages(caller, turn.input_ids), items, turn.started_at):
            return turn
    return None


def earlier_items(chat: Conversation, items: Sequence[Json]) -> list[Message] | None:
    """The conversation's last messages, if an earlier attempt stored these items as them."""
    last = list(chat.messages(limit=len(items)))
    by_client = [message.turn_id for message in last] == [None] * len(items)
    return last if by_client and _stored_from(last, items, chat.seen.updated_at) else None


def earlier_conversation(caller: Caller, items: Sequence[Json], metadata: Json | None) -> Conversation | None:
    """The conversation that an earlier attempt began with these items."""
    for chat in caller.conversations.list(limit=_NEWEST_SEARCHED):
        alike = (chat.seen.message_count, chat.seen.metadata) == (len(items), metadata or {})
        if alike and earlier_items(chat, items):
            return chat
    return None


def _stored_from(messages: Sequence[Message], items: Sequence[Json], stored_at: datetime) -> bool:
    """Whether the messages were recently stored from the items. Leading items that repeat history are not stored."""
    if (items and not messages) or datetime.now(UTC) - stored_at > _WINDOW:
        return False
    given = [(draft.role, json.loads(draft.body)) for draft in read_messages(own_words(items))[-len(messages) :]]
    return [
        (each.role, each.text, each.tool_call_id, [call.id for call in each.tool_calls], each.archive_id)
        for each in messages
    ] == [
        (role, text_of(body["content"]), body.get("tool_call_id"), [c["id"] for c in body.get("tool_calls", ())], None)
        for role, body in given
    ]
