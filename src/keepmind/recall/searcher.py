"""A search from end to end: bring the index up to date, rank, and read what the shortlist needs."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from sqlalchemy import bindparam, select

from keepmind._util.clock import zone_of
from keepmind.recall.arrays import Floats, Ints
from keepmind.recall.encoding.backlog import Backlog
from keepmind.recall.encoding.loader import EncoderLoader
from keepmind.recall.indexing.index import Index, ReadPrivate
from keepmind.recall.indexing.labels import ReadMetadata
from keepmind.recall.ranking import stages
from keepmind.recall.ranking.dates import named_dates
from keepmind.recall.ranking.filtering import rows_within
from keepmind.recall.tables import passages, token_bits
from keepmind.recall.terms import identifiers_of, query_terms
from keepmind.recall.values import FoundPassage, ScoreParts, SearchFilter
from keepmind.store import callers
from keepmind.store.database import Database, Transaction
from keepmind.store.statement import Statement, among

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoding

T = TypeVar("T")

# In a small index, a query first encodes the newest passages, so that what was just said is found by meaning too.
# In a large one they are seldom the answer and would double the query's time, so only keywords find them at first.
_ENCODED_ON_DEMAND, _SMALL_INDEX = 64, 4_096
_MOST_TERMS = 256
_DATE_CHARS = 2_000

_BITS = Statement(
    select(token_bits.c.number, token_bits.c.bits).where(
        token_bits.c.caller == bindparam("caller"), among(token_bits.c.number, "numbers")
    )
)
_SPANS = Statement(
    select(*passages.c["number", "message_id", "span_start", "span_end"]).where(
        passages.c.caller == bindparam("caller"), among(passages.c.number, "numbers")
    )
)


class Searcher:
    """Searches callers' messages, and keeps the most recently used indexes in memory.

    Args:
        read_private: Returns the conversations whose memory is off. Only a search within one of them sees it.
        cache_bytes: How much memory the indexes may take together.
    """

    def __init__(
        self,
        db: Database,
        encoders: EncoderLoader,
        backlog: Backlog,
        read_private: ReadPrivate,
        read_metadata: ReadMetadata,
        cache_bytes: int,
    ) -> None:
        self._db = db
        self._encoders = encoders
        self._backlog = backlog
        self._read_private = read_private
        self._read_metadata = read_metadata
        self._cache_bytes = cache_bytes
        self._indexes: OrderedDict[str, tuple[Index, int]] = OrderedDict()
        self._held_bytes = 0
        self._lock = threading.Lock()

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
        index = self._index_of(caller)
        if self._encoders.enabled and not (self._encoders.loaded or self._encoders.notice):
            with ThreadPoolExecutor(1) as beside:
                # Errors are ignored here: the search below loads what is missing, and raises them itself.
                with contextlib.suppress(RuntimeError):
                    beside.submit(self._preload, index)
                self._encoders.get()
        encoding = self._encoders.encode_query(text)
        query = stages.Query(
            query_terms(text)[:_MOST_TERMS],
            identifiers_of(text)[:_MOST_TERMS],
            named_dates(text[:_DATE_CHARS], datetime.now(zone_of(search_filter.timezone or "UTC"))),
            encoding.quantised() if encoding else None,
        )
        # Lock before reading, or another search could move the index past this snapshot.
        with index.lock:
            for may_encode in (encoding is not None, False):
                with self._db.read() as tx:
                    self._refresh(tx, index)
                    waiting = index.unencoded(_ENCODED_ON_DEMAND)
                    if not (may_encode and len(waiting) and len(index) <= _SMALL_INDEX):
                        result = finish(tx, self._rank(tx, index, query, encoding, limit, search_filter))
                        break
                    texts = self._backlog.read_passages(tx, caller, _spans(tx, index, waiting))
                self._encode_ahead(index, waiting, texts)
            self._update_cache_size(index)
        return result

    def _preload(self, index: Index) -> None:
        """Load the index while the encoder loads. This assumes that the same encoder made the stored vectors."""
        with index.lock, self._db.read() as tx:
            state = callers.state(tx, index.caller)
            index.refresh(tx, state, state.encoder or None)

    def _refresh(self, tx: Transaction, index: Index) -> None:
        state, encoder = callers.state(tx, index.caller), self._encoders.loaded
        index.refresh(tx, state, encoder.identity if encoder else None)
        if encoder and state.passages > (state.encoded if state.encoder == encoder.identity else 0):
            self._backlog.wake(index.caller)

    def _encode_ahead(self, index: Index, rows: Ints, texts: list[str]) -> None:
        """Give these rows their vectors in memory now, without waiting for the backlog."""
        if (encodings := self._encoders.try_encode(texts)) and index.vectors:
            pooled = np.array([each.quantised() for each in encodings])
            index.vectors.put(rows, pooled, np.concatenate([each.distinct_pieces() for each in encodings]))
            for number, each in zip(index.number.values[rows].tolist(), encodings, strict=True):
                index.vectors.unsaved_bits[number] = each.sign_bits()

    def _rank(
        self,
        tx: Transaction,
        index: Index,
        query: stages.Query,
        encoding: "Encoding | None",
        limit: int,
        search_filter: SearchFilter,
    ) -> list[FoundPassage]:
        size = max(stages.SHORTLIST, 3 * limit)
        if (shortlist := stages.shortlist(index, query, self._rows_within(tx, index, search_filter), size)) is None:
            return []
        ranked = stages.rank(index, shortlist, _late_scores(tx, index, shortlist.rows, encoding), limit)
        spans = _spans(tx, index, np.array([row for row, _ in ranked], np.int64))
        return [
            FoundPassage(*span, sum(parts.values()), ScoreParts(**parts))
            for span, (_, parts) in zip(spans, ranked, strict=True)
        ]

    def _rows_within(self, tx: Transaction, index: Index, wanted: SearchFilter) -> Ints | None:
        if not wanted.metadata:
            return rows_within(index, wanted, {})
        index.labels.refresh(tx, index.caller, index.number.values)
        return rows_within(index, wanted, self._read_metadata(tx, index.caller))

    def _index_of(self, caller: str) -> Index:
        with self._lock:
            if caller not in self._indexes:
                self._indexes[caller] = (Index(caller, self._read_private), 0)
            self._indexes.move_to_end(caller)
            return self._indexes[caller][0]

    def _update_cache_size(self, index: Index) -> None:
        """Record the index's new size, and drop the least recently used indexes until all fit."""
        with self._lock:
            held, size = self._indexes.get(index.caller, (None, 0))
            if held is index:
                self._indexes[index.caller] = (index, index.nbytes)
                self._held_bytes += index.nbytes - size
            while self._held_bytes > self._cache_bytes and len(self._indexes) > 1:
                self._held_bytes -= self._indexes.popitem(last=False)[1][1]


def _spans(tx: Transaction, index: Index, rows: Ints) -> list[tuple[str, int, int]]:
    """Return each row's message id, and the start and end of its passage."""
    numbers = index.number.values[rows].tolist()
    found = {row[0]: row[1:] for row in tx.run(_SPANS, caller=index.caller, numbers=numbers)}
    return [found[number] for number in numbers]


def _late_scores(tx: Transaction, index: Index, rows: Ints, encoding: "Encoding | None") -> Floats:
    """Return each row's late-interaction score, or NaN if it has no token bits yet."""
    scores = np.full(len(rows), np.nan, np.float32)
    if encoding is None or (vectors := index.vectors) is None:
        return scores
    numbers = index.number.values[rows].tolist()
    saved = [number for number in numbers if number <= vectors.loaded_through]
    bits = dict(tx.run(_BITS, caller=index.caller, numbers=saved))
    found = [bits.get(number) or vectors.unsaved_bits.get(number) for number in numbers]
    if known := [each for each in found if each]:
        # Imported here because it needs ONNX Runtime, which a search without an encoder never loads.
        from keepmind.recall.ranking.late import late_interaction

        weights = vectors.piece_weights(encoding.pieces)
        scores[[bool(each) for each in found]] = late_interaction(encoding.tokens, weights, known)
    return scores
