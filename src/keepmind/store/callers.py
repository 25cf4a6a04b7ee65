"""Each caller's row: the counters by which every process keeps its caches true."""

import secrets
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from sqlalchemy import bindparam, case, insert, select, update

from keepmind._util.checks import COMMON_KEY, EVERYONE
from keepmind.store.statement import Statement, define
from keepmind.store.transaction import Transaction


class CallerState(NamedTuple):
    """A counter only grows. When something is taken away its epoch gets a new random value, and caches start again."""

    memory_enabled: int = 1
    index_epoch: int = 0
    passages: int = 0
    encoder: str = ""
    encoded: int = 0
    fact_epoch: int = 0
    fact_position: int = 0
    history_start: int = 0
    """The position in the fact log of the last wipe. The tombstones before it are kept, but not shown as events."""
    recogniser: str = ""
    recognised: int = 0
    """The last passage in which `recogniser` has looked for statements."""
    stale_terms: int = 0
    """The last passage whose terms an older release made."""
    incarnation: int = 0
    """Stays the same until the caller is erased. It is 0 while there is no such caller."""


_callers = define("callers", " ".join(("caller", *CallerState._fields)))
_UNKNOWN = CallerState()
_READ = Statement(select(*_callers.c[CallerState._fields]).where(_callers.c.caller == bindparam("caller")))
_OWNER = _callers.c.caller == bindparam("owner")
_SET_PASSAGES = Statement(update(_callers).where(_OWNER).values(passages=bindparam("last")))
_SET_INDEX_EPOCH = Statement(update(_callers).where(_OWNER).values(index_epoch=bindparam("epoch")))
LAST_PASSAGE = select(_callers.c.passages).where(_OWNER).scalar_subquery()
"""A column for another table's query: the number of the last passage of the caller given as `owner`."""
before_creating: ContextVar[Callable[[Transaction, str], None] | None] = ContextVar("before_creating", default=None)
"""It may raise to keep a caller from being created. So a request that outlives an erasure cannot undo it."""


def new_epoch() -> int:
    return secrets.randbits(62) + 1


def state(tx: Transaction, caller: str) -> CallerState:
    rows = tx.run(_READ, caller=caller)
    return CallerState(*rows[0]) if rows else _UNKNOWN


def ensure(tx: Transaction, caller: str) -> CallerState:
    if (current := state(tx, caller)) is _UNKNOWN:
        if check := before_creating.get():
            check(tx, caller)
        current = CallerState(index_epoch=new_epoch(), fact_epoch=new_epoch(), incarnation=new_epoch())
        tx.execute(insert(_callers).values(caller=caller, **current._asdict()))
    return current


def set_memory_enabled(tx: Transaction, caller: str, enabled: bool) -> None:
    _change(tx, caller, memory_enabled=int(enabled))


def set_last_passage(tx: Transaction, caller: str, number: int) -> None:
    tx.run(_SET_PASSAGES, owner=caller, last=number)


def set_encoded(tx: Transaction, caller: str, encoder: str, through: int) -> None:
    _change(tx, caller, encoder=encoder, encoded=through)


def set_recognised(tx: Transaction, caller: str, recogniser: str, through: int) -> None:
    _change(tx, caller, recogniser=recogniser, recognised=through)


def set_stale_terms(tx: Transaction, caller: str, through: int) -> None:
    _change(tx, caller, stale_terms=through)


def set_fact_position(tx: Transaction, caller: str, position: int) -> None:
    _change(tx, caller, fact_position=position)


def set_history_start(tx: Transaction, caller: str, position: int) -> None:
    _change(tx, caller, history_start=position)


def invalidate_index(tx: Transaction, caller: str) -> None:
    """Make every process read again what this caller's index has lost, and which conversations it leaves out."""
    tx.run(_SET_INDEX_EPOCH, owner=caller, epoch=new_epoch())


def invalidate_facts(tx: Transaction, caller: str) -> None:
    """Make every process load these facts again, and every device read their log from its start."""
    _change(tx, caller, fact_epoch=new_epoch())


def unencoded(tx: Transaction, encoder: str | None) -> dict[str, int]:
    """How many passages of each caller have no vector from this encoder, or from any if it is `None`."""
    rows = _callers.c
    done = case((rows.encoder == encoder, rows.encoded), else_=0) if encoder else rows.encoded
    found = tx.execute(select(rows.caller, rows.passages - done).where(rows.passages > done))
    return {caller: int(size) for caller, size in found}


def with_stale_terms(tx: Transaction) -> dict[str, int]:
    """`CallerState.stale_terms` of each caller for whom it is not 0."""
    found = tx.execute(select(_callers.c.caller, _callers.c.stale_terms).where(_callers.c.stale_terms > 0))
    return {caller: int(through) for caller, through in found}


def _change(tx: Transaction, caller: str, **values: Any) -> None:
    tx.execute(update(_callers).where(_callers.c.caller == caller).values(**values))


def names(tx: Transaction) -> list[str]:
    return list(
        tx.execute(
            select(_callers.c.caller).where(_callers.c.caller.not_in([EVERYONE, COMMON_KEY])).order_by("caller")
        ).scalars()
    )
