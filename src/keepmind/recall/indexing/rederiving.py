"""Deriving the terms of an older store's passages again.

Each caller's row has the number of the newest passage whose terms are stale. It counts down with each batch, in that
batch's transaction, so the work goes on from there after a restart. Stale terms are a passage's plain terms, which
recall and forgetting look for in any case.
"""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping

from sqlalchemy import bindparam, select, update

from keepmind.jobs.runner import Job, JobRunner
from keepmind.recall.indexing.changes import note_rewritten
from keepmind.recall.indexing.passages import Hidden
from keepmind.recall.tables import passages
from keepmind.recall.terms import index_terms, pack
from keepmind.store import callers
from keepmind.store.database import Database, Transaction

logger = logging.getLogger("keepmind")
ReadTexts = Callable[[Transaction, str, Iterable[str]], Mapping[str, str]]
"""Gives the text of each of a caller's messages, by id."""

_BATCH = 256
# Between batches, so that other writers get their turn.
_PAUSE_SECONDS = 0.02
_GRACE_SECONDS = 10
_OF_CALLER = passages.c.caller == bindparam("owner")
_STALE = (
    select(*passages.c["number", "message_id", "span_start", "span_end", "hidden", "speaker", "terms"])
    .where(_OF_CALLER, passages.c.number <= bindparam("through"))
    .order_by(passages.c.number.desc())
    .limit(_BATCH)
)
_REPLACE = update(passages).where(_OF_CALLER, passages.c.number == bindparam("which")).values(terms=bindparam("new"))


class StaleTerms:
    """Brings stored terms up to date, newest first. Several processes may do so at once."""

    def __init__(self, db: Database, read_texts: ReadTexts) -> None:
        self._db = db
        self._read_texts = read_texts

    def sizes(self) -> dict[str, int]:
        """Return how many passages wait at most, for each caller who has any."""
        with self._db.read() as tx:
            return callers.with_stale_terms(tx)

    def start(self, jobs: JobRunner) -> None:
        """Do the work in the background, if there is any."""
        if self.sizes():
            # Python may be out of threads. Then the work waits for the next open.
            with contextlib.suppress(RuntimeError):
                jobs.start("terms", self._work, grace=_GRACE_SECONDS, at_exit=True)

    def finish(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Do the work now. `progress` gets the number of passages done and their total."""
        for done, total in self._batches():
            if progress:
                progress(done, total)

    def _work(self, job: Job) -> None:
        try:
            for _ in self._batches():
                if job.stopping.wait(_PAUSE_SECONDS):
                    return
        except Exception as error:
            if not job.stopping.is_set():
                logger.warning("Stemming older messages is put off until the store is next opened. %s", error)

    def _batches(self) -> Iterator[tuple[int, int]]:
        """Do a batch at each step, and yield how many passages are done and their total."""
        sizes = self.sizes()
        total, done = sum(sizes.values()), 0
        # The smallest first, so that one long history does not hold up the others.
        for caller in sorted(sizes, key=sizes.__getitem__):
            left = sizes[caller]
            done += left
            while left:
                left = self._derive_batch(caller)
                yield done - left, total

    def _derive_batch(self, caller: str) -> int:
        """Replace the terms of the newest stale passages, and return the number of the newest that is still stale."""
        with self._db.read() as tx:
            if not (through := callers.state(tx, caller).stale_terms):
                return 0
            rows = tx.execute(_STALE, owner=caller, through=through).all()
            recallable = [row for row in rows if not row.hidden & Hidden.ASIDE]
            texts = self._read_texts(tx, caller, {row.message_id for row in recallable})
        changes = []
        for row in recallable:
            terms = row.speaker + pack(index_terms(texts[row.message_id][row.span_start : row.span_end]))
            if terms != row.terms:
                changes.append({"owner": caller, "which": row.number, "new": terms})
        left: int = rows[-1].number - 1 if len(rows) == _BATCH else 0
        with self._db.write(caller, upkeep=True) as tx:
            # Meanwhile another process may have done this batch, or the caller may have been erased.
            if (now := callers.state(tx, caller).stale_terms) != through:
                return now
            if changes:
                tx.execute(_REPLACE, changes)
            callers.set_stale_terms(tx, caller, left)
            if not left:
                # Only now, or every search meanwhile would load the whole index again.
                note_rewritten(tx, caller)
        return left
