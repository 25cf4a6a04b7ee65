"""A prompt in no wire format. `contexts` builds these values, and each format's writer takes them."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from keepmind.messages.content import Json
from keepmind.messages.message import Message, MessageToolCall, Role
from keepmind.messages.reasoning import Receipt
from keepmind.messages.tokens import estimate_tokens

MESSAGE_TOKENS = 5
"""What a chat template puts around each message."""
OPENER, CLOSER = "(Start.)", "(Continue.)"
"""What the user is made to say, for a provider that wants the user to speak first and last."""

# What a chat template puts around a call or its result; the most that an image usually costs.
_CALL_TOKENS, _IMAGE_TOKENS = 20, 1_600
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_ID_CHARS, _NAME_CHARS = 40, 64


class PromptMessage(NamedTuple):
    """What a model is shown of the message `source`. Each tool result inside a message is a `PromptMessage` too."""

    source: Message
    role: Role
    text: str
    tokens: int = 0
    images: tuple[str, ...] = ()
    calls: tuple[MessageToolCall, ...] = ()
    reasoning: tuple[Json, ...] = ()
    """Parts as their provider wrote them. They are counted in the step's `tokens`, not in this message's."""
    call_id: str | None = None
    failed: bool = False
    shortened: bool = False
    receipt: Receipt | None = None
    """What goes back with the calls of the present turn, even when `reasoning` has to be left out."""
    is_aside: bool = False
    """Whether it was chosen for this request alone, so that the next prompt will not repeat it."""

    def changed(self, **values: Any) -> "PromptMessage":
        """A copy with these values, and with `tokens` estimated again."""
        message = self._replace(**values)
        tokens = MESSAGE_TOKENS + estimate_tokens(message.text) + _IMAGE_TOKENS * len(message.images)
        tokens += sum(_CALL_TOKENS + estimate_tokens(f"{call.name} {call.arguments}") for call in message.calls)
        tokens += estimate_tokens(f"{message.source.name}: ") if message.source.name else 0
        return message._replace(tokens=tokens + (_CALL_TOKENS if message.role == "tool" else 0))

    @property
    def at(self) -> datetime:
        return self.source.timestamp

    @property
    def text_with_speaker(self) -> str:
        """For the formats that have no field for the speaker's name."""
        return f"{self.source.name}: {self.text}" if self.source.name and self.text.strip() else self.text

    @property
    def wire_type(self) -> type[Json]:
        """The class that a writer makes this message of: a plain `dict` only if it is not stored yet."""
        return AsideMessage if self.is_aside else ReplayedMessage if self.source.id else dict


class PromptStep(NamedTuple):
    """What a context keeps or drops as a whole: one message, with the results of its tool calls."""

    head: PromptMessage
    tokens: int
    results: tuple[PromptMessage, ...] = ()
    """One for each of the head's calls, in the same order."""
    joined: tuple[str, ...] = ()
    """The ids of the further messages that were merged into `head`."""
    note: str = ""
    """keepmind's own words, which go before it as a message of their own. They are counted in `tokens`."""

    def with_note(self, note: str) -> "PromptStep":
        """A copy with this note in place of its own."""
        old, new = (MESSAGE_TOKENS + estimate_tokens(each) if each else 0 for each in (self.note, note))
        return self._replace(note=note, tokens=self.tokens - old + new)

    @property
    def position(self) -> int:
        return self.head.source.position

    @property
    def messages(self) -> tuple[PromptMessage, ...]:
        return (self.head, *self.results)

    def calls_with_results(self) -> Iterator[tuple[MessageToolCall, PromptMessage]]:
        return zip(self.head.calls, self.results, strict=True)


class ReplayedMessage(Json):
    """Any message of a context but the new request. The class lets `append` skip it when the context is passed back."""


class AsideMessage(ReplayedMessage):
    """The facts and excerpts for one request. A provider's cache can be read again only up to here."""


def with_safe_calls(steps: Sequence[PromptStep]) -> list[PromptStep]:
    """The steps with call ids and tool names that every provider accepts: short, plain, and no id twice."""
    taken: set[str] = set()

    def safe(call: MessageToolCall, position: int) -> MessageToolCall:
        id = call.id
        while id in taken or not 0 < len(id) <= _ID_CHARS or _UNSAFE.search(id):
            id = "call_" + hashlib.sha256(f"{position} {id}".encode()).hexdigest()[:12]
        taken.add(id)
        return MessageToolCall(id, safe_name(call.name), call.arguments)

    return [
        step._replace(head=step.head._replace(calls=tuple(safe(call, step.position) for call in step.head.calls)))
        if step.results
        else step
        for step in steps
    ]


def safe_name(name: str) -> str:
    return _UNSAFE.sub("_", name)[:_NAME_CHARS] or "_"
