"""Reading one scope's facts from the store."""

import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    BindParameter,
    ColumnElement,
    Subquery,
    bindparam,
    exists,
    func,
    literal,
    or_,
    select,
    union,
)

from keepmind._util.clock import now_micros
from keepmind.errors import NotFound
from keepmind.facts.items import Alias, FactRecord, Item, Revision, Tombstone, groups_of, same_text, sameness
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
_BURIED = (
    select(fact_log.c.fact_id, func.max(fact_log.c.position))
    .where(fact_log.c.caller == _SCOPE)
    .where(fact_log.c.fact_id.in_(select(tombstones.c.fact_id).where(tombstones.c.caller == _SCOPE)))
    .group_by(fact_log.c.fact_id)
)
_ACTIVE = select(facts.c.id).where(facts.c.caller == _SCOPE)
_ALL = Statement(_ACTIVE)
_IN_BUCKET = Statement(_ACTIVE.where(facts.c.text_bucket == bindparam("bucket")))
_CROWDED = select(facts.c.text_bucket).where(facts.c.caller == _SCOPE).group_by(facts.c.text_bucket)
_SHARING = Statement(_ACTIVE.where(facts.c.text_bucket.in_(_CROWDED.having(func.count() > 1).correlate(None))))
_UNEXPIRED = or_(facts.c.expires_at.is_(None), facts.c.expires_at > bindparam("now"))
_LIVING = select(func.count()).select_from(facts).where(facts.c.caller == _SCOPE, _UNEXPIRED)
_COUNT = Statement(_LIVING)
_COUNT_IN = Statement(_LIVING.where(facts.c.project_key == bindparam("project")))
_EXPIRED = select(facts.c.caller, facts.c.id).where(facts.c.expires_at <= bindparam("now"))


def bucket_of(text: str) -> int:
    """Narrows the search for an equal text. Sixteen bits are too few to confirm a guess at a text."""
    return zlib.crc32(same_text(text).encode()) & 0xFFFF


def key_of(project: str | None) -> int:
    """Stands for a project in the table of facts, whose rows must hold no text. It is 0 for the general facts."""
    return 0 if project is None else int.from_bytes(hashlib.blake2b(project.encode(), digest_size=7).digest()) + 1


def kind_of(tombstone: Tombstone) -> str:
    """Its kind in the log."""
    return "expiry" if tombstone.expired else "tombstone"


def expired_ids(tx: Transaction) -> dict[Scope, list[str]]:
    """The facts of every scope that have expired and are still stored."""
    found: defaultdict[Scope, list[str]] = defaultdict(list)
    for key, id in tx.execute(_EXPIRED, now=now_micros()):
        found[Scope.from_key(key)].append(id)
    return found


def is_gone(
    scope: ColumnElement[str] | str, kind: ColumnElement[Any], fact_id: ColumnElement[Any]
) -> ColumnElement[bool]:
    """A test for another table's query: whether an entry of the log has lost its item. `scope` is a scope's key."""
    buried = exists().where(tombstones.c.caller == scope, tombstones.c.fact_id == fact_id)
    return ((kind == "revision") & buried) | ((kind == "expiry") & buried.where(tombstones.c.expired == 0))


def living_log(scope: Scope, after: int) -> Subquery:
    """A source for another table's query: the log after a position, without forgotten facts' revisions."""
    log = fact_log.c
    living = ~is_gone(scope.key, log.kind, log.fact_id)
    return select(fact_log).where(log.caller == scope.key, log.position > literal(after, BigInteger), living).subquery()


class FactReader:
    """One scope's facts, as one transaction sees them.

    An expired fact stays stored until a sweep. Only `stored`, `records` and the log's items still have it.
    """

    def __init__(self, tx: Transaction, scope: Scope) -> None:
        self.tx = tx
        self.scope = scope

    def count(self) -> int:
        return int(self.tx.run(_COUNT, scope=self.scope.key, now=now_micros())[0][0])

    def count_in(self, project: str | None) -> int:
        """The facts of this project alone, or the general ones."""
        return int(self.tx.run(_COUNT_IN, scope=self.scope.key, now=now_micros(), project=key_of(project))[0][0])

    def all(self) -> list[FactRecord]:
        """The living facts, oldest first."""
        return _unexpired(self.stored())

    def stored(self, *, through: int = END) -> list[FactRecord]:
        """The facts that are not erased, oldest first; with `through`, as they stood at that position of the log."""
        found = self.records((row[0] for row in self.tx.run(_ALL, scope=self.scope.key)), through=through)
        return sorted(found, key=lambda record: (record.fact.created_at, record.id))

    def get(self, id: str) -> FactRecord:
        if found := _unexpired(self.records([id])):
            return found[0]
        raise missing(id)

    def with_text(self, text: str, project: str | None = None) -> list[FactRecord]:
        """Those of this project alone, or of the general facts."""
        near = self.tx.run(_IN_BUCKET, scope=self.scope.key, bucket=bucket_of(text))
        found = _unexpired(self.records(row[0] for row in near))
        return [each for each in found if sameness(each.fact) == (project, same_text(text))]

    def sharing_a_bucket(self) -> list[FactRecord]:
        """The only facts that can have the text of another."""
        return _unexpired(self.records(row[0] for row in self.tx.run(_SHARING, scope=self.scope.key)))

    def records(self, ids: Iterable[str], *, through: int = END) -> list[FactRecord]:
        """The stored facts that have any of these ids."""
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
        return [
            FactRecord(group, tuple(each), tuple(joins[group]), self.scope.is_common) for group, each in found.items()
        ]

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
        rows = self.tx.run(_TOMBSTONES, scope=self.scope.key, ids=list(ids))
        return {
            id: Tombstone(id, why, actor, author, at, bool(expired)) for id, why, actor, author, at, expired in rows
        }

    def narrow_ids(self) -> set[str]:
        """The ids of the stored facts that have a project or an expiry."""
        narrow = _ACTIVE.where((facts.c.project_key != 0) | facts.c.expires_at.is_not(None))
        ids = set(self.tx.execute(narrow, scope=self.scope.key).scalars())
        return ids.union(*((link.fact_id, link.other_fact_id) for link in self.aliases_around(ids)))

    def fact_ids_of(self, revision_ids: Iterable[str]) -> dict[str, str]:
        """Each known revision's fact, erased or not. It reads the whole log."""
        log = fact_log.c
        found = select(log.item_id, log.fact_id).where(log.caller == _SCOPE, among(log.item_id, "ids"))
        return {
            row.item_id: row.fact_id for row in self.tx.execute(found, scope=self.scope.key, ids=list(revision_ids))
        }

    def unswept(self) -> set[str]:
        """The ids of the facts that have expired and are still stored."""
        rows = self.tx.execute(_EXPIRED.where(facts.c.caller == self.scope.key), now=now_micros())
        return {id for record in self.records(row.id for row in rows) for id in record.ids}

    def swept(self) -> list[str]:
        """The ids of the facts that were erased because they expired."""
        expired = select(tombstones.c.fact_id).where(tombstones.c.caller == self.scope.key, tombstones.c.expired == 1)
        return list(self.tx.execute(expired).scalars())

    def log(self, *, after: int = 0, before: int = END, limit: int = END, newest: bool = False) -> list[LogEntry]:
        """The oldest, or the newest, `limit` entries between two positions. Either way they come oldest first."""
        statement = _LOG_NEWEST if newest else _LOG_OLDEST
        rows = self.tx.run(statement, scope=self.scope.key, after=after, before=before, limit=limit)
        return [LogEntry(*row) for row in sorted(rows)]

    def forgotten(self) -> dict[str, int]:
        """The ids of the forgotten and the swept facts, each with its last position in the log."""
        return dict(self.tx.execute(_BURIED, scope=self.scope.key).all())

    def position_of(self, event_id: str) -> int:
        where = (fact_log.c.caller == self.scope.key) & (fact_log.c.item_id == event_id)
        if (position := self.tx.execute(select(fact_log.c.position).where(where)).scalar()) is None:
            raise NotFound(f"There is no event with the id {event_id!r}.", param="before")
        return int(position)

    def items(self, entries: list[LogEntry]) -> list[Item]:
        """The items that these entries name. A forgotten fact has no revisions left."""
        ids = {entry.fact_id for entry in entries}
        known: dict[tuple[str, str], Item] = {(kind_of(each), each.id): each for each in self.tombstones(ids).values()}
        known.update((("revision", each.id), each) for each in self.revisions(ids))
        known.update((("alias", each.id), each) for each in self.aliases_around(ids))
        return [known[key] for entry in entries if (key := (entry.kind, entry.item_id)) in known]


def missing(id: str) -> NotFound:
    return NotFound(f"There is no fact with the id {id!r}.", param="id")


def _unexpired(records: list[FactRecord]) -> list[FactRecord]:
    now = now_micros()
    return [record for record in records if not record.has_expired(now)]
