"""Encoding passages after they are stored, and recognising their statements.

Each caller's row records the last passage that is encoded, and the last that is recognised. The passages above them are
the backlog, so it survives a restart without a queue.
"""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

from keepmind.jobs.runner import Job, JobRunner
from keepmind.recall.batches import Batches
from keepmind.store import callers

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder

logger = logging.getLogger("keepmind")
Progress = Callable[[int, int], None]

# Writes come in bursts, and a reply often follows. Encoding waits for a pause, but not for ever.
_PAUSE_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 5.0

# How many seconds closing waits for the job: few while it loads, as a download may hang, and more for a batch.
_LOAD_GRACE, _BATCH_GRACE = 3, 20
# How many batches a person who asks for suggestions waits for. Patterns alone are far quicker than the encoder.
_FEW_BATCHES, _PATTERNS_SPEED = 3, 14
_deferred: ContextVar[set[str] | None] = ContextVar("deferred", default=None)


class Backlog:
    """Encodes what has been stored, in a background job that ends when nothing waits."""

    def __init__(self, batches: Batches, jobs: JobRunner) -> None:
        self.batches = batches
        self._db = batches.db
        self._encoders = batches.encoders
        self._jobs = jobs
        self._waiting: dict[str, None] = {}
        self._woken_at = 0.0
        self._state = threading.Lock()
        self._encoding = threading.RLock()
        self._job: Job | None = None

    def wake(self, caller: str, *, for_statements: bool = False) -> None:
        """Have the caller's backlog done in the background. With no encoder, only `for_statements` starts the job."""
        if not (self._encoders.enabled or for_statements):
            return
        if (deferred := _deferred.get()) is not None:
            deferred.add(caller)
            return
        with self._state:
            self._waiting[caller] = None
            self._woken_at = time.monotonic()
            # Python may be exiting, or out of threads. Then the passages wait for the next write or recall.
            with contextlib.suppress(RuntimeError):
                self._job = self._job or self._jobs.start("encoder", self._work, grace=_LOAD_GRACE, at_exit=True)

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Put off the encoding of what this block writes until its end, so that a large import is not slowed."""
        token = _deferred.set(woken := set[str]())
        try:
            yield
        finally:
            _deferred.reset(token)
            for caller in woken:
                self.wake(caller)

    def sizes(self) -> dict[str, int]:
        """Return how many passages wait, for each caller who has any."""
        if not self._encoders.enabled:
            return {}
        encoder = self._encoders.get(download=False)
        with self._db.read() as tx:
            return callers.unencoded(tx, encoder.identity if encoder else None)

    def finish(self, progress: Progress | None = None) -> int:
        """Do what waits now, for every caller, and return how many passages were encoded."""
        encoder = self._encoders.get(retry=True)
        # Keep the background job out. Its batches use one core, and would slow this down.
        with self._encoding:
            done = self._finish_vectors(encoder, progress) if encoder else 0
            if not (encoder and self._encoders.notice):
                self._finish_statements(encoder)
            return done

    def catch_up(self, caller: str, most_batches: int = _FEW_BATCHES) -> bool:
        """Recognise one caller's statements now, if few wait. Returns whether all are done; the job does the rest."""
        encoder = self._encoders.get()
        for _ in range(most_batches * (1 if encoder else _PATTERNS_SPEED)):
            more_vectors = encoder is not None and self.batches.encode(caller, encoder, all_cores=True).has_more
            working = None if self._encoders.notice else encoder
            if not (self.batches.recognise(caller, working, all_cores=True).has_more or more_vectors):
                return True
        self.wake(caller, for_statements=True)
        return False

    def _finish_statements(self, encoder: "Encoder | None") -> None:
        with self._db.read() as tx:
            goals = {caller: callers.state(tx, caller).passages for caller in callers.names(tx)}
        for caller, goal in goals.items():
            while (step := self.batches.recognise(caller, encoder, all_cores=True)).has_more and step.reached < goal:
                pass

    def _finish_vectors(self, encoder: "Encoder", progress: Progress | None) -> int:
        sizes = self.sizes()
        total, done = sum(sizes.values()), 0
        for caller, size in sizes.items():
            with self._db.read() as tx:
                goal = callers.state(tx, caller).passages
            while (step := self.batches.encode(caller, encoder, all_cores=True)).has_more and step.reached < goal:
                if progress:
                    progress(done + max(0, size - goal + step.reached), total)
            if self._encoders.notice:
                break
            done += size
            if progress:
                progress(done, total)
        return done

    def _work(self, job: Job) -> None:
        """Encode until nothing waits. A job that is told to stop stays in `_job`, which keeps another from starting."""
        hurry = False
        while not job.stopping.is_set():
            if not hurry:
                self._wait_for_a_pause(job)
            with self._state:
                waiting, self._waiting = self._waiting, {}
            # Callers take turns, a batch each, so that one's import does not hold up the others.
            unfinished = [caller for caller in waiting if not job.stopping.is_set() and self._do_batch(caller, job)]
            hurry = bool(unfinished)
            with self._state:
                self._waiting.update(dict.fromkeys(unfinished))
                if not (self._waiting or job.stopping.is_set()):
                    self._job = None
                    return

    def _wait_for_a_pause(self, job: Job) -> None:
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while (left := min(self._woken_at + _PAUSE_SECONDS, deadline) - time.monotonic()) > 0:
            if job.stopping.wait(left):
                return

    def _do_batch(self, caller: str, job: Job) -> bool:
        """Do one batch, and return whether more waits. One core is used, which leaves the others for replies."""
        try:
            encoder = self._encoders.get()
            job.grace = _BATCH_GRACE
            with self._encoding:
                more_vectors = encoder is not None and self.batches.encode(caller, encoder, all_cores=False).has_more
                if job.stopping.is_set() or (encoder and self._encoders.notice):
                    return more_vectors
                return self.batches.recognise(caller, encoder, all_cores=False).has_more or more_vectors
        except Exception as error:
            if not job.stopping.is_set():
                logger.warning("Encoding is put off until the next write or recall. %s", error)
            return False
