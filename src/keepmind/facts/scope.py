"""Whose a set of facts is."""

from dataclasses import dataclass

from keepmind._util.checks import EVERYONE, OWNER
from keepmind.settings import FactSettings
from keepmind.store import callers
from keepmind.store.callers import CallerState
from keepmind.store.database import Transaction


@dataclass(frozen=True)
class Scope:
    """A set of facts with one log: one caller's own, or the set that a whole deployment shares.

    It knows who reads the facts and who syncs them. Whoever reads them may also write them.
    """

    caller: str | None
    """`None` for the shared facts."""

    @classmethod
    def of(cls, caller: str, settings: FactSettings) -> "Scope":
        """The scope that a caller works in under these settings."""
        return SHARED if settings.scope == "shared" else cls(caller)

    @classmethod
    def from_key(cls, key: str) -> "Scope":
        return SHARED if key == EVERYONE else cls(key)

    @property
    def key(self) -> str:
        """What stands for the scope in tables, locks and exports."""
        return EVERYONE if self.caller is None else self.caller

    @property
    def is_shared(self) -> bool:
        return self.caller is None

    @property
    def keeper(self) -> str:
        """The one caller who may sync, export, restore and wipe the whole history."""
        return OWNER if self.caller is None else self.caller

    def readers(self, tx: Transaction) -> list[str]:
        """The callers whose conversations may have seen these facts."""
        return callers.names(tx) if self.caller is None else [self.caller]

    def seen_by(self, tx: Transaction, caller: str) -> "Scope":
        """This scope, or an empty one: the shared facts stay when a caller turns memory off, but are hidden."""
        return _EMPTY if self.is_shared and not self.is_on_for(tx, caller) else self

    def is_on_for(self, tx: Transaction, caller: str) -> bool:
        """Whether the caller's memory is on. The keeper's switch turns it off for every reader."""
        return all(callers.state(tx, name).memory_enabled for name in {caller, self.keeper})

    def shows_author(self, author: str, to: str) -> bool:
        """Whether a caller may see who made a change, and why."""
        return to in (self.keeper, author)

    def state(self, tx: Transaction) -> CallerState:
        """The counters of the scope's log."""
        return callers.state(tx, self.key)


SHARED = Scope(None)
# No caller has an empty name.
_EMPTY = Scope("")
