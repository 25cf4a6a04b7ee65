"""Whose a set of facts is."""

from dataclasses import dataclass

from keepmind._util.checks import COMMON_KEY, EVERYONE, OWNER
from keepmind.settings import FactSettings
from keepmind.store import callers
from keepmind.store.callers import CallerState
from keepmind.store.database import Transaction


@dataclass(frozen=True)
class Scope:
    """A set of facts with one log: one caller's own, the set that a whole deployment shares, or the common facts.

    It knows who reads the facts, who writes them and who syncs them.
    """

    caller: str | None
    """`None` for the shared facts, and for the common ones."""
    is_common: bool = False
    """Every caller reads them beside their own, and only the owner writes them. They never sync."""

    @classmethod
    def of(cls, caller: str, settings: FactSettings) -> "Scope":
        """The scope that a caller works in under these settings."""
        return SHARED if settings.scope == "shared" else cls(caller)

    @classmethod
    def from_key(cls, key: str) -> "Scope":
        return SHARED if key == EVERYONE else COMMON if key == COMMON_KEY else cls(key)

    @property
    def key(self) -> str:
        """What stands for the scope in tables, locks and exports."""
        return COMMON_KEY if self.is_common else EVERYONE if self.caller is None else self.caller

    @property
    def is_shared(self) -> bool:
        """Whether all callers read it."""
        return self.caller is None

    @property
    def keeper(self) -> str:
        """The one caller who may sync, export, restore and wipe the whole history."""
        return OWNER if self.caller is None else self.caller

    def is_written_by(self, caller: str) -> bool:
        return not self.is_common or caller == self.keeper

    def readers(self, tx: Transaction) -> list[str]:
        """The callers whose conversations may have seen these facts."""
        return callers.names(tx) if self.caller is None else [self.caller]

    def seen_by(self, tx: Transaction, caller: str) -> "Scope":
        """This scope, or an empty one: the shared facts stay when a caller turns memory off, but are hidden."""
        return _EMPTY if self.is_shared and not self.is_on_for(tx, caller) else self

    def is_on_for(self, tx: Transaction, caller: str) -> bool:
        """Whether the caller's memory is on. The keeper's switch turns it off for every reader.

        No switch applies to the common facts themselves. They are no caller's memory.
        """
        return self.is_common or all(callers.state(tx, name).memory_enabled for name in {caller, self.keeper})

    def shows_author(self, author: str, to: str) -> bool:
        """Whether a caller may see who made a change, and why."""
        return to in (self.keeper, author)

    def state(self, tx: Transaction) -> CallerState:
        """The counters of the scope's log."""
        return callers.state(tx, self.key)


SHARED = Scope(None)
COMMON = Scope(None, is_common=True)
# No caller has an empty name.
_EMPTY = Scope("")
