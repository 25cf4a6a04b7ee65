"""Writing one scope's rows."""

import dataclasses
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable

from sqlalchemy import bindparam, delete, select, update

from keepmind._util.checks import dump_json
from keepmind._util.clock import now_micros
from keepmind.errors import Conflict, InvalidInput, LimitExceeded
from keepmind.facts import tables
from keepmind.facts.items import Alias, Content, FactRecord, Revision, Tombstone, sameness
from keepmind.facts.reader import FactReader, bucket_of, key_of, kind_of
from keepmind.facts.scope import Scope
from keepmind.facts.values import Change
from keepmind.store import callers, texts
from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, Statement, among

LIMIT_SETTING = "facts.limit"
"""The `param` of the error that says memory is full."""
OWNER_WRITES = "The common facts are the same for every caller, so only the owner can change them."
OFF_FOR_ALL = "The owner has turned the shared memory off for everyone. Only the owner can turn it on."

_INSERT = {name: Insert(getattr(tables, name)) for name in ("facts", "revisions", "tombstones", "aliases", "fact_log")}
_DROP_FACTS, _DROP_REVISIONS, _DROP_TOMBSTONES = (
    Statement(delete(table).where(table.c.caller == bindparam("scope"), among(table.c[key], "ids")))
    for table, key in ((tables.facts, "id"), (tables.revisions, "fact_id"), (tables.tombstones, "fact_id"))
)


class FactWriter(FactReader):
    """Texts, topics and reasons must have been checked. Use it as a `Ledger`, which completes each removal."""

    def __init__(self, tx: Transaction, scope: Scope, author: str) -> None:
        super().__init__(tx, scope)
        self.author = author
        self.state = callers.ensure(tx, scope.key)
        self.position = self.state.fact_position

    def require_enabled(self) -> None:
        if self.scope.is_shared:
            self.tx.lock(self.author)
        if self.scope.is_common:
            return
        if not callers.state(self.tx, self.author).memory_enabled:
            raise Conflict("Memory is turned off for this caller, so no fact is saved. Turn it on first.")
        if self.scope.is_shared and not self.scope.is_on_for(self.tx, self.author):
            raise Conflict(OFF_FOR_ALL)

    def require_room(self, limit: int, adding: int = 1, project: str | None = None, *, already_in: int = 0) -> None:
        """The general facts have a limit to themselves, and so have each project's.

        `already_in` says how many of `adding` this transaction has stored.
        """
        if limit and adding > 0 and (count := self.count_in(project) - already_in) + adding > limit:
            raise LimitExceeded(
                f"{'Memory' if project is None else f'The project {project!r}'} holds {count:,} facts and the limit "
                f"is {limit:,}, so there is no room for {adding:,} more. "
                "Forget one first, update one instead, or raise the setting facts.limit.",
                param=LIMIT_SETTING,
            )

    def save(
        self, record: FactRecord | None, content: Content, *, reason: str | None, actor: str, at: int | None = None
    ) -> Change:
        """A new fact, or the next revision of `record`, which also resolves its conflicts."""
        if record and not record.fact.conflicts and dump_json(content) == dump_json(Content.of(record.fact)):
            return Change(record.fact, None)
        parents = [revision.id for revision in (*record.heads, *record.tips)] if record else []
        fact_id = record.id if record else f"fact_{secrets.token_hex(6)}"
        revision = Revision(
            f"rev_{secrets.token_hex(12)}",
            fact_id,
            tuple(dict.fromkeys(parents)),
            **content._asdict(),
            reason=reason,
            actor=actor,
            author=self.author,
            at=now_micros() if at is None else at,
        )
        self._insert_revision(revision)
        record = record or FactRecord(frozenset([fact_id]), (), is_common=self.scope.is_common)
        record = dataclasses.replace(record, revisions=(*record.revisions, revision))
        self.index_text(record)
        return Change(record.fact, record.event(revision))

    def add_aliases(self, aliases: Iterable[Alias], fact_ids: set[str]) -> None:
        """Store those that are new. `fact_ids` are the facts that they concern."""
        known = {link.id for link in self.aliases_around(fact_ids)}
        for alias in {alias.id: alias for alias in aliases if alias.id not in known}.values():
            self._insert_alias(alias)

    def join_equal(self) -> bool:
        """Join the facts that have the same text, project and expiry. Returns whether there were any."""
        start = self.position
        # A join can make another edit the winner, and a third fact may have that text.
        while twins := self._equal_facts():
            for first, *others in twins:
                for other in others:
                    ours, theirs = first.heads[0], other.heads[0]
                    # Devices that make the same join make the same item.
                    id = f"{ours.id}+{theirs.id}"
                    self._insert_alias(Alias(id, ours.fact_id, ours.id, theirs.fact_id, theirs.id))
                self.index_text(*self.records([first.id]))
        return self.position > start

    def erase(self, records: list[FactRecord], tombstones: Iterable[Tombstone]) -> None:
        """Remove the facts with their texts, and store the tombstones, each in place of any earlier one."""
        if ids := [id for record in records for id in record.ids]:
            self.tx.run(_DROP_FACTS, scope=self.scope.key, ids=ids)
            self.tx.run(_DROP_REVISIONS, scope=self.scope.key, ids=ids)
            texts.erase(self.tx, self.scope.key, (revision.id for record in records for revision in record.revisions))
        for tombstone in tombstones:
            row = vars(tombstone) | {"expired": int(tombstone.expired)}
            self.tx.run(_DROP_TOMBSTONES, scope=self.scope.key, ids=[tombstone.fact_id])
            self.tx.run(_INSERT["tombstones"], caller=self.scope.key, **row)
            self._log(kind_of(tombstone), tombstone.fact_id, tombstone.id)

    def reword_reasons(self, change: Callable[[str, str], str]) -> None:
        """Put `change(reason, author)` in place of each reason, and erase the old one where they differ."""
        key, graves = self.scope.key, tables.tombstones.c
        bodies = {
            each.id: _body(dataclasses.replace(each, reason=reason))
            for record in self.stored()
            for each in record.revisions
            if each.reason and (reason := change(each.reason, each.author)) != each.reason
        }
        self._rewrite(bodies)
        given = select(graves.fact_id, graves.reason, graves.author).where(graves.caller == key, graves.reason != "")
        for id, old, author in self.tx.execute(given).all():
            if (reason := change(old, author)) != old:
                this = (graves.caller == key) & (graves.fact_id == id)
                self.tx.execute(update(tables.tombstones).where(this).values(reason=reason))
                self.tx.erased = True

    def erase_history(self) -> None:
        """Remove the revisions from the log, and the reasons from the tombstones."""
        log, graves = tables.fact_log, tables.tombstones
        self.tx.execute(update(graves).where(graves.c.caller == self.scope.key).values(reason=None))
        self.tx.execute(delete(log).where(log.c.caller == self.scope.key, log.c.kind == "revision"))
        callers.invalidate_facts(self.tx, self.scope.key)
        self.tx.erased = True

    def close_history(self) -> None:
        """What the log holds so far is no longer shown as events."""
        callers.set_history_start(self.tx, self.scope.key, self.position)

    def publish(self) -> None:
        """Move the scope's counter, by which every process sees that its cache is behind."""
        if self.position != self.state.fact_position:
            callers.set_fact_position(self.tx, self.scope.key, self.position)

    def add_revisions(self, revisions: list[Revision], fact_ids: set[str]) -> None:
        """Store those that are new. Parents must come first, which rules out cycles."""
        stored = {revision.id: revision for revision in self.revisions(fact_ids)}
        have = set(stored)
        if texts.read(self.tx, self.scope.key, {revision.id for revision in revisions} - have):
            raise InvalidInput("A revision has the id of another fact's revision.", param="items")
        for revision in revisions:
            if revision.id not in have:
                if not have.issuperset(revision.parents):
                    raise InvalidInput(f"The revision {revision.id} follows one that is unknown.", param="items")
                have.add(revision.id)
                self._insert_revision(revision)
        self._complete([(stored[each.id], each) for each in revisions if each.options and each.id in stored])

    def _complete(self, pairs: list[tuple[Revision, Revision]]) -> None:
        """A revision that came by the first version of sync lacks its optional fields. Take them from another copy."""
        if whole := [dataclasses.replace(ours, **theirs.options) for ours, theirs in pairs if not ours.options]:
            self._rewrite({revision.id: _body(revision) for revision in whole})
            for record in self.records(revision.fact_id for revision in whole):
                self.index_text(record)

    def _rewrite(self, bodies: dict[str, str]) -> None:
        if bodies:
            texts.erase(self.tx, self.scope.key, bodies)
            texts.put(self.tx, self.scope.key, bodies)
            callers.invalidate_facts(self.tx, self.scope.key)

    def _equal_facts(self) -> list[list[FactRecord]]:
        """A lasting fact is not joined with one that expires, which would take it along."""
        by_text: defaultdict[object, list[FactRecord]] = defaultdict(list)
        for record in sorted(self.sharing_a_bucket(), key=lambda each: each.id):
            by_text[sameness(record.fact), record.expires_at].append(record)
        return [same for same in by_text.values() if len(same) > 1]

    def index_text(self, record: FactRecord) -> None:
        """List the fact as living, under the bucket of its present text."""
        if not record.is_narrow and any(each.is_narrow for each in record.revisions) and record.ids & self.narrow_ids():
            # Older peers were not given it, and have read past it.
            callers.invalidate_facts(self.tx, self.scope.key)
        self.tx.run(_DROP_FACTS, scope=self.scope.key, ids=list(record.ids))
        keys = {"text_bucket": bucket_of(record.fact.text), "project_key": key_of(record.fact.project)}
        self.tx.run(_INSERT["facts"], caller=self.scope.key, id=record.id, expires_at=record.expires_at, **keys)

    def _insert_revision(self, revision: Revision) -> None:
        row = {key: getattr(revision, key) for key in ("fact_id", "id", "actor", "author", "at")}
        row["parents"] = " ".join(revision.parents)
        self._log("revision", revision.fact_id, revision.id)
        self.tx.run(_INSERT["revisions"], caller=self.scope.key, position=self.position, **row)
        texts.put(self.tx, self.scope.key, {revision.id: _body(revision)})

    def _insert_alias(self, alias: Alias) -> None:
        self.tx.run(_INSERT["aliases"], caller=self.scope.key, **dataclasses.asdict(alias))
        self._log("alias", alias.fact_id, alias.id)

    def _log(self, kind: str, fact_id: str, item_id: str) -> None:
        self.position += 1
        entry = {"position": self.position, "nonce": secrets.token_hex(8), "kind": kind}
        self.tx.run(_INSERT["fact_log"], caller=self.scope.key, fact_id=fact_id, item_id=item_id, **entry)


def _body(revision: Revision) -> str:
    return dump_json({key: getattr(revision, key) for key in ("text", "topic", "pinned", "reason")} | revision.options)
