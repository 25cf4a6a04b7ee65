"""Chat Completions messages: conversations of the form `{"messages": [...]}`, or bare messages."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.fields import fields_of, first_of, id_of, items_of, label_of, role_of, storable_json
from keepmind.transfer.readers.records import BrokenEntry, ReadConversation, ReadMessage, Record, Skipped

_TIME_FIELDS = ("timestamp", "created_at", "createdat", "create_time", "created", "date", "time")
_KEPT_FIELDS = ("content", "name", "tool_calls", "tool_call_id", "refusal", "metadata")
_STRETCH_MESSAGES = 500


def read(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the conversation in `entry`, after a `Skipped` for each broken message."""
    created_at = last_time = dates.read(first_of(entry, *_TIME_FIELDS), where)
    messages = []
    for number, item in enumerate(items_of(entry["messages"], "its messages"), 1):
        try:
            messages.append(_message(fields_of(item, "a message"), where, dates, last_time))
            last_time = messages[-1].message.get("timestamp")
        except BrokenEntry as error:
            yield Skipped(f"{where}, message {number}", f"It is broken: {error}.")
    source_id = id_of(entry, "conversation_id", "id")
    title = label_of(first_of(entry, "title", "name"))
    yield ReadConversation("chat", where, where, source_id, title, created_at, messages)


def _message(fields: dict[str, Any], where: str, dates: Dates, last_time: datetime | None) -> ReadMessage:
    message = {key: storable_json(fields[key]) for key in _KEPT_FIELDS if fields.get(key) is not None}
    message["role"] = role_of(fields.get("role"))
    if at := dates.read(first_of(fields, *_TIME_FIELDS), where) or last_time:
        message["timestamp"] = at
    return ReadMessage(id_of(fields, "id"), message)


class BareMessages:
    """Groups messages that stand alone in a file into conversations: one for each `conversation_id`, or else one.

    A long conversation is yielded in several stretches, to keep memory bounded.
    """

    def __init__(self, name: str, title: str | None) -> None:
        self._name, self._title = name, title
        self._stretch: ReadConversation | None = None
        self._last_time: datetime | None = None
        self._size = 0

    def read(self, entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
        """Add the message in `entry`. Yield the current stretch if it is full, or if another conversation begins."""
        source_id = id_of(entry, "conversation_id", "session_id", "thread_id")
        if self._stretch and self._stretch.id != source_id:
            self._last_time = None
            yield from self.flush()
        message = _message(entry, where, dates, self._last_time)
        self._last_time = message.message.get("timestamp")
        if self._stretch is None:
            key = f"{self._name}:{source_id or ''}"
            self._stretch = ReadConversation("chat", self._name, key, source_id, source_id or self._title, None, [])
        self._stretch.messages.append(message)
        self._size += len(str(message.message))
        if len(self._stretch.messages) >= _STRETCH_MESSAGES or self._size > 1024**2:
            yield from self.flush()

    def flush(self) -> Iterator[Record]:
        """Yield the current stretch, if there is one."""
        if self._stretch:
            yield self._stretch
        self._stretch, self._size = None, 0
