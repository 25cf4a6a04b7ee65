"""The messages that wait to be read in the background. A row holds ids, and is written with the end of its turn."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, case, delete, func, select, update

from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, among, define

_queue = define("learning_queue", "caller message_id conversation_id model_key model_name channel due_at failures")
_INSERT = Insert(_queue)
# Each failure makes the wait this many times longer. After the last, only `Agent.learn` reads the message.
_BACK_OFF, _MOST_FAILURES = 4, 7


class Source(NamedTuple):
    """Messages that are read together. `model_key` is the name under `models`, and `channel` is empty for none."""

    caller: str
    conversation_id: str
    model_key: str
    model_name: str
    channel: str


class Waiting(NamedTuple):
    """`untried` counts the messages for which no call has failed."""

    source: Source
    due_in: float
    untried: int


def add(tx: Transaction, source: Source, message_ids: Sequence[str], delay: float) -> None:
    remove(tx, source.caller, message_ids)
    row = {**source._asdict(), "due_at": tx.now() + int(delay * 1e6), "failures": 0}
    tx.run_many(_INSERT, [{**row, "message_id": id} for id in message_ids])


def waiting(tx: Transaction) -> list[Waiting]:
    """Every caller's, the most overdue first."""
    keys, due_at, now = _queue.c[Source._fields], func.min(_queue.c.due_at), tx.now()
    untried = func.count(case((_queue.c.failures == 0, 1)))
    rows = tx.execute(select(*keys, due_at, untried).group_by(*keys).order_by(due_at))
    return [Waiting(Source(*key), (at - now) / 1e6, count) for *key, at, count in rows]


def message_ids(tx: Transaction, source: Source) -> list[str]:
    """Oldest first."""
    return list(tx.execute(select(_queue.c.message_id).where(_of(source)).order_by(_queue.c.message_id)).scalars())


def remove(tx: Transaction, caller: str, ids: Iterable[str]) -> None:
    tx.execute(delete(_queue).where(_queue.c.caller == caller, among(_queue.c.message_id, "ids")), ids=list(ids))


def put_off(tx: Transaction, source: Source, delay: float) -> int:
    """After a failed call. Returns how many messages are given up."""
    rows, now = _queue.c, tx.now()
    # A message that was only taken along with newer ones keeps its place and its tries.
    tried = _of(source) & ((rows.due_at <= now) | (rows.failures == 0))
    given_up: int = tx.execute(delete(_queue).where(tried, rows.failures >= _MOST_FAILURES)).rowcount
    for failures in sorted(tx.execute(select(rows.failures).where(tried).distinct()).scalars(), reverse=True):
        due_at = now + int(max(delay, 1) * _BACK_OFF**failures * 1e6)
        tx.execute(update(_queue).where(tried, rows.failures == failures).values(due_at=due_at, failures=failures + 1))
    return given_up


def _of(source: Source) -> ColumnElement[bool]:
    return and_(*(_queue.c[name] == value for name, value in source._asdict().items()))
