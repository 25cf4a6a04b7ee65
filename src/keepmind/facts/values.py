"""Facts and their events, as callers see them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class Alternative:
    """Another device's edit, made without knowledge of the one that is shown."""

    text: str
    topic: str | None
    pinned: bool
    at: datetime


@dataclass(frozen=True)
class Fact:
    id: str
    text: str
    topic: str | None
    pinned: bool
    revision: int
    """Grows with each change. Pass it as `if_revision`."""
    conflicts: tuple[Alternative, ...]
    created_at: datetime
    updated_at: datetime
    similar: tuple["Fact", ...] = field(default=(), compare=False)
    """On the result of `add`: the other facts that this one resembles."""


@dataclass(frozen=True)
class Event:
    id: str
    kind: Literal["created", "updated", "deleted"]
    fact_id: str
    text: str | None
    previous_text: str | None
    reason: str | None
    actor: str
    at: datetime
    withheld: int = 0
    """On the result of `forget`: the messages that told of the fact and are now kept from models."""
    erased: int = 0
    """On the result of `forget`: the messages that `with_sources` erased."""


@dataclass(frozen=True)
class Change:
    """The outcome of a save. `event` is `None` when the store already said so."""

    fact: Fact
    event: Event | None
