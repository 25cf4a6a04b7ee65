"""Changing a scope's facts.

Edits, imports and sync all go through a `Ledger`, so none of them can remove a fact and leave what told of it.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from keepmind._util.clock import now_micros
from keepmind.facts.items import Alias, FactRecord, Item, Revision, Tombstone, groups_of
from keepmind.facts.scope import Scope
from keepmind.facts.values import Event
from keepmind.facts.wire import check_item
from keepmind.facts.writer import FactWriter
from keepmind.forgetting.derived import mask_reasons
from keepmind.forgetting.masking import mask_shared_words
from keepmind.forgetting.values import Removed
from keepmind.forgetting.withholding import Plan, plan_for, withhold_sources
from keepmind.store.database import Database, Transaction

WIPED_EVERYWHERE = "Memory was turned off everywhere"


@contextlib.contextmanager
def open_ledger(db: Database, scope: Scope, author: str) -> Iterator["Ledger"]:
    """One transaction on a scope's facts, for the caller `author`."""
    with db.write(scope.key) as tx:
        ledger = Ledger(tx, scope, author)
        yield ledger
        ledger.settle()


class Ledger(FactWriter):
    """Adds the changes that can take a fact away. Call `settle` before the commit, as `open_ledger` does."""

    def __init__(self, tx: Transaction, scope: Scope, author: str) -> None:
        super().__init__(tx, scope, author)
        self._forgotten: list[FactRecord] = []

    def forget(self, record: FactRecord, *, reason: str | None, actor: str) -> Event:
        tombstone = Tombstone(record.id, reason, actor, self.author, now_micros())
        self._bury([record], [replace(tombstone, fact_id=id) for id in sorted(record.ids)])
        return replace(tombstone.event(), previous_text=record.fact.text)

    def absorb(self, items: Iterable[Item], *, join: bool = True) -> int:
        """Check items from elsewhere, and add those that are new. Returns how many they were.

        Parents must come first. The limit does not apply, and a tombstone always wins. With `join`, facts that have
        the same text are then joined.
        """
        given, start = [check_item(item) for item in items], self.position
        ids = {item.fact_id for item in given}
        self.add_aliases((item for item in given if isinstance(item, Alias)), ids)
        groups = groups_of((link.fact_id, link.other_fact_id) for link in self.aliases_around(ids))
        known = self.tombstones(ids | groups.keys())
        tombstones = {item.fact_id: item for item in given if isinstance(item, Tombstone)} | known
        for id, cause in list(tombstones.items()):
            for other in groups.get(id, frozenset()) - tombstones.keys():
                tombstones[other] = replace(cause, fact_id=other)
        fresh = {id: tombstone for id, tombstone in tombstones.items() if id not in known}
        self._bury(self.records(fresh), fresh.values())
        living = [item for item in given if isinstance(item, Revision) and item.fact_id not in tombstones]
        self.add_revisions(living, (ids | groups.keys()) - tombstones.keys())
        if added := self.position - start:
            for record in self.records(ids - tombstones.keys()):
                self.index_text(record)
            if join:
                self.join_equal()
        return added

    def wipe(self, *, everywhere: bool = False) -> None:
        """Erase every fact and its history. Only `everywhere` leaves new tombstones, which sync carries on."""
        records, now = self.all(), now_micros()
        ids = [id for record in records for id in sorted(record.ids)] if everywhere else []
        self.erase_history()
        self._bury(records, [Tombstone(id, WIPED_EVERYWHERE, self.author, self.author, now) for id in ids])
        self.close_history()

    def settle(self, plan: Plan | None = None) -> Removed:
        """Publish the changes, and withhold what told of the forgotten facts. Without a plan, that goes by words."""
        self.publish()
        forgotten, self._forgotten = self._forgotten, []
        if not forgotten:
            return Removed()
        plan = plan_for(self.tx, self.scope, forgotten, plan)
        mask_reasons(self, plan.target.subject, plan.nearness)
        return withhold_sources(self.tx, self.scope, self.author, plan)

    def cover_again(self, records: list[FactRecord], *, in_messages: bool) -> None:
        """Withhold what tells of these facts, which are forgotten already, in what an old export has brought back."""
        plan = plan_for(self.tx, self.scope, records)
        mask_reasons(self, plan.target.subject, {})
        if in_messages:
            withhold_sources(self.tx, self.scope, self.author, plan)

    def _bury(self, records: list[FactRecord], tombstones: Iterable[Tombstone]) -> None:
        """A tombstone's reason outlives the fact, so it must not repeat the fact's words."""
        revisions = {id: record.revisions for record in records for id in record.ids}

        def masked(tombstone: Tombstone) -> Tombstone:
            said = [f"{each.text}\n{each.topic or ''}" for each in revisions.get(tombstone.fact_id, ())]
            return replace(tombstone, reason=tombstone.reason and mask_shared_words(tombstone.reason, said))

        self.erase(records, map(masked, tombstones))
        self._forgotten += records
