"""Something can be forgotten while a turn runs, by that turn or by anyone else."""

from collections.abc import Iterable

from keepmind._util.clock import now_micros
from keepmind.conversations import places
from keepmind.facts.cache import FactSnapshot
from keepmind.facts.values import Event
from keepmind.forgetting.telling import Subject
from keepmind.store import callers
from keepmind.store.database import Transaction


class FactWatch:
    """What one turn knows of the facts, and what its model was last shown.

    Attributes:
        seen: The ids of the facts in the model's last request.
        shown: The ids of the messages in it.
        epoch: The caller's index epoch from before that request was built. It changes when anything is withheld.
        forgotten: The texts of the facts that have gone since the turn began.
    """

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self.shown: set[str] = set()
        self.epoch = 0
        self.forgotten: set[str] = set()
        self._texts: dict[str, str] = {}
        self._expiries: dict[str, int] = {}
        self._expired: set[str] = set()
        self._facts: FactSnapshot | None = None

    def note_changes(self, changes: Iterable[Event]) -> None:
        self._texts |= {change.fact_id: change.text or change.previous_text or "" for change in changes}
        self._facts = None

    def catch_up(self, facts: FactSnapshot) -> None:
        """Add to `forgotten` the facts that have gone since the last call, but not those that expired."""
        if facts is not self._facts:
            before, self._facts = self._texts, facts
            self._texts = {id: each.record.fact.text for each in facts.by_id.values() for id in each.record.ids}
            gone, now = before.keys() - self._texts.keys(), now_micros()
            self._expired |= {id for id in gone if id in self._expiries and self._expiries[id] <= now}
            self.forgotten |= {before[id] for id in gone - self._expired}
            self._expiries = {
                id: e.record.expires_at for e in facts.by_id.values() for id in e.record.ids if e.record.expires_at
            }

    def subject(self) -> Subject | None:
        """What must not be in the turn's later messages and requests."""
        return Subject(sorted(self.forgotten), list(self._texts.values()), None) if self.forgotten else None

    def saw_forgotten(self, tx: Transaction, caller: str) -> bool:
        """Whether the model's last request held something that is gone now, so that its reply may repeat it."""
        if not self.seen - self._expired <= self._texts.keys():
            return True
        if not self.shown or callers.state(tx, caller).index_epoch == self.epoch:
            return False
        found = places.locate(tx, caller, self.shown)
        return len(found) < len(self.shown) or any(place.withheld for place in found)
