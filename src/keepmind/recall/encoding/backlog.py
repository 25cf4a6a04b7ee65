"""Encoding passages after they are stored.

Each caller's row records the number of the last encoded passage. The passages above it are the backlog, so it survives
a restart without a queue.
"""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import bindparam, delete, select

from keepmind.jobs.runner import Job, JobRunner
from keepmind.recall.encoding.loader import EncoderLoader
from keepmind.recall.indexing.passages import Hidden
from keepmind.recall.tables import passages, token_bits, vectors
from keepmind.store import callers
from keepmind.store.database import Database, Transaction
from keepmind.store.statement import Insert

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder

logger = logging.getLogger("keepmind")
Progress = Callable[[int, int], None]
ReadPassages = Callable[[Transaction, str, list[tuple[str, int, int]]], list[str]]
"""Gives the text of a caller's passages, each named by a message's id, a start and an end."""

_BATCH = 256
# Writes come in bursts, and a reply often follows. Encoding waits for a pause, but not for ever.
_PAUSE_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 5.0

# How many seconds closing waits for the job: few while it loads, as a download may hang, and more for a batch.
_LOAD_GRACE, _BATCH_GRACE = 3, 20
_deferred: ContextVar[set[str] | None] = ContextVar("deferred", default=None)
_NEXT = (
    select(*passages.c["number", "message_id", "span_start", "span_end", "hidden"])
    .where(passages.c.caller == bindparam("caller"), passages.c.number > bindparam("after"))
    .order_by(passages.c.number)
    .limit(_BATCH)
)
_INSERT_VECTOR, _INSERT_BITS = Insert(vectors), Insert(token_bits)


class _BatchOutcome(NamedTuple):
    """The last encoded passage after a batch, and whether to try another batch now."""

    reached: int
    has_more: bool


class Backlog:
    """Encodes what has been stored, in a background job that ends when nothing waits."""

    def __init__(self, db: Database, encoders: EncoderLoader, jobs: JobRunner, read_passages: ReadPassages) -> None:
        self.read_passages = read_passages
        self._db = db
        self._encoders = encoders
        self._jobs = jobs
        self._waiting: dict[str, None] = {}
        self._woken_at = 0.0
        self._state = threading.Lock()
        self._encoding = threading.RLock()
        self._job: Job | None = None

    def wake(self, caller: str) -> None:
        """Have the caller's backlog encoded in the background."""
        if not self._encoders.enabled:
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
        """Encode what waits now, for every caller, and return how many passages that was."""
        if (encoder := self._encoders.get(retry=True)) is None:
            return 0
        # Keep the background job out. Its batches use one core, and would slow this down.
        with self._encoding:
            return self._finish(encoder, progress)

    def _finish(self, encoder: "Encoder", progress: Progress | None) -> int:
        sizes = self.sizes()
        total, done = sum(sizes.values()), 0
        for caller, size in sizes.items():
            with self._db.read() as tx:
                goal = callers.state(tx, caller).passages
            while (step := self._encode_batch(caller, encoder, all_cores=True)).has_more and step.reached < goal:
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
            unfinished = [
                caller for caller in waiting if not job.stopping.is_set() and self._encode_in_background(caller, job)
            ]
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

    def _encode_in_background(self, caller: str, job: Job) -> bool:
        """Encode one batch, and return whether more waits. One core is used, which leaves the others for replies."""
        try:
            if (encoder := self._encoders.get()) is None:
                return False
            job.grace = _BATCH_GRACE
            return self._encode_batch(caller, encoder, all_cores=False).has_more
        except Exception as error:
            if not job.stopping.is_set():
                logger.warning("Encoding is put off until the next write or recall. %s", error)
            return False

    def _vector_rows(
        self, caller: str, numbers: list[int], texts: list[str], *, all_cores: bool
    ) -> list[dict[str, Any]] | None:
        """Return the rows to store, or `None` if encoding fails. It works in parts, as token vectors are large."""
        waiting = sorted(zip(numbers, texts, strict=True), key=lambda pair: len(pair[1]))
        step, rows = 128 if all_cores else 16, []
        for start in range(0, len(waiting), step):
            part = dict(waiting[start : start + step])
            if (encodings := self._encoders.try_encode(list(part.values()), all_cores=all_cores)) is None:
                return None
            rows += [
                {"caller": caller, "number": number, "pooled": each.quantised().tobytes()}
                | {"pieces": each.distinct_pieces().tobytes(), "bits": each.sign_bits()}
                for number, each in zip(part, encodings, strict=True)
            ]
        return rows

    def _encode_batch(self, caller: str, encoder: "Encoder", *, all_cores: bool) -> _BatchOutcome:
        with self._encoding:
            with self._db.read() as tx:
                before = callers.state(tx, caller)
                start = before.encoded if before.encoder == encoder.identity else 0
                if start >= before.passages:
                    return _BatchOutcome(start, has_more=False)
                rows = tx.execute(_NEXT, caller=caller, after=start).all()
                wanted = [row for row in rows if not row.hidden & (Hidden.WITHHELD | Hidden.ASIDE)]
                texts = self.read_passages(tx, caller, [row[1:4] for row in wanted])
            if (made := self._vector_rows(caller, [row.number for row in wanted], texts, all_cores=all_cores)) is None:
                return _BatchOutcome(start, has_more=False)
            reached: int = rows[-1].number if len(rows) == _BATCH else before.passages
            with self._db.write(caller) as tx:
                # Meanwhile a passage may have been erased, or another process may have done this batch.
                now = callers.state(tx, caller)
                if (now.index_epoch, now.encoder, now.encoded) != (before.index_epoch, before.encoder, before.encoded):
                    return _BatchOutcome(start, has_more=True)
                if now.encoder not in ("", encoder.identity):
                    for table in (vectors, token_bits):
                        tx.execute(delete(table).where(table.c.caller == caller))
                tx.run_many(_INSERT_VECTOR, made)
                tx.run_many(_INSERT_BITS, made)
                callers.set_encoded(tx, caller, encoder.identity, reached)
            return _BatchOutcome(reached, has_more=reached < before.passages)
