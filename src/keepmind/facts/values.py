"""Facts and their events, as callers see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from keepmind._util.projects import Projects


@dataclass(frozen=True)
class Alternative:
    """An edit from another device that conflicts with the text that a fact shows.

    Attributes:
        text: The text on that device.
        topic: The topic there.
        pinned: Whether it is pinned there.
        at: When the edit was made.
    """

    text: str
    topic: str | None
    pinned: bool
    at: datetime


@dataclass(frozen=True)
class Fact:
    """Something that is true, in one or two sentences.

    Attributes:
        id: Stays the same through updates.
        text: What is true.
        topic: The heading that it stands under in memory.md.
        pinned: Whether every context must hold it.
        revision: Grows with each change. Pass it as `if_revision`.
        conflicts: Other devices' edits that nobody has chosen between yet.
        created_at: When it was first saved.
        updated_at: When it last changed.
        similar: Only on the result of `add`: the other facts that this one resembles.
        project: The project that it holds in, or `None` if it is general.
        metadata: Your own JSON values.
        expires_at: When it stops being true, if ever.
        common: Whether it is one of the facts that the owner gives to every caller.
    """

    id: str
    text: str
    topic: str | None
    pinned: bool
    revision: int
    conflicts: tuple[Alternative, ...]
    created_at: datetime
    updated_at: datetime
    similar: tuple["Fact", ...] = field(default=(), compare=False)
    project: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    expires_at: datetime | None = None
    common: bool = False


@dataclass(frozen=True)
class FactFilter:
    """Which facts a list or a search may give.

    Attributes:
        projects: Only those of these projects, where `None` stands for the general ones. By default, all.
        metadata: Only those with all of these values.
        with_common: Add the common facts, as a model gets them.
    """

    projects: Projects | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    with_common: bool = False

    def allows(self, fact: Fact) -> bool:
        """Whether the fact passes."""
        if self.projects is not None and fact.project not in self.projects:
            return False
        return all(key in fact.metadata and _equal(fact.metadata[key], value) for key, value in self.metadata.items())


def _equal(left: object, right: object) -> bool:
    """As JSON has it, where true is not 1."""
    return left == right and isinstance(left, bool) == isinstance(right, bool)


@dataclass(frozen=True)
class FieldChange:
    """What an event did to one of a fact's fields, other than its text.

    Attributes:
        name: The field of `Fact`.
        before: Its value before. A new fact starts from the default.
        after: Its value since.
    """

    name: Literal["topic", "pinned", "project", "expires_at", "metadata"]
    before: Any = field(hash=False)
    after: Any = field(hash=False)


@dataclass(frozen=True)
class Event:
    """One change to a fact.

    Attributes:
        id: The event's own id, which is also a cursor for `events`.
        kind: What happened.
        fact_id: The fact that it happened to.
        text: The text after the change. `None` for a deletion.
        previous_text: The text before it. For a deletion it is only on the result of `forget`, and is not stored.
        reason: Why, if that was given.
        actor: Who made the change, such as the caller or `model`.
        at: When.
        withheld: Only on the result of `forget`: how many of the caller's messages are now kept from models, whole or
            in part.
        erased: Only on the result of `forget`: how many messages `with_sources` erased.
        remainder_id: Only on the result of `forget`: the id of the fact that holds its `remainder`.
        project: The fact's project after the change. For a deletion it is only on the result of `forget`.
        changed: What it changed besides the text.
    """

    id: str
    kind: Literal["created", "updated", "deleted"]
    fact_id: str
    text: str | None
    previous_text: str | None
    reason: str | None
    actor: str
    at: datetime
    withheld: int = 0
    erased: int = 0
    remainder_id: str | None = None
    project: str | None = None
    changed: tuple[FieldChange, ...] = ()


@dataclass(frozen=True)
class Change:
    """The outcome of `save` or `revise`.

    Attributes:
        fact: The fact as it is now.
        event: What was committed, or `None` if the fact already read so.
        joined: Whether another fact had the new text, so that the two are now one.
    """

    fact: Fact
    event: Event | None
    joined: bool = False


@dataclass(frozen=True)
class Attribution:
    """Why a fact is changed, who changes it, and the ids of the messages that led to it."""

    reason: str | None = None
    actor: str | None = None
    message_ids: tuple[str, ...] = ()
    is_tool_call: bool = False
    """Whether a model asks for it, in a turn of which more will be stored."""
