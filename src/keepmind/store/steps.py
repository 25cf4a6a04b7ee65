"""Changes that are too long for one transaction, such as erasing 100,000 messages.

The first transaction decides the change, and leaves a row here for the rest. Short steps then do that rest, with other
writers between them. Until the row is gone, a read or a write that could see the half-done state finishes the steps
first, in whatever process it runs. So the change is whole from its first commit, even if its process is killed.
"""

import contextlib
import enum
import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, literal_column, or_, select

from keepmind.store import callers
from keepmind.store.queues import QueuesByName
from keepmind.store.statement import Insert, Statement, define
from keepmind.store.transaction import Transaction

NO_CONVERSATION = ""
"""As `within`: the transaction touches no transcript, or skips those that `on_conversations` names."""
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.002, 0.05
# So much is done in the first transaction, which spares a small change the row and the further commits.
_UNITS_AT_ONCE = 3


class Kind(enum.IntEnum):
    """A caller's work is done in this order. The numbers are stored."""

    ERASING_CALLER = 0
    ERASING_CONVERSATION = 1
    MOVING_MESSAGES = 2
    WITHHOLDING = 3
    COVERING = 4
    COVERING_ALL = 5
    """It stands under a scope of facts, and holds up nobody: each reader has a `COVERING` of their own."""


class Work(NamedTuple):
    """What is left of one change. `id` is the conversation's for the two kinds that concern one. It holds no text."""

    caller: str
    kind: Kind
    id: str
    details: Mapping[str, Any]


Unit = Callable[[Transaction, Work], bool]
"""Does a millisecond or two of the work, and returns whether that was the last of it."""
Worker = Callable[["Stepper", Work], None]
"""Does all of the work, and removes its row. Another process may be at the same work."""

_WORKERS: dict[Kind, Worker] = {}
_OF_CONVERSATION = (Kind.ERASING_CONVERSATION, Kind.MOVING_MESSAGES)
_steps = define("steps", "caller kind id details")
_OWN = _steps.c.caller == bindparam("owner")
_THIS = _OWN & (_steps.c.kind == bindparam("kind")) & (_steps.c.id == bindparam("id"))
_IS_OF_CONVERSATION = _steps.c.kind.in_([literal_column(str(int(kind))) for kind in _OF_CONVERSATION])
_IN_ORDER = select(*_steps.c).where(_OWN, _steps.c.kind < int(Kind.COVERING_ALL)).order_by(*_steps.c["kind", "id"])
_FIRST = Statement(_IN_ORDER.limit(1))
_FIRST_WITHIN = Statement(_IN_ORDER.where(or_(~_IS_OF_CONVERSATION, _steps.c.id == bindparam("within"))).limit(1))
_FIND = Statement(select(*_steps.c).where(_THIS))
_REMOVE = Statement(delete(_steps).where(_THIS))
_CONVERSATIONS = Statement(select(*_steps.c).where(_OWN, _IS_OF_CONVERSATION))
_ANY = Statement(select(*_steps.c).order_by(_steps.c.kind.desc()).limit(1))
_SHARING = Statement(
    select(*_steps.c)
    .where(_steps.c.kind == bindparam("kind"), _steps.c.id == bindparam("id"))
    .order_by(_steps.c.caller)
    .limit(bindparam("limit"))
)
_INSERT = Insert(_steps)


def deadline(tx: Transaction) -> float:
    """Until when, by `time.monotonic`, a step of long work may take on more. Its commit comes on top.

    On PostgreSQL no other caller waits for it. On SQLite all do, so it is short unless the queue is long anyway.
    """
    seconds = min(max(_SHORTEST_SECONDS, tx.waited / 4), _LONGEST_SECONDS) if tx.is_sqlite else _LONGEST_SECONDS
    return time.monotonic() + seconds


def register(kind: Kind, worker: Worker) -> None:
    _WORKERS[kind] = worker


def in_units(unit: Unit) -> Worker:
    """The worker that puts as many units in each step as its time allows."""

    def worker(stepper: Stepper, work: Work) -> None:
        while True:
            with stepper.step(work.caller) as tx:
                # By now the row may be that of a later change to the same conversation.
                if (current := find(tx, work)) is None:
                    return
                while not (is_done := unit(tx, current)) and stepper.has_time():
                    pass
                if is_done:
                    remove(tx, current)
                    if current.kind in _OF_CONVERSATION:
                        # Every index may now show a conversation with this id again.
                        callers.invalidate_index(tx, current.caller)
                    return

    return worker


def begin(tx: Transaction, work: Work, unit: Unit) -> bool:
    """Do the work now if it is small, or else leave the rest for after the commit. Returns whether it is done."""
    if any(unit(tx, work) for _ in range(_UNITS_AT_ONCE)):
        return True
    leave(tx, [work])
    return False


def leave(tx: Transaction, works: Sequence[Work]) -> None:
    """Record the work. `Database.write` does it after the commit, before it returns."""
    rows = [{**work._asdict(), "kind": int(work.kind), "details": json.dumps(work.details)} for work in works]
    tx.run_many(_INSERT, rows)
    tx.left += works


def find(tx: Transaction, work: Work) -> Work | None:
    return _decode(tx.run(_FIND, owner=work.caller, kind=int(work.kind), id=work.id))


def remove(tx: Transaction, work: Work) -> None:
    tx.run(_REMOVE, owner=work.caller, kind=int(work.kind), id=work.id)


def in_the_way(tx: Transaction, caller: str, within: str | None = None) -> Work | None:
    """The first of the caller's unfinished work. With `within`, work on other conversations does not count."""
    return _decode(
        tx.run(_FIRST, owner=caller) if within is None else tx.run(_FIRST_WITHIN, owner=caller, within=within)
    )


def any_unfinished(tx: Transaction) -> Work | None:
    return _decode(tx.run(_ANY))


def on_conversations(tx: Transaction, caller: str) -> list[Work]:
    """The work that has left a conversation half erased, cleared or restored."""
    return [work for row in tx.run(_CONVERSATIONS, owner=caller) if (work := _decode([row]))]


def sharing_id(tx: Transaction, kind: Kind, id: str, limit: int) -> list[Work]:
    """Several callers' parts of one change."""
    return [work for row in tx.run(_SHARING, kind=int(kind), id=id, limit=limit) if (work := _decode([row]))]


def _decode(rows: Sequence[Sequence[Any]]) -> Work | None:
    return Work(rows[0][0], Kind(rows[0][1]), rows[0][2], json.loads(rows[0][3])) if rows else None


class Stopped(Exception):
    """The store is closing. The next one to open it goes on with the steps."""


class Stepper:
    """Takes the steps for one thread.

    Attributes:
        read: Opens a read transaction that waits for no work.
        erased: Whether a step erased something. Scrubbing after each would take far longer than the steps.
    """

    def __init__(
        self,
        read: Callable[[], AbstractContextManager[Transaction]],
        write: Callable[[str], AbstractContextManager[Transaction]],
        turns: QueuesByName,
        stopping: threading.Event | None = None,
    ) -> None:
        self.read, self._write, self._turns, self._stopping = read, write, turns, stopping
        self.erased = False
        self._deadline = 0.0

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[Transaction]:
        """One short write transaction. Stop adding to it once `has_time` is false."""
        if self._stopping and self._stopping.is_set():
            raise Stopped
        with self._write(name) as tx:
            self._deadline = deadline(tx)
            yield tx
            self.erased, tx.erased = self.erased or tx.erased, False
            left, tx.left = tx.left, []
        # Given back only now, so that it is for the worker to finish, and not for `Database.write`.
        tx.left = left

    def has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def finish_for(self, caller: str, within: str | None = None) -> None:
        """Finish what is in the way. Of one process's threads only one takes a caller's steps, and the rest wait."""
        with self._turns.turn(caller):
            while True:
                with self.read() as tx:
                    work = in_the_way(tx, caller, within)
                    if work and work.kind not in _OF_CONVERSATION:
                        # Forgetting needs every message to be in its place.
                        work = in_the_way(tx, caller)
                if work is None:
                    return
                _WORKERS[work.kind](self, work)

    def finish(self, works: Sequence[Work]) -> None:
        """Finish what one transaction left."""
        for work in (wide := [work for work in works if work.kind is Kind.COVERING_ALL]):
            _WORKERS[work.kind](self, work)
        covered = {work.id for work in wide}
        places = ((w.caller, w.id if w.kind in _OF_CONVERSATION else None) for w in works if w.id not in covered)
        for caller, within in dict.fromkeys(places):
            self.finish_for(caller, within)

    def finish_all(self) -> None:
        while True:
            with self.read() as tx:
                work = any_unfinished(tx)
            if work is None:
                return
            self.finish([work])
