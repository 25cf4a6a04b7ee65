"""The indexes that a process keeps in memory."""

import contextlib
import logging
import threading
import time
from collections import OrderedDict
from functools import partial

from keepmind.jobs.runner import Job, JobRunner
from keepmind.recall.indexing.index import Index
from keepmind.recall.values import ReadLeftOut
from keepmind.store import callers
from keepmind.store.database import Database

logger = logging.getLogger("keepmind")

# An index with removed rows is replaced after this many seconds, or after the pause if this share of it is removed.
LINGER_SECONDS, PAUSE_SECONDS, _MUCH = 600.0, 2.0, 0.25
_GRACE_SECONDS = 20


class IndexCache:
    """Keeps the most recently used indexes, in up to `most_bytes` of memory.

    A removed passage keeps its row, with its terms and its vector. To be rid of those, a background job loads the index
    afresh beside the old one, which goes on answering meanwhile.
    """

    def __init__(self, db: Database, jobs: JobRunner, read_left_out: ReadLeftOut, most_bytes: int) -> None:
        self._db = db
        self._jobs = jobs
        self._new_index = partial(Index, read_left_out=read_left_out)
        self._most_bytes = most_bytes
        self._indexes: OrderedDict[str, tuple[Index, int]] = OrderedDict()
        self._held_bytes = 0
        self._due: dict[str, float] = {}
        self._job: Job | None = None
        self._lock = threading.Lock()

    def get(self, caller: str) -> Index:
        """Return the caller's index, which may be empty or out of date."""
        with self._lock:
            if caller not in self._indexes:
                self._indexes[caller] = (self._new_index(caller), 0)
            self._indexes.move_to_end(caller)
            return self._indexes[caller][0]

    def drop(self, caller: str) -> None:
        with self._lock:
            self._drop(caller)

    def note_use(self, index: Index) -> None:
        """Record the index's new size, and plan its replacement if it has removed rows. Hold its lock."""
        with self._lock:
            if self._holds(index):
                self._keep(index)
                self._plan_for(index)

    def _holds(self, index: Index) -> bool:
        return self._indexes.get(index.caller, (None, 0))[0] is index

    def _keep(self, index: Index) -> None:
        size = index.nbytes
        self._held_bytes += size - self._indexes[index.caller][1]
        self._indexes[index.caller] = (index, size)
        while self._held_bytes > self._most_bytes and len(self._indexes) > 1:
            self._drop(next(iter(self._indexes)))

    def _drop(self, caller: str) -> None:
        self._held_bytes -= self._indexes.pop(caller, (None, 0))[1]
        self._due.pop(caller, None)

    def _plan_for(self, index: Index) -> None:
        if (removed := len(index) - index.count) and self._holds(index):
            at = time.monotonic() + (PAUSE_SECONDS if removed >= _MUCH * len(index) else LINGER_SECONDS)
            self._due[index.caller] = min(at, self._due.get(index.caller, at))
            # Python may be exiting, or out of threads. Then the next search tries again.
            with contextlib.suppress(RuntimeError):
                self._job = self._job or self._jobs.start("indexes", self._work, grace=_GRACE_SECONDS, at_exit=True)

    def _work(self, job: Job) -> None:
        while not job.stopping.wait(PAUSE_SECONDS / 2):
            with self._lock:
                if not self._due:
                    self._job = None
                    return
                due = [caller for caller, at in self._due.items() if at <= time.monotonic()]
            for caller in due:
                try:
                    self._replace(caller, job)
                except Exception as error:
                    logger.debug("An index is dropped, because it could not be loaded again. %s", error)
                    self.drop(caller)

    def _replace(self, caller: str, job: Job) -> None:
        with self._lock:
            old = self._indexes.get(caller, (None, 0))[0]
        if old is None:
            return
        new, vectors, statements = self._new_index(caller), old.vectors, old.statements
        more = True
        # In many short transactions, because an erasure from SQLite's files waits for every reader.
        while more:
            if job.stopping.is_set():
                return
            with self._db.read() as tx:
                state = callers.state(tx, caller)
                if not (more := new.advance(tx, state, vectors.identity if vectors else None)) and statements:
                    new.statements = statements.afresh(tx, new, state)
        with self._lock:
            if self._holds(old):
                self._due.pop(caller, None)
                self._keep(new)
                self._plan_for(new)
