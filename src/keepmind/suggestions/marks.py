"""Marks on spans of messages, and on suggestions that are gone. A mark holds an id and offsets, and never any text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, delete, select, tuple_

from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, among, define

Span = tuple[int, int]
Kind = Literal["barred", "decided", "read"]
"""`barred` by forgetting or the memory switch, `decided` by a person or by learning, or `read` by a model."""
WHOLE: Span = (0, 2**31)


class Mark(NamedTuple):
    item_id: str
    kind: Kind
    span_start: int = WHOLE[0]
    span_end: int = WHOLE[1]


_marks = define("suggestion_marks", "caller item_id kind span_start span_end")
_COLUMNS = _marks.c[Mark._fields]
_OWN = _marks.c.caller == bindparam("owner")
_CHOSEN = _OWN & among(_marks.c.item_id, "ids")
_DROP = delete(_marks).where(_CHOSEN)
_INSERT = Insert(_marks)


class Marks:
    """The marks on some messages."""

    def __init__(self, tx: Transaction, caller: str, ids: Iterable[str]) -> None:
        self._by_item: Mapping[str, list[Mark]] = defaultdict(list)
        for mark in _on(tx, caller, ids):
            self._by_item[mark.item_id].append(mark)

    def spans(self, id: str, *kinds: Kind) -> list[Span]:
        return [(mark.span_start, mark.span_end) for mark in self._by_item.get(id, ()) if mark.kind in kinds]

    def touch(self, id: str, span: Span, *kinds: Kind) -> bool:
        return overlaps(span, self.spans(id, *kinds))


def overlaps(span: Span, others: Iterable[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def add(tx: Transaction, caller: str, marks: Iterable[Mark]) -> None:
    """Store those that are new."""
    if fresh := set(marks):
        fresh.difference_update(_on(tx, caller, {mark.item_id for mark in fresh}))
        tx.run_many(_INSERT, [{"caller": caller, **mark._asdict()} for mark in sorted(fresh)])


def drop(tx: Transaction, caller: str, ids: Sequence[str]) -> None:
    tx.execute(_DROP, owner=caller, ids=ids)


def page(tx: Transaction, caller: str, after: Mark | None, limit: int) -> list[Mark]:
    query = select(*_COLUMNS).where(_OWN, *([tuple_(*_COLUMNS) > tuple(after)] if after else []))
    return list(map(Mark._make, tx.execute(query.order_by(*_COLUMNS).limit(limit), owner=caller)))


def _on(tx: Transaction, caller: str, ids: Iterable[str]) -> list[Mark]:
    return list(map(Mark._make, tx.execute(select(*_COLUMNS).where(_CHOSEN), owner=caller, ids=list(ids))))
