"""What callers see of sync."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Mode = Literal["local", "remote"]


TOKEN_REFUSED = "refused the token"


@dataclass(frozen=True)
class UnfinishedErasure:
    """A hub that may still hold erased facts, because it could not be reached.

    Attributes:
        remote: Its address, without credentials.
        forgotten: How many facts were forgotten here, of which it was not told before it stopped being the remote.
        unseen: Memory was turned off everywhere, and it still has the facts that this device never received.
    """

    remote: str
    forgotten: int
    unseen: bool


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
        unfinished: The erasures that have not reached a hub, be it the remote or an earlier one.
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
    unfinished: tuple[UnfinishedErasure, ...] = ()

    @property
    def token_refused(self) -> bool:
        """Whether the latest attempt failed because the hub needs another token."""
        return (self.last_error or "").startswith(f"{self.remote} {TOKEN_REFUSED}")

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
        erasure_pending: Whether a hub may still hold facts that were erased here. See `SyncStatus.unfinished`.
    """

    enabled: bool
    facts: int
    shared: bool
    mode: Mode
    erasure_pending: bool = False
