"""A search from end to end: read the query, bring the index up to date, and rank."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TypeVar

import numpy as np

from keepmind._util.clock import zone_of
from keepmind.recall.arrays import Ints, among
from keepmind.recall.backlog import Backlog
from keepmind.recall.encoding.loader import EncoderLoader
from keepmind.recall.indexing.cache import IndexCache
from keepmind.recall.indexing.index import Index
from keepmind.recall.indexing.labels import ReadMetadata
from keepmind.recall.lookup import Lookup, spans_of
from keepmind.recall.ranking import stages
from keepmind.recall.ranking.cues import cues_of
from keepmind.recall.ranking.dates import named_dates
from keepmind.recall.ranking.filtering import rows_within
from keepmind.recall.terms import identifiers_of, query_terms
from keepmind.recall.values import Findings, FoundPassage, ReadOutside, SearchFilter
from keepmind.store import callers
from keepmind.store.callers import CallerState
from keepmind.store.database import Database, Transaction
from keepmind.store.steps import NO_CONVERSATION

T = TypeVar("T")
Chore = Callable[[], None]

# In a small index, a query first encodes the newest passages, so that what was just said is found by meaning too.
# In a large one they are seldom the answer and would double the query's time, so only keywords find them at first.
_ENCODED_ON_DEMAND, _SMALL_INDEX = 64, 4_096
# A briefing looks for statements in this many of the newest passages, if the backlog has not got to them.
_RECOGNISED_ON_DEMAND = 1_024
_MOST_TERMS = 256
_CUE_CHARS = 2_000


class Searcher:
    """Searches callers' messages."""

    def __init__(
        self,
        db: Database,
        encoders: EncoderLoader,
        backlog: Backlog,
        indexes: IndexCache,
        read_metadata: ReadMetadata,
        read_outside: ReadOutside,
    ) -> None:
        self._db = db
        self._encoders = encoders
        self._backlog = backlog
        self.indexes = indexes
        self._read_metadata = read_metadata
        self._read_outside = read_outside

    def search(
        self,
        caller: str,
        text: str,
        limit: int,
        search_filter: SearchFilter,
        finish: Callable[[Transaction, list[FoundPassage]], T],
    ) -> T:
        """Find the passages that best match `text`, and return what `finish` makes of them.

        Args:
            caller: Whose messages to search.
            text: The query.
            limit: The most messages to find. Each is found once, by its best passage.
            search_filter: Which messages may be found.
            finish: Gets the passages, best first. It runs in the snapshot that was searched, so their messages exist.
        """
        return self._look_up(caller, text, search_filter, lambda lookup: finish(lookup.tx, lookup.best(limit)))

    def survey(
        self,
        caller: str,
        text: str,
        limit: int,
        search_filter: SearchFilter,
        finish: Callable[[Transaction, Findings], T],
    ) -> T:
        """Like `search`, for a briefing: `finish` also gets the statements, and how strong the evidence is."""
        # Imported here so that a process which only recalls does not compile the statements' patterns.
        from keepmind.recall.survey import survey

        def work(lookup: Lookup) -> T:
            cues = cues_of(text[:_CUE_CHARS])._replace(subject=cues_of(lookup.query.dates.rest).subject)
            return finish(lookup.tx, survey(lookup, cues, self._encoders.loaded, limit))

        return self._look_up(caller, text, search_filter, work, with_statements=True)

    @contextlib.contextmanager
    def loading(self, caller: str) -> Iterator[None]:
        """Load the caller's index on another core during this block."""
        with ThreadPoolExecutor(1) as beside:
            # Errors are ignored here: a search loads what is missing, and raises them itself.
            with contextlib.suppress(RuntimeError):
                beside.submit(self._preload, self.indexes.get(caller))
            yield

    def _look_up(
        self, caller: str, text: str, wanted: SearchFilter, work: Callable[[Lookup], T], with_statements: bool = False
    ) -> T:
        index = self.indexes.get(caller)
        if self._encoders.enabled and not (self._encoders.loaded or self._encoders.notice):
            with self.loading(caller):
                self._encoders.get()
        encoding, encoder = self._encoders.encode_query(text), self._encoders.loaded
        query = stages.Query(
            query_terms(text)[:_MOST_TERMS],
            identifiers_of(text)[:_MOST_TERMS],
            named_dates(text[:_CUE_CHARS], datetime.now(zone_of(wanted.timezone or "UTC"))),
            cues_of(text[:_CUE_CHARS]).names_user,
            encoding.quantised() if encoding else None,
            encoder.calibrated_for_search if encoder and encoding else np.asarray,
            keyword_weight=stages.KEYWORDS
            if not encoder or encoder.is_default
            else stages.KEYWORDS_WITH_ANOTHER_ENCODER,
        )
        # Lock before reading, or another search could move the index past this snapshot.
        with index.lock:
            for may_catch_up in (True, False):
                with self._snapshot(index, wanted) as (tx, state):
                    within = self._rows_within(tx, index, wanted)
                    # The encoder must not run inside a transaction, so catching up is left for after this one.
                    chores = [
                        self._vectors_ahead(tx, index, within) if may_catch_up and encoding else None,
                        self._statements_ahead(tx, index, state, within) if with_statements else None,
                    ]
                    if not (may_catch_up and any(chores)):
                        result = work(Lookup(tx, index, query, encoding, within))
                        break
                for chore in filter(None, chores):
                    chore()
            self.indexes.note_use(index)
        return result

    @contextlib.contextmanager
    def _snapshot(self, index: Index, wanted: SearchFilter) -> Iterator[tuple[Transaction, CallerState]]:
        """A read transaction that the index is up to date with, and in which no archive is half restored."""
        caller, within = index.caller, wanted.conversation or NO_CONVERSATION

        def ahead(tx: Transaction) -> None:
            callers.state(tx, caller)
            self._read_outside(tx, caller, wanted.projects)

        while True:
            with self._db.read(caller, within=within, ahead=ahead) as tx:
                state = self._refresh(tx, index)
                if wanted.conversation or not index.left_out.returning:
                    yield tx, state
                    return
            within = min(index.left_out.returning)

    def _preload(self, index: Index) -> None:
        """This assumes that the encoder which is being loaded made the stored vectors."""
        with index.lock, self._db.read() as tx:
            state = callers.state(tx, index.caller)
            index.refresh(tx, state, state.encoder or None)

    def _refresh(self, tx: Transaction, index: Index) -> CallerState:
        state, encoder = callers.state(tx, index.caller), self._encoders.loaded
        index.refresh(tx, state, encoder.identity if encoder else None)
        if encoder and state.passages > (
            min(state.encoded, state.recognised) if state.encoder == encoder.identity else 0
        ):
            self._backlog.wake(index.caller)
        return state

    def _vectors_ahead(self, tx: Transaction, index: Index, within: Ints | None) -> Chore | None:
        if index.count > _SMALL_INDEX or not len(waiting := among(index.unencoded(_ENCODED_ON_DEMAND), within)):
            return None
        texts = self._backlog.batches.read_passages(tx, index.caller, spans_of(tx, index, waiting))
        return partial(self._encode_ahead, index, waiting, texts)

    def _statements_ahead(self, tx: Transaction, index: Index, state: CallerState, within: Ints | None) -> Chore | None:
        """Load the stored statements. Returns the work of recognising the newest of those that are not stored yet."""
        from keepmind.recall.statements import recogniser, stored
        from keepmind.recall.statements.table import StatementTable

        encoder = None if self._encoders.notice else self._encoders.loaded
        table = index.statements
        if not isinstance(table, StatementTable) or table.key != (state.recogniser, recogniser.identity_of(encoder)):
            table = index.statements = StatementTable(state.recogniser, encoder)
        table.refresh(tx, index, state)
        done, possible = recogniser.progress(state, encoder)
        if possible - done > (0 if encoder else _ENCODED_ON_DEMAND):
            self._backlog.wake(index.caller, for_statements=True)
        if not (numbers := table.unsearched(index, within, _RECOGNISED_ON_DEMAND)):
            return None
        said = stored.passages_numbered(tx, index.caller, numbers, self._backlog.batches.read_texts)

        def recognise() -> None:
            said.sort(key=lambda passage: passage.number)
            older, newest = said[:-_ENCODED_ON_DEMAND], said[-_ENCODED_ON_DEMAND:]
            found = recogniser.recognise(older, encoder, all_cores=True)
            found += recogniser.recognise(newest, encoder, thorough=True, all_cores=True)
            table.add_ahead(index, numbers, found)

        return recognise

    def _encode_ahead(self, index: Index, rows: Ints, texts: list[str]) -> None:
        """Give these rows their vectors in memory now, without waiting for the backlog."""
        if (encodings := self._encoders.try_encode(texts)) and index.vectors:
            pooled = np.array([each.quantised() for each in encodings])
            pieces = [each.distinct_pieces() for each in encodings]
            index.vectors.put(rows, pooled)
            index.vectors.pieces.add(rows, np.concatenate(pieces), np.array([len(each) for each in pieces]))
            for number, each in zip(index.number.values[rows].tolist(), encodings, strict=True):
                index.vectors.unsaved_bits[number] = each.sign_bits()

    def _rows_within(self, tx: Transaction, index: Index, wanted: SearchFilter) -> Ints | None:
        if outside := self._read_outside(tx, index.caller, wanted.projects):
            if wanted.conversation in outside:
                return np.empty(0, np.int64)
            wanted = replace(wanted, exclude=(*wanted.exclude, *outside))
        if not wanted.metadata:
            return rows_within(index, wanted, {})
        index.labels.refresh(tx, index.caller, index.number.values)
        return rows_within(index, wanted, self._read_metadata(tx, index.caller))
