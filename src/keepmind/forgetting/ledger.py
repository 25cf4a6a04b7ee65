"""Changing a scope's facts.

Edits, imports and sync all go through a `Ledger`, so none of them can remove a fact and leave what told of it.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from keepmind._util.clock import now_micros
from keepmind.errors import Conflict
from keepmind.facts.items import Alias, Content, FactRecord, Item, Revision, Tombstone, groups_of
from keepmind.facts.scope import SHARED, Scope
from keepmind.facts.values import Event
from keepmind.facts.wire import check_item
from keepmind.facts.writer import OWNER_WRITES, FactWriter
from keepmind.forgetting import covering, suggested
from keepmind.forgetting.derived import mask_reasons
from keepmind.forgetting.masking import mask_shared_words
from keepmind.forgetting.values import Removed
from keepmind.forgetting.withholding import Plan, plan_for
from keepmind.store.database import Database, Transaction
from keepmind.store.steps import NO_CONVERSATION

WIPED_EVERYWHERE = "Memory was turned off everywhere"


@contextlib.contextmanager
def open_ledger(db: Database, scope: Scope, author: str, *, with_transcripts: bool = False) -> Iterator["Ledger"]:
    """One transaction on a scope's facts, for the caller `author`, and if asked on their transcripts too."""
    if not scope.is_written_by(author):
        raise Conflict(OWNER_WRITES)
    also = [*([SHARED.key] if scope.is_common else []), *([author] if with_transcripts else [])]
    with db.write(scope.key, within=NO_CONVERSATION, also=also) as tx:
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
        return replace(tombstone.event(), previous_text=record.fact.text, project=record.fact.project)

    def expire(self, records: list[FactRecord], tombstones: Iterable[Tombstone]) -> None:
        """Erase expired facts with their history. What told of them is not withheld, but is no longer suggested.

        A sweep ends here, and so does the news that another store has swept.
        """
        self.erase(records, tombstones)
        if records:
            covering.bar_expired(self.tx, self.scope, records)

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
        tombstones = dict(known)
        for cause in (*(item for item in given if isinstance(item, Tombstone)), *known.values()):
            _lay(tombstones, cause, [cause.fact_id])
        for cause in list(tombstones.values()):
            _lay(tombstones, cause, groups.get(cause.fact_id, ()))
        fresh = [each for id, each in tombstones.items() if each is not known.get(id)]
        forgotten = {each.fact_id: each for each in fresh if not each.expired}
        self._bury(self.records(forgotten), forgotten.values())
        self._take_expiries({each.fact_id: each for each in fresh if each.expired})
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
        records, now = self.stored(), now_micros()
        ids = [*(id for record in records for id in sorted(record.ids)), *self.swept()] if everywhere else []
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
        return covering.withhold_sources(self.tx, self.scope, self.author, plan)

    def cover_again(self, records: list[FactRecord], *, in_messages: bool) -> None:
        """Withhold what tells of these facts, which are forgotten already, in what an old export has brought back."""
        plan = plan_for(self.tx, self.scope, records)
        mask_reasons(self, plan.target.subject, {})
        if in_messages:
            covering.withhold_sources(self.tx, self.scope, self.author, plan)
            return
        for caller in self.scope.readers(self.tx):
            self.tx.lock(caller)
            suggested.erase_matching(self.tx, caller, plan.target, {})

    def _take_expiries(self, tombstones: dict[str, Tombstone]) -> None:
        """Another store has swept these facts. One whose expiry was put off here meanwhile goes on, under a new id."""
        records, now = self.records(tombstones), now_micros()
        self.expire(records, tombstones.values())
        for record in records:
            then = {tombstones[id].at for id in record.ids if id in tombstones}
            knew_that_expiry = any(revision.expires_at in then for revision in record.revisions)
            if knew_that_expiry and record.expires_at not in then and not record.has_expired(now):
                self.save(None, Content.of(record.fact), reason="Its expiry was put off", actor=record.heads[0].actor)

    def _bury(self, records: list[FactRecord], tombstones: Iterable[Tombstone]) -> None:
        """A tombstone's reason outlives the fact, so it must not repeat the fact's words."""
        revisions = {id: record.revisions for record in records for id in record.ids}

        def masked(tombstone: Tombstone) -> Tombstone:
            said = [f"{each.text}\n{each.topic or ''}" for each in revisions.get(tombstone.fact_id, ())]
            return replace(tombstone, reason=tombstone.reason and mask_shared_words(tombstone.reason, said))

        self.erase(records, map(masked, tombstones))
        self._forgotten += records


def _lay(tombstones: dict[str, Tombstone], cause: Tombstone, fact_ids: Iterable[str]) -> None:
    """Give these facts that tombstone, unless they have one. Forgetting outranks expiry."""
    for id in fact_ids:
        if id not in tombstones or (tombstones[id].expired and not cause.expired):
            tombstones[id] = replace(cause, fact_id=id)
