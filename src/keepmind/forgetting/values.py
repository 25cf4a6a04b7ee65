"""What a forget would take, what a person chose, and what it took."""

from dataclasses import dataclass
from typing import NamedTuple

from keepmind.facts.values import Fact
from keepmind.messages.message import Message


@dataclass(frozen=True)
class Mention:
    """What one message says of the thing to be forgotten.

    Attributes:
        message_id: Pass it in `also` or `keep`.
        sentences: What would be withheld. With `with_sources` it is all that would be erased.
        why: `link`, `value`, `words`, `meaning`, `echo` or `answer`.
        message: The whole message.
    """

    message_id: str
    sentences: tuple[str, ...]
    why: str
    message: Message


@dataclass(frozen=True)
class ForgetPreview:
    """What a forget would do to the caller's own messages. Both lists are in the order of the transcripts.

    Attributes:
        told: What surely told of it. It goes, unless you name it in `keep`.
        possible: What is near it. It stays, unless you name it in `also`. A message is in both lists if it has
            sentences of both kinds.
        facts: For a text, the saved facts that say it. They stay until you forget them by id.
        notice: Why only words and values were compared, and not meaning, if that is so.
    """

    told: tuple[Mention, ...]
    possible: tuple[Mention, ...]
    facts: tuple[Fact, ...] = ()
    notice: str | None = None


@dataclass(frozen=True)
class Forgotten:
    """The outcome of `Caller.forget`.

    Attributes:
        id: Names this forget, and says nothing of its text.
        withheld: How many messages are now kept from models, whole or in part.
        erased: How many messages `with_sources` erased.
        facts: The saved facts that say it. They stay until you forget them by id.
    """

    id: str
    withheld: int
    erased: int
    facts: tuple[Fact, ...]


@dataclass(frozen=True)
class Choices:
    """A person's answer to a preview. `also` and `keep` are ids of their messages."""

    also: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    with_sources: bool = False


class Reach(NamedTuple):
    """The conversations that a forget may touch. By default they are all of the caller's."""

    only: str | None = None
    excluded: frozenset[str] = frozenset()

    def has(self, conversation_id: str) -> bool:
        return self.only in (None, conversation_id) and conversation_id not in self.excluded


class Removed(NamedTuple):
    """Counts of a caller's own messages."""

    withheld: int = 0
    erased: int = 0
