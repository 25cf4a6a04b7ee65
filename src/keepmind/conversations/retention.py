"""Finding the conversations that retention may erase. `written_at` is by the clock, whatever their messages say."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, case, select, tuple_, update

from keepmind._util.clock import time_of_id
from keepmind.conversations import catalog, leases
from keepmind.conversations.keeping import Keeping
from keepmind.conversations.reading import LIVE
from keepmind.conversations.tables import conversations, messages
from keepmind.store.database import Transaction

_ROWS = conversations.c
_NEWEST_MESSAGE = (
    select(messages.c.id)
    .where(messages.c.caller == _ROWS.caller, messages.c.conversation_id == _ROWS.id, messages.c.archive_id == LIVE)
    .order_by(messages.c.position.desc())
    .limit(1)
    .scalar_subquery()
)
_MAY_GO = _ROWS.keep.in_([int(Keeping.DEFAULT), int(Keeping.RELEASED)])
_IS_UNCONFIRMED = _ROWS.keep == int(Keeping.UNCONFIRMED)
_CONFIRM = (
    update(conversations)
    .where(catalog.THIS_ONE, _IS_UNCONFIRMED)
    .values(
        keep=int(Keeping.DEFAULT),
        written_at=case((_ROWS.written_at == bindparam("stored"), bindparam("known")), else_=_ROWS.written_at),
    )
)


class Candidate(NamedTuple):
    caller: str
    id: str
    name: str | None
    message_count: int
    stored_at: int
    """The stored time of its last write. For an unconfirmed one, that may come from its messages' timestamps."""
    written_at: int


def due(tx: Transaction, cutoff: int, after: Candidate | None, limit: int) -> list[Candidate]:
    """A page of every caller's conversations that may go, and were last written to before `cutoff`."""
    rows = _page(tx, _MAY_GO & (_ROWS.written_at < cutoff), _ROWS.written_at, after, limit)
    return list(map(Candidate._make, rows))


def unconfirmed(tx: Transaction, now: int, after: Candidate | None, limit: int) -> list[Candidate]:
    """A page of those that wait for the owner, however old they are.

    An import used to date a conversation by its messages. The id of the newest tells when it was really stored.
    """
    return [
        Candidate(caller, id, name, count, stored, max(_if_past(stored, now), _if_past(time_of_id(newest or ""), now)))
        for caller, id, name, count, stored, newest in _page(tx, _IS_UNCONFIRMED, _NEWEST_MESSAGE, after, limit)
    ]


def confirm(tx: Transaction, found: Iterable[Candidate]) -> None:
    """From now on these are like any other conversation."""
    rows = [{"owner": e.caller, "conversation": e.id, "stored": e.stored_at, "known": e.written_at} for e in found]
    tx.execute(_CONFIRM, rows)


def is_still_due(tx: Transaction, caller: str, id: str, cutoff: int) -> bool:
    this = select(_ROWS.id).where(catalog.THIS_ONE, _MAY_GO, _ROWS.written_at < cutoff)
    return bool(tx.execute(this, owner=caller, conversation=id).first()) and not leases.running_turn(tx, caller, id)


def _if_past(moment: int | None, now: int) -> int:
    return moment if moment is not None and moment <= now else 0


def _page(
    tx: Transaction, which: ColumnElement[bool], last: ColumnElement[Any], after: Candidate | None, limit: int
) -> list[tuple[Any, ...]]:
    key = _ROWS["caller", "id"]
    found = select(*_ROWS["caller", "id", "name", "message_count", "written_at"], last.label("last")).where(which)
    found = found.where(tuple_(*key) > (after.caller, after.id)) if after else found
    return list(map(tuple, tx.execute(found.order_by(*key).limit(limit))))
