"""Reading one scope's facts from the store."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    BindParameter,
    ColumnElement,
    Exists,
    Subquery,
    bindparam,
    exists,
    func,
    literal,
    select,
    union,
)

from keepmind.errors import NotFound
from keepmind.facts.items import Alias, FactRecord, Item, Revision, Tombstone, groups_of, same_text
from keepmind.facts.scope import Scope
from keepmind.facts.tables import aliases, fact_log, facts, revisions, tombstones
from keepmind.store import texts
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, among

END = 2**62


class LogEntry(NamedTuple):
    """A line of the scope's log. It holds only ids, so it outlives a forgotten fact."""

    position: int
    nonce: str
    kind: str
    fact_id: str
    item_id: str


_SCOPE: BindParameter[str] = bindparam("scope")
_ALIAS = select(*aliases.c[tuple(Alias.__dataclass_fields__)]).where(aliases.c.caller == _SCOPE)
_ALIASES = Statement(union(*(_ALIAS.where(among(side, "ids")) for side in aliases.c["fact_id", "other_fact_id"])))
_BODY = texts.body_of(_SCOPE, revisions.c.id)
_REVISIONS = Statement(
    select(*revisions.c["position", "id", "fact_id", "parents", "actor", "author", "at"], _BODY).where(
        revisions.c.caller == _SCOPE, among(revisions.c.fact_id, "ids"), revisions.c.position <= bindparam("through")
    )
)
_TOMBSTONES = Statement(
    select(*tombstones.c[tuple(Tombstone.__dataclass_fields__)]).where(
        tombstones.c.caller == _SCOPE, among(tombstones.c.fact_id, "ids")
    )
)
_LOG = (
    select(*fact_log.c[LogEntry._fields])
    .where(fact_log.c.caller == _SCOPE, fact_log.c.position > bindparam("after"))
    .where(fact_log.c.position < bindparam("before"))
    .limit(bindparam("limit"))
)
_LOG_OLDEST = Statement(_LOG.order_by(fact_log.c.position))
_LOG_NEWEST = Statement(_LOG.order_by(fact_log.c.position.desc()))
_ACTIVE = select(facts.c.id).where(facts.c.caller == _SCOPE)
_ALL = Statement(_ACTIVE)
_IN_BUCKET = Statement(_ACTIVE.where(facts.c.text_bucket == bindparam("bucket")))
_CROWDED = select(facts.c.text_bucket).where(facts.c.caller == _SCOPE).group_by(facts.c.text_bucket)
_SHARING = Statement(_ACTIVE.where(facts.c.text_bucket.in_(_CROWDED.having(func.count() > 1).correlate(None))))
_COUNT = Statement(select(func.count()).select_from(facts).where(facts.c.caller == _SCOPE))


def bucket_of(text: str) -> int:
    """Narrows the search for an equal text. Sixteen bits are too few to confirm a guess at a text."""
    return zlib.crc32(same_text(text).encode()) & 0xFFFF


def is_forgotten(scope: ColumnElement[str] | str, fact_id: ColumnElement[Any]) -> Exists:
    """A test for another table's query. `scope` is a scope's key."""
    return exists().where(tombstones.c.caller == scope, tombstones.c.fact_id == fact_id)


def living_log(scope: Scope, after: int) -> Subquery:
    """A source for another table's query: the log after a position, without forgotten facts' revisions."""
    log = fact_log.c
    living = (log.kind != "revision") | ~is_forgotten(scope.key, log.fact_id)
    return select(fact_log).where(log.caller == scope.key, log.position > literal(after, BigInteger), living).subquery()


class FactReader:
    """One scope's facts, as one transaction sees them."""

    def __init__(self, tx: Transaction, scope: Scope) -> None:
        self.tx = tx
        self.scope = scope

    def count(self) -> int:
        return int(self.tx.run(_COUNT, scope=self.scope.key)[0][0])

    def all(self, *, through: int = END) -> list[FactRecord]:
        """The living facts, oldest first; with `through`, as they stood at that position of the log."""
        found = self.records((row[0] for row in self.tx.run(_ALL, scope=self.scope.key)), through=through)
        return sorted(found, key=lambda record: (record.fact.created_at, record.id))

    def get(self, id: str) -> FactRecord:
        if found := self.records([id]):
            return found[0]
        raise NotFound(f"There is no fact with the id {id!r}.", param="id")

    def with_text(self, text: str) -> list[FactRecord]:
        near = self.tx.run(_IN_BUCKET, scope=self.scope.key, bucket=bucket_of(text))
        return [each for each in self.records(row[0] for row in near) if same_text(each.fact.text) == same_text(text)]

    def sharing_a_bucket(self) -> list[FactRecord]:
        """The only facts that can have the text of another."""
        return self.records(row[0] for row in self.tx.run(_SHARING, scope=self.scope.key))

    def records(self, ids: Iterable[str], *, through: int = END) -> list[FactRecord]:
        """The living facts that have any of these ids."""
        if not (wanted := set(ids)):
            return []
        links = self.aliases_around(wanted)
        groups = groups_of((link.fact_id, link.other_fact_id) for link in links)
        found: defaultdict[frozenset[str], list[Revision]] = defaultdict(list)
        joins: defaultdict[frozenset[str], list[Alias]] = defaultdict(list)
        for revision in self.revisions(wanted | groups.keys(), through=through):
            found[groups.get(revision.fact_id) or frozenset([revision.fact_id])].append(revision)
        for link in links:
            joins[groups[link.fact_id]].append(link)
        return [FactRecord(group, tuple(each), tuple(joins[group])) for group, each in found.items()]

    def revisions(self, fact_ids: Iterable[str], *, through: int = END) -> list[Revision]:
        rows = sorted(self.tx.run(_REVISIONS, scope=self.scope.key, ids=list(fact_ids), through=through))
        return [
            Revision(id, fact_id, tuple(parents.split()), **json.loads(body), actor=actor, author=author, at=at)
            for _, id, fact_id, parents, actor, author, at, body in rows
        ]

    def aliases_around(self, ids: Iterable[str]) -> set[Alias]:
        """The aliases that join these facts to others, directly or not."""
        found: set[Alias] = set()
        seen, fresh = set[str](), set(ids)
        while fresh:
            seen |= fresh
            found.update(Alias(*row) for row in self.tx.run(_ALIASES, scope=self.scope.key, ids=list(fresh)))
            fresh = {id for link in found for id in (link.fact_id, link.other_fact_id)} - seen
        return found

    def tombstones(self, ids: Iterable[str]) -> dict[str, Tombstone]:
        return {row[0]: Tombstone(*row) for row in self.tx.run(_TOMBSTONES, scope=self.scope.key, ids=list(ids))}

    def log(self, *, after: int = 0, before: int = END, limit: int = END, newest: bool = False) -> list[LogEntry]:
        """The oldest, or the newest, `limit` entries between two positions. Either way they come oldest first."""
        statement = _LOG_NEWEST if newest else _LOG_OLDEST
        rows = self.tx.run(statement, scope=self.scope.key, after=after, before=before, limit=limit)
        return [LogEntry(*row) for row in sorted(rows)]

    def forgotten(self) -> dict[str, int]:
        """The ids of the forgotten facts, each with its last position in the log."""
        positions = {entry.fact_id: entry.position for entry in self.log()}
        return {id: positions[id] for id in self.tombstones(positions)}

    def position_of(self, event_id: str) -> int:
        where = (fact_log.c.caller == self.scope.key) & (fact_log.c.item_id == event_id)
        if (position := self.tx.execute(select(fact_log.c.position).where(where)).scalar()) is None:
            raise NotFound(f"There is no event with the id {event_id!r}.", param="before")
        return int(position)

    def items(self, entries: list[LogEntry]) -> list[Item]:
        """The items that these entries name. A forgotten fact has no revisions left."""
        ids = {entry.fact_id for entry in entries}
        known: dict[tuple[str, str], Item] = {("tombstone", id): each for id, each in self.tombstones(ids).items()}
        known.update((("revision", each.id), each) for each in self.revisions(ids))
        known.update((("alias", each.id), each) for each in self.aliases_around(ids))
        return [known[key] for entry in entries if (key := (entry.kind, entry.item_id)) in known]
