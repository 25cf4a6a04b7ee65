"""The outcome of recording a history."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from keepmind.messages.masks import Mask
from keepmind.messages.message import Message


@dataclass(frozen=True)
class Outcome:
    """As `Recorded`, with a mask or `None` for each message in place of the history."""

    stored: tuple[Message, ...]
    masks: tuple[Mask | None, ...]
    replaced: int
    left_out: int
    first_id: str | None
    request_id: str | None


class Recorded(list[Message]):
    """The messages that `record` stored, as a list, and what else it found.

    Attributes:
        history: The history as a model may see it, as `Conversation.masked` gives it.
        replaced: How many stored messages it replaced. They are in the archive `replaced`.
        left_out: How many of its messages are not in the transcript: those that were erased or cleared, and a summary
            or a tool round that the client put among older messages.
        first_id: The id of the stored message from which the history runs unbroken to its end. Pass it to
            `Conversation.briefing` as `before`.
        request_id: The id of its newest user message. Pass it to `Conversation.call_tool` as the source.

    Example:
        ```python
        recorded = chat.record(history)
        reply = ask_model(recorded.history)
        ```
    """

    def __init__(self, outcome: Outcome, history: Iterable[Any]) -> None:
        super().__init__(outcome.stored)
        self.history = list(history)
        self.replaced = outcome.replaced
        self.left_out = outcome.left_out
        self.first_id = outcome.first_id
        self.request_id = outcome.request_id
