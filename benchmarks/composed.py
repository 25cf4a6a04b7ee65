"""Stores that are too large to encode in reasonable time.

Every message is a different mix of the corpus's sentences, and is appended for real. Each sentence is encoded once,
and a message's vectors are put together from its sentences'. So no part of the store is a copy of another.
"""

import itertools
import time

import numpy as np

from benchmarks.corpus import CALLER, Corpus
from keepmind import Memory, Settings
from keepmind.recall import tables
from keepmind.recall.encoding.encoder import Encoder, Encoding
from keepmind.store import callers
from keepmind.store.statement import Insert

PER_CONVERSATION = 100_000
_PART = 2_000


class Composer:
    def __init__(self, corpus: Corpus, encoder: Encoder) -> None:
        self._corpus, self._encoder = corpus, encoder
        self._known: dict[str, tuple[np.ndarray, np.ndarray, bytes]] = {}

    def fill(self, db: str, count: int) -> float:
        """Store `count` messages with their vectors. Returns the seconds that appending took."""
        with Memory(db, Settings(recall={"encoder": "none"})) as memory:
            started = time.perf_counter()
            self._corpus.load(memory, count, per_conversation=PER_CONVERSATION)
            appending = time.perf_counter() - started
            numbered = enumerate((said for _, said in self._corpus.sentences_of_messages(count)), 1)
            while part := list(itertools.islice(numbered, _PART)):
                self._encode({sentence for _, said in part for sentence in said})
                rows = [{"caller": CALLER, "number": number, **self._composed(said)} for number, said in part]
                with memory.db.write(CALLER) as tx:
                    for table in (tables.vectors, tables.token_bits):
                        tx.run_many(Insert(table), rows)
            with memory.db.write(CALLER) as tx:
                assert callers.state(tx, CALLER).passages == count, "each message must be one passage"
                callers.set_encoded(tx, CALLER, self._encoder.identity, count)
        return appending

    def _encode(self, sentences: set[str]) -> None:
        new = sorted(sentences - self._known.keys())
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
