"""What callers see of sync."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Mode = Literal["local", "remote"]


@dataclass(frozen=True)
class SyncStatus:
    """How a caller's sync is going.

    Attributes:
        mode: `remote` if a remote is set, and otherwise `local`.
        remote: Its address, without credentials.
        last_success: When a sync last succeeded.
        last_error: Why the latest attempt failed, or `None` if it succeeded.
        waiting: How many changes the hub is not known to hold.
        conflicts: How many facts have edits that nobody has chosen between yet.
        kept_back: How many facts with a project or an expiry stay off a hub or a device that runs an older keepmind.
        old_copies: How many facts were given to it before they had either, so that it still holds them as they were.
        warning: Those two in words, if either is not 0.
    """

    mode: Mode
    remote: str | None
    last_success: datetime | None
    last_error: str | None
    waiting: int
    conflicts: int
    kept_back: int = 0
    old_copies: int = 0
    warning: str | None = None

    @property
    def behind(self) -> bool:
        """Whether changes wait for the hub, or the latest attempt failed."""
        return bool(self.waiting or self.last_error)


@dataclass(frozen=True)
class MemoryState:
    """What a person should know before turning memory off.

    Attributes:
        enabled: Whether memory is on.
        facts: How many facts turning it off would erase.
        shared: Whether the facts are the whole deployment's. Those are erased only when the owner turns memory off.
        mode: `remote` if a remote is set, and otherwise `local`.
    """

    enabled: bool
    facts: int
    shared: bool
    mode: Mode
