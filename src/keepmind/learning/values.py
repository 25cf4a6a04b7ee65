"""What learning may do, and what it did."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from keepmind.facts.values import Event
from keepmind.models.values import Usage
from keepmind.suggestions.values import Suggestion

Mode = Literal["suggest", "save"]


class Rights(NamedTuple):
    """What the tool switches allow, and whether a proposal is saved rather than suggested."""

    may_add: bool
    may_update: bool
    saves: bool


@dataclass(frozen=True)
class Learnt:
    """The outcome of `Agent.learn`. Add two with `+`.

    Attributes:
        messages: How many of the user's messages the model read.
        changes: The facts that were added or updated.
        suggestions: The proposals that wait for a person.
        dropped: For each proposal that was dropped, why. These never repeat the proposal.
        usage: The tokens of all the requests.
        remaining: How many messages are still unread, because `max_batches` was reached.
    """

    messages: int = 0
    changes: tuple[Event, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    dropped: tuple[str, ...] = ()
    usage: Usage = Usage()  # noqa: RUF009  It is frozen.
    remaining: int = 0

    def __add__(self, later: "Learnt") -> "Learnt":
        return Learnt(
            self.messages + later.messages,
            self.changes + later.changes,
            self.suggestions + later.suggestions,
            self.dropped + later.dropped,
            self.usage + later.usage,
            later.remaining,
        )
