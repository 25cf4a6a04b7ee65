"""Changing one scope's facts. Local edits, imports and sync all write through here."""

import contextlib
import dataclasses
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlalchemy import bindparam, delete, update

from keepmind._util.checks import EVERYONE, dump_json
from keepmind._util.clock import now_micros
from keepmind.errors import Conflict, InvalidInput, LimitExceeded
from keepmind.facts.items import Alias, FactRecord, Item, Revision, Tombstone, groups_of, same_text
from keepmind.facts.queries import FactReader, bucket_of
from keepmind.facts.values import Change, Event
from keepmind.facts.wire import check_item
from keepmind.facts.wording import mask_shared_words
from keepmind.forgetting import traces
from keepmind.store import callers, tables, texts
from keepmind.store.database import Database, Transaction
from keepmind.store.statement import Statement, among, insert_row

WIPED_EVERYWHERE = "Memory was turned off everywhere"

_INSERT = {
    name: insert_row(getattr(tables, name)) for name in ("facts", "revisions", "tombstones", "aliases", "fact_log")
}
_DROP_FACTS, _DROP_REVISIONS = (
    Statement(delete(table).where(table.c.caller == bindparam("scope"), among(table.c[key], "ids")))
    for table, key in ((tables.facts, "id"), (tables.revisions, "fact_id"))
)


@contextlib.contextmanager
def open_ledger(db: Database, scope: str, author: str) -> Iterator["Ledger"]:
    """One transaction on a scope's facts, for the caller `author`."""
    with db.write(scope) as tx:
        ledger = Ledger(tx, scope, author)
        yield ledger
        ledger.settle()


class Ledger(FactReader):
    """Texts, topics and reasons must have been checked. Call `settle` before the commit, as `open_ledger` does."""

    def __init__(self, tx: Transaction, scope: str, author: str) -> None:
        super().__init__(tx, scope)
        self.author = author
        self.state = callers.ensure(tx, scope)
        self.position = self.state.fact_position
        self._forgotten: list[FactRecord] = []

    def require_enabled(self) -> None:
        if self.scope == EVERYONE:
            self.tx.lock(self.author)
        if not callers.state(self.tx, self.author).memory_enabled:
            raise Conflict("Memory is turned off for this caller, so no fact is saved. Turn it on first.")

    def require_room(self, limit: int, adding: int = 1) -> None:
        if limit and adding > 0 and (count := self.count()) + adding > limit:
            raise LimitExceeded(
                f"Memory holds {count:,} facts and the limit is {limit:,}, so there is no room for {adding:,} more. "
                "Forget one first, update one instead, or raise the setting facts.limit."
            )

    def save(
        self,
        record: FactRecord | None,
        text: str,
        *,
        topic: str | None,
        pinned: bool,
        reason: str | None,
        actor: str,
        at: int | None = None,
    ) -> Change:
        """A new fact, or the next revision of `record`, which also resolves its conflicts."""
        if record and not record.fact.conflicts and (text, topic, pinned) == _content(record):
            return Change(record.fact, None)
        parents = [revision.id for revision in (*record.heads, *record.tips)] if record else []
        fact_id = record.id if record else f"fact_{secrets.token_hex(6)}"
        revision = Revision(
            f"rev_{secrets.token_hex(12)}",
            fact_id,
            tuple(dict.fromkeys(parents)),
            *(text, topic, pinned),
            reason=reason,
            actor=actor,
            author=self.author,
            at=now_micros() if at is None else at,
        )
        self._insert_revision(revision)
        record = record or FactRecord(frozenset([fact_id]), ())
        record = dataclasses.replace(record, revisions=(*record.revisions, revision))
        self._list(record)
        return Change(record.fact, record.event(revision))

    def forget(self, record: FactRecord, *, reason: str | None, actor: str) -> Event:
        tombstone = Tombstone(record.id, reason, actor, self.author, now_micros())
        self._bury([record], {id: dataclasses.replace(tombstone, fact_id=id) for id in sorted(record.ids)})
        return dataclasses.replace(tombstone.event(), previous_text=record.fact.text)

    def absorb(self, items: Iterable[Item], *, join: bool = True) -> int:
        """Check items from elsewhere, given parents first, and take the union with them. Returns how many were new.

        The limit does not apply, and a tombstone always wins. With `join`, facts with equal text are then joined.
        """
        given, start = [check_item(item) for item in items], self.position
        ids = {item.fact_id for item in given}
        known = {link.id for link in self.aliases_around(ids)}
        for alias in {item.id: item for item in given if isinstance(item, Alias) and item.id not in known}.values():
            self._insert_alias(alias)
        groups = groups_of((link.fact_id, link.other_fact_id) for link in self.aliases_around(ids))
        buried = self.tombstones(ids | groups.keys())
        graves = {item.fact_id: item for item in given if isinstance(item, Tombstone)} | buried
        for id, cause in list(graves.items()):
            for other in groups.get(id, frozenset()) - graves.keys():
                graves[other] = dataclasses.replace(cause, fact_id=other)
        dead = set(graves)
        fresh = {id: tombstone for id, tombstone in graves.items() if id not in buried}
        self._bury(self.records(fresh), fresh)
        living = [item for item in given if isinstance(item, Revision) and item.fact_id not in dead]
        self._insert_new(living, (ids | groups.keys()) - dead)
        added = self.position - start
        if added:
            for record in self.records(ids - dead):
                self._list(record)
            if join:
                self.join_equal()
        return added

    def join_equal(self) -> bool:
        """Join the facts that have the same text. Returns whether there were any."""
        start = self.position
        # A join can bring another edit to the fore, whose text a third fact may have.
        while twins := self._equal_facts():
            for first, *others in twins:
                for other in others:
                    ours, theirs = first.heads[0], other.heads[0]
                    # Devices that make the same join make the same item.
                    id = f"{ours.id}+{theirs.id}"
                    self._insert_alias(Alias(id, ours.fact_id, ours.id, theirs.fact_id, theirs.id))
                self._list(self.get(first.id))
        return self.position > start

    def wipe(self, *, everywhere: bool = False) -> None:
        """Erase every fact and its history. Tombstones stay, without their reasons; only `everywhere` adds any."""
        log, graves = tables.fact_log, tables.tombstones
        self.tx.execute(update(graves).where(graves.c.caller == self.scope).values(reason=None))
        records, now = self.all(), now_micros()
        ids = [id for record in records for id in sorted(record.ids)] if everywhere else []
        self._bury(records, {id: Tombstone(id, WIPED_EVERYWHERE, self.author, self.author, now) for id in ids})
        self.tx.execute(delete(log).where(log.c.caller == self.scope, log.c.kind == "revision"))
        callers.change(self.tx, self.scope, fact_epoch=callers.new_epoch())
        self.close_history()
        self.tx.erased = True

    def close_history(self) -> None:
        """What the log holds so far is no longer shown as events."""
        callers.change(self.tx, self.scope, history_start=self.position)

    def settle(self, *, with_sources: bool = False) -> traces.Removed:
        """Publish the changes, and withhold, or erase, the messages that told of what was forgotten."""
        if self.position != self.state.fact_position:
            callers.change(self.tx, self.scope, fact_position=self.position)
        forgotten, self._forgotten = self._forgotten, []
        return traces.remove(self.tx, self.scope, forgotten, erase_for=self.author if with_sources else None)

    def _insert_new(self, revisions: list[Revision], fact_ids: set[str]) -> None:
        """A parent must come first, which rules out cycles and gives every store the same winner."""
        have = {revision.id for revision in self.revisions(fact_ids)}
        if texts.read(self.tx, self.scope, {revision.id for revision in revisions} - have):
            raise InvalidInput("A revision has the id of another fact's revision.", param="items")
        for revision in revisions:
            if revision.id not in have:
                if not have.issuperset(revision.parents):
                    raise InvalidInput(f"The revision {revision.id} follows one that is unknown.", param="items")
                have.add(revision.id)
                self._insert_revision(revision)

    def _equal_facts(self) -> list[list[FactRecord]]:
        by_text: defaultdict[str, list[FactRecord]] = defaultdict(list)
        for record in sorted(self.sharing_a_bucket(), key=lambda each: each.id):
            by_text[same_text(record.fact.text)].append(record)
        return [same for same in by_text.values() if len(same) > 1]

    def _list(self, record: FactRecord) -> None:
        self.tx.run(_DROP_FACTS, scope=self.scope, ids=list(record.ids))
        self.tx.run(_INSERT["facts"], caller=self.scope, id=record.id, text_bucket=bucket_of(record.fact.text))

    def _bury(self, records: list[FactRecord], tombstones: dict[str, Tombstone]) -> None:
        """Remove the records, and store the tombstones, which must be new."""
        homes = {id: record for record in records for id in record.ids}
        if records:
            self.tx.run(_DROP_FACTS, scope=self.scope, ids=list(homes))
            self.tx.run(_DROP_REVISIONS, scope=self.scope, ids=list(homes))
            texts.erase(self.tx, self.scope, (revision.id for record in records for revision in record.revisions))
            self._forgotten += records
        for id, tombstone in tombstones.items():
            said = [f"{each.text}\n{each.topic or ''}" for each in homes[id].revisions] if id in homes else []
            reason = tombstone.reason and mask_shared_words(tombstone.reason, said)
            self.tx.run(_INSERT["tombstones"], caller=self.scope, **vars(tombstone) | {"reason": reason})
            self._log("tombstone", id, id)

    def _insert_revision(self, revision: Revision) -> None:
        row = dataclasses.asdict(revision) | {"parents": " ".join(revision.parents)}
        body = {key: row.pop(key) for key in ("text", "topic", "pinned", "reason")}
        self._log("revision", revision.fact_id, revision.id)
        self.tx.run(_INSERT["revisions"], caller=self.scope, position=self.position, **row)
        texts.put(self.tx, self.scope, {revision.id: dump_json(body)})

    def _insert_alias(self, alias: Alias) -> None:
        self.tx.run(_INSERT["aliases"], caller=self.scope, **dataclasses.asdict(alias))
        self._log("alias", alias.fact_id, alias.id)

    def _log(self, kind: str, fact_id: str, item_id: str) -> None:
        self.position += 1
        entry = {"position": self.position, "nonce": secrets.token_hex(8), "kind": kind}
        self.tx.run(_INSERT["fact_log"], caller=self.scope, fact_id=fact_id, item_id=item_id, **entry)


def _content(record: FactRecord) -> tuple[str, str | None, bool]:
    return record.fact.text, record.fact.topic, record.fact.pinned
