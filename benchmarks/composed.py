"""Large stores that are made without encoding each message. They are appended for real, and hold no statements."""

import contextlib
import itertools
import sqlite3
import time
from collections.abc import Iterable, Iterator

import numpy as np

from benchmarks.corpus import CALLER, Corpus
from keepmind import Memory, Settings
from keepmind.recall import tables
from keepmind.recall.encoding.encoder import Encoder, Encoding
from keepmind.recall.statements.recogniser import identity_of
from keepmind.store import callers
from keepmind.store.statement import Insert

BASE = 100_000
"""The messages in the store of `benchmarks.speed`, and in each conversation here."""
_PART = 2_000
_VECTORS = "SELECT caller, number, pooled, pieces, bits FROM km_vectors JOIN km_token_bits USING (caller, number)"
Rows = list[dict[str, object]]


def fill(db: str, corpus: Corpus, source: str) -> float:
    """Store the messages of `source` again, and copy its vectors. Returns the seconds that appending took."""
    with contextlib.closing(sqlite3.connect(source)) as old:
        old.row_factory = sqlite3.Row
        cursor = old.execute(_VECTORS)
        parts = iter(lambda: [dict(row) for row in cursor.fetchmany(_PART)], [])
        return _store(db, corpus, BASE, parts, *old.execute("SELECT encoder, recogniser FROM km_callers").fetchone())


class Composer:
    """Encodes each sentence once, and puts a message's vectors together from its sentences'.

    Every message is a different mix of sentences, so no part of a store is a copy of another.
    """

    def __init__(self, corpus: Corpus, encoder: Encoder) -> None:
        self._corpus, self._encoder = corpus, encoder
        self._known: dict[str, tuple[np.ndarray, np.ndarray, bytes]] = {}

    def fill(self, db: str, count: int) -> float:
        """Store `count` messages with their vectors. Returns the seconds that appending took."""
        return _store(db, self._corpus, count, self._parts(count), self._encoder.identity, identity_of(self._encoder))

    def _parts(self, count: int) -> Iterator[Rows]:
        # A blank message has no passage, and none is long enough for two.
        messages = (said for _, said in self._corpus.sentences_of_messages(count) if "".join(said).strip())
        numbered = enumerate(messages, 1)
        while part := list(itertools.islice(numbered, _PART)):
            self._encode({sentence for _, said in part for sentence in said})
            yield [{"caller": CALLER, "number": number, **self._composed(said)} for number, said in part]

    def _encode(self, sentences: set[str]) -> None:
        new = sorted(each for each in sentences if each not in self._known)
        for sentence, each in zip(new, self._encoder.encode(new, all_cores=True), strict=True):
            self._known[sentence] = (each.pooled * len(each.pieces), each.pieces, each.sign_bits())

    def _composed(self, said: list[str]) -> dict[str, bytes]:
        pooled, pieces, bits = zip(*map(self._known.__getitem__, said), strict=True)
        whole = Encoding(sum(pooled), np.empty(0), np.concatenate(pieces))
        return {
            "pooled": whole.quantised().tobytes(),
            "pieces": whole.distinct_pieces().tobytes(),
            "bits": b"".join(bits),
        }


def _store(db: str, corpus: Corpus, count: int, vectors: Iterable[Rows], encoder: str, recogniser: str) -> float:
    with Memory(db, Settings(recall={"encoder": "none"})) as memory, memory.backlog.deferred():
        started, encoded = time.perf_counter(), 0
        corpus.load(memory, count, per_conversation=BASE)
        appending = time.perf_counter() - started
        for rows in vectors:
            encoded += len(rows)
            with memory.db.write(CALLER) as tx:
                for table in (tables.vectors, tables.token_bits):
                    tx.run_many(Insert(table), rows)
        with memory.db.write(CALLER) as tx:
            assert callers.state(tx, CALLER).passages == encoded, "Each passage must have got one vector."
            callers.set_encoded(tx, CALLER, encoder, encoded)
            # Or the search for statements would run beside what is timed.
            callers.set_recognised(tx, CALLER, recogniser, encoded)
    return appending
