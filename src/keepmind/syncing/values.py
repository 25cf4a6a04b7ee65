"""What callers see of sync."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Mode = Literal["local", "remote"]


@dataclass(frozen=True)
class SyncStatus:
    mode: Mode
    remote: str | None
    """Its address, without credentials."""
    last_success: datetime | None
    last_error: str | None
    """Why the latest attempt failed; `None` once one has succeeded."""
    waiting: int
    """Changes that the hub is not known to hold."""
    conflicts: int
    """Facts with edits that a person or the agent has yet to choose between."""

    @property
    def behind(self) -> bool:
        """Changes wait for the hub, or the latest attempt failed."""
        return bool(self.waiting or self.last_error)


@dataclass(frozen=True)
class MemoryState:
    """What a person should know before turning memory off."""

    enabled: bool
    facts: int
    """How many facts turning it off would erase."""
    shared: bool
    """The facts are the whole deployment's. Only the owner's turning off erases them."""
    mode: Mode
