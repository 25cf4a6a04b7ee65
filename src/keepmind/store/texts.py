"""The one table that holds what people wrote: messages, fact revisions and summaries.

When SQLite rebalances a b-tree it can leave stale copies of rows in a page's free space, which
`secure_delete` never clears. Rows here are only appended and blanked, never deleted or grown, so no
row ever moves and erasing one erases its only copy.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Executable, bindparam, delete, null, select, update

from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, Statement, among, define

_texts = define("texts", "caller id body")
_OF_CALLER = _texts.c.caller == bindparam("owner")
_CHOSEN = _OF_CALLER & among(_texts.c.id, "ids")
_INSERT = Insert(_texts)
_READ = Statement(select(_texts.c.id, _texts.c.body).where(_CHOSEN))
_EXISTING = select(_texts.c.id).where(_CHOSEN)


def _erasers(which: ColumnElement[bool]) -> dict[bool, Executable]:
    blank = update(_texts).where(which).values(caller=null(), id=null(), body=null())
    return {True: blank, False: delete(_texts).where(which)}


_ERASE_CHOSEN = _erasers(_CHOSEN)
_others = _texts.alias()
_SOME = select(_others.c.id).where(_others.c.caller == bindparam("owner")).order_by(_others.c.id)
_ERASE_SOME = _erasers(_OF_CALLER & _texts.c.id.in_(_SOME.limit(bindparam("most"))))


def put(tx: Transaction, caller: str, bodies: Mapping[str, str]) -> None:
    tx.run_many(_INSERT, [{"caller": caller, "id": id, "body": body} for id, body in bodies.items()])


def read(tx: Transaction, caller: str, ids: Iterable[str]) -> dict[str, str]:
    return dict(tx.run(_READ, owner=caller, ids=list(ids)))


def erase(tx: Transaction, caller: str, ids: Iterable[str]) -> None:
    if chosen := list(ids):
        tx.execute(_ERASE_CHOSEN[tx.is_sqlite], owner=caller, ids=chosen)
        tx.erased = True


def erase_some(tx: Transaction, caller: str, most: int) -> bool:
    """Erase so many of the caller's texts, and return whether none is left."""
    tx.erased = True
    return tx.execute(_ERASE_SOME[tx.is_sqlite], owner=caller, most=most).rowcount < most


def existing(tx: Transaction, caller: str, ids: Iterable[str]) -> set[str]:
    """Those of the ids that are in use."""
    return {row[0] for row in tx.execute(_EXISTING, owner=caller, ids=list(ids))}


def containing(tx: Transaction, caller: str, needle: str) -> set[str]:
    """The ids of the bodies that hold the text, in any letter case. It reads all of the caller's."""
    holds = _texts.c.body.icontains(needle, autoescape=True)
    return set(tx.execute(select(_texts.c.id).where(_texts.c.caller == caller, holds)).scalars())


def body_of(caller: ColumnElement[Any], id: ColumnElement[Any]) -> ColumnElement[Any]:
    """A column for another table's query: the body that belongs to each of its rows."""
    return select(_texts.c.body).where(_texts.c.caller == caller, _texts.c.id == id).scalar_subquery()
