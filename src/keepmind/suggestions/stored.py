"""The suggestions that have a text of their own: a model's proposals, and facts that an import had no room for.

A statement's suggestion is not stored. It is read from its message each time.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import bindparam, delete, select

from keepmind._util.checks import dump_json
from keepmind._util.clock import new_id
from keepmind.store import texts
from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, among, define
from keepmind.suggestions import marks
from keepmind.suggestions.marks import Mark, Marks, Span


@dataclass(frozen=True)
class StoredSuggestion:
    """Its texts must have been checked as a fact's are. `fact_id` names the fact that it would update."""

    text: str
    topic: str | None = None
    project: str | None = None
    reason: str | None = None
    fact_id: str | None = None
    message_id: str | None = None
    span: Span = (0, 0)
    id: str = field(default_factory=lambda: new_id("sug"))


_IN_BODY = ("text", "topic", "project", "reason", "fact_id")
_rows = define("suggestions", "caller id message_id span_start span_end")
_OWN = _rows.c.caller == bindparam("owner")
_ALL = select(*_rows.c["id", "message_id", "span_start", "span_end"], texts.body_of(_rows.c.caller, _rows.c.id))
_IN_ORDER = _ALL.where(_OWN).order_by(_rows.c.id)
_OF_MESSAGES = select(_rows.c.id).where(_OWN, among(_rows.c.message_id, "ids"))
_INSERT = Insert(_rows)


def listing(tx: Transaction, caller: str) -> list[StoredSuggestion]:
    """Oldest first."""
    return [
        StoredSuggestion(**json.loads(body), id=id, message_id=message_id or None, span=(start, end))
        for id, message_id, start, end, body in tx.execute(_IN_ORDER, owner=caller)
    ]


def add(tx: Transaction, caller: str, new: Sequence[StoredSuggestion]) -> None:
    """Store them as they are. `learning.holding.hold` also leaves out what waits already."""
    rows = [(caller, each.id, each.message_id or "", *each.span) for each in new]
    tx.run_many(_INSERT, [dict(zip(_rows.c.keys(), row, strict=True)) for row in rows])
    texts.put(tx, caller, {each.id: dump_json({key: getattr(each, key) for key in _IN_BODY}) for each in new})


def erase(tx: Transaction, caller: str, ids: Iterable[str], kind: marks.Kind) -> None:
    """Each leaves a mark, so that restoring an older export does not bring it back."""
    gone = list(ids)
    _delete(tx, caller, gone)
    marks.add(tx, caller, (Mark(id, kind) for id in gone))


def erase_all(tx: Transaction, caller: str) -> None:
    erase(tx, caller, tx.execute(select(_rows.c.id).where(_OWN), owner=caller).scalars(), "barred")


def delete_marked(tx: Transaction, caller: str, ids: Iterable[str]) -> None:
    """Of the suggestions with these ids, or from these messages, erase those that a mark rules out."""
    concerned = _OWN & (among(_rows.c.id, "ids") | among(_rows.c.message_id, "ids"))
    rows = tx.execute(select(*_rows.c).where(concerned), owner=caller, ids=list(ids)).all()
    marked = Marks(tx, caller, (id for row in rows for id in (row.id, row.message_id)))
    _delete(tx, caller, [row.id for row in rows if marked.spans(row.id, "barred", "decided")])
    erase(tx, caller, [row.id for row in rows if marked.touch(row.message_id, row[-2:], "barred")], "barred")


def drop_for_messages(tx: Transaction, caller: str, message_ids: Sequence[str]) -> None:
    """Erase the suggestions and the marks of messages that are being erased."""
    _delete(tx, caller, list(tx.execute(_OF_MESSAGES, owner=caller, ids=message_ids).scalars()))
    marks.drop(tx, caller, message_ids)


def _delete(tx: Transaction, caller: str, ids: list[str]) -> None:
    if ids:
        tx.execute(delete(_rows).where(_OWN, among(_rows.c.id, "ids")), owner=caller, ids=ids)
        texts.erase(tx, caller, ids)
