"""What one process holds of an open store."""

import contextlib
import os
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from keepmind.conversations import catalog, reading
from keepmind.conversations.handed_out import HandedOut
from keepmind.conversations.lease_keeper import LeaseKeeper
from keepmind.conversations.writing import TranscriptWriter
from keepmind.errors import StorageError
from keepmind.facts.cache import FactCache, FactSnapshot
from keepmind.facts.scope import COMMON, Scope
from keepmind.forgetting import resolving
from keepmind.forgetting.arrivals import JustForgotten, review_new_messages
from keepmind.forgetting.ledger import Ledger, open_ledger
from keepmind.forgetting.planning import Planner
from keepmind.jobs import forking
from keepmind.jobs.runner import Job, JobRunner
from keepmind.messages.message import Message
from keepmind.recall.backlog import Backlog
from keepmind.recall.batches import Batches
from keepmind.recall.encoding.conventions import Conventions
from keepmind.recall.encoding.loader import EncoderLoader
from keepmind.recall.indexing.rederiving import StaleTerms
from keepmind.settings import Settings
from keepmind.store import steps
from keepmind.store.database import Database, Transaction

if TYPE_CHECKING:
    from keepmind.recall.searcher import Searcher


class Runtime:
    """The database and the settings, with the caches, the encoder and the jobs beside them. It holds no handle.

    With `for_one_call`, the process is about to end: it downloads nothing, and does no work in the background.
    """

    def __init__(self, target: str | os.PathLike[str], settings: Settings, *, for_one_call: bool = False) -> None:
        self.settings = settings
        self.db = Database(target)
        self.learns_in_background = True
        recall = settings.recall
        pooling = None if recall.pooling == "auto" else recall.pooling
        self.encoders = EncoderLoader(recall.encoder, Conventions(pooling, recall.query_prefix, recall.passage_prefix))
        self.jobs = JobRunner()
        if for_one_call:
            self.encoders.may_download = False
            self.jobs.close()
        self.fact_cache = FactCache()
        self.transcripts = TranscriptWriter(
            review=self._review,
            on_commit=lambda caller: self.backlog.wake(caller),
        )
        self.planner = Planner(self.db, self.encoders, lambda: self.searcher)
        self.stale_terms = StaleTerms(self.db, _message_texts)
        self._start_afresh()
        forking.watch(self, lambda runtime: runtime.db.before_fork(), Runtime._after_fork)
        self.stale_terms.start(self.jobs)
        if not for_one_call:
            self._resume_steps()

    def _resume_steps(self) -> None:
        """Go on with what a killed process left. Should that fail, the next call that needs it does it."""

        def work(job: Job) -> None:
            with contextlib.suppress(StorageError):
                self.db.finish_steps(job.stopping)

        with self.db.read() as tx:
            is_needed = steps.any_unfinished(tx) is not None
        if is_needed:
            self.jobs.start("steps", work, grace=1, at_exit=True)

    def _start_afresh(self) -> None:
        self.backlog = Backlog(Batches(self.db, self.encoders, reading.passage_texts, reading.texts_of), self.jobs)
        self.handed_out = HandedOut()
        self.leases = LeaseKeeper(self.db, self.jobs)
        self.just_forgotten = JustForgotten()
        self._searcher: Searcher | None = None
        self._lock = threading.Lock()

    @property
    def searcher(self) -> "Searcher":
        """Made on first use, because it needs NumPy."""
        with self._lock:
            if self._searcher is None:
                from keepmind.recall.indexing.cache import IndexCache
                from keepmind.recall.searcher import Searcher

                cache_bytes = self.settings.recall.cache_mb << 20
                indexes = IndexCache(self.db, self.jobs, catalog.left_out_of_searches, cache_bytes)
                self._searcher = Searcher(
                    self.db, self.encoders, self.backlog, indexes, catalog.with_metadata, catalog.outside
                )
            return self._searcher

    def drop_index(self, caller: str) -> None:
        """For a caller who was erased. Another process drops its copy when it next searches for that name."""
        if (searcher := self._searcher) is not None:
            searcher.indexes.drop(caller)

    def scope_of(self, caller: str, *, common: bool = False) -> Scope:
        return COMMON if common else Scope.of(caller, self.settings.facts)

    def facts_of(self, tx: Transaction, caller: str, *, common: bool = False) -> FactSnapshot:
        """The facts that the caller may see now: their own, or else the common ones."""
        return self.fact_cache.current(tx, self.scope_of(caller, common=common).seen_by(tx, caller))

    def facts_with_common(self, tx: Transaction, caller: str) -> FactSnapshot:
        """The caller's facts and the common ones, of every project."""
        return self.facts_of(tx, caller).beside(self.facts_of(tx, caller, common=True))

    def ledger(
        self, caller: str, *, common: bool = False, with_transcripts: bool = False
    ) -> AbstractContextManager[Ledger]:
        """One transaction in which the caller changes their facts, or the common ones."""
        return open_ledger(self.db, self.scope_of(caller, common=common), caller, with_transcripts=with_transcripts)

    def resolve(self, tx: Transaction, caller: str, messages: Iterable[Message]) -> list[Message]:
        """The messages, with the text of what their references name."""
        return resolving.resolve(tx, caller, self.scope_of(caller), messages)

    def close(self) -> None:
        self.jobs.close()
        self.db.close()
        self._searcher = None

    def _review(
        self, tx: Transaction, caller: str, stored: list[Message], follows_withheld: bool | None
    ) -> list[Message]:
        return review_new_messages(tx, self.scope_of(caller), caller, stored, self.just_forgotten, follows_withheld)

    def _after_fork(self) -> None:
        self.db.after_fork()
        self._start_afresh()


def _message_texts(tx: Transaction, caller: str, ids: Iterable[str]) -> dict[str, str]:
    return {id: message.text for id, message in reading.by_id(tx, caller, ids).items()}
