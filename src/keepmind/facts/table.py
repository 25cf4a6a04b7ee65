"""A snapshot's facts by column, so that ranking them takes no step of Python for each."""

import math
import threading
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from keepmind.facts.cache import ENCODED_AT_ONCE, CachedFact, FactSnapshot
from keepmind.recall.arrays import ALL, Flags, Floats, Ints
from keepmind.recall.indexing.postings import Postings
from keepmind.recall.indexing.vectors import Vectors
from keepmind.recall.terms import identifiers_of, query_words

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder
    from keepmind.recall.encoding.loader import EncoderLoader

_RELATED = 0.3


class FactTable:
    """A fact's row is its place in `FactSnapshot.ordered`."""

    def __init__(self, snapshot: FactSnapshot) -> None:
        self._facts = snapshot.ordered
        self._vectors: Vectors | None = None
        self._waiting = list(range(len(self._facts)))
        """The rows whose vectors are not in `_vectors` yet."""
        self._lock = threading.Lock()

    def related(self, query: str, encoders: "EncoderLoader") -> Ints:
        """Return the rows that share a word with the query or mean something near it: the best, then oldest, first."""
        scores, is_related = self._scores(query, encoders)
        return _best_first(np.flatnonzero(is_related), scores)

    def ranked(self, query: str, encoders: "EncoderLoader") -> tuple[Ints, Ints]:
        """Return the `related` rows, and the others: the nearest first, and of equals the newest."""
        scores, is_related = self._scores(query, encoders)
        return _best_first(np.flatnonzero(is_related), scores), _best_first(np.flatnonzero(~is_related)[::-1], scores)

    def _scores(self, query: str, encoders: "EncoderLoader") -> tuple[Floats, Flags]:
        """Return each row's score, and whether it is related to the query."""
        shares, total = np.zeros(len(self._facts), np.float32), 0.0
        for terms in query_words(query):
            if len(rows := np.concatenate([self._postings.holding(term) for term in terms])):
                weight = math.log(1 + len(shares) / (len(rows) if len(terms) == 1 else len(np.unique(rows))))
                shares[rows] += weight
                total += weight
        cosines = self.cosines(query, encoders, download=True)
        scores = shares * (0.5 / (total or 1)) + cosines
        for term in set(identifiers_of(query)):
            scores[self._postings.holding(term)] += 1
        return scores, (shares > 0) | (cosines >= _RELATED)

    def cosines(self, text: str, encoders: "EncoderLoader", *, download: bool) -> Floats:
        """How near each fact is to the text, on the default encoder's scale. It is 0 where the encoder cannot tell."""
        query = encoders.encode_query(text, download=download) if self._facts else None
        if query is None or not (encoder := encoders.loaded):
            return np.zeros(len(self._facts), np.float32)
        _encode([self._facts[row] for row in self._waiting], encoders, encoder)
        with self._lock:
            vectors = self._take_in_vectors(encoder)
            cosines = encoder.calibrated_for_search(vectors.cosines(query.quantised(), ALL))
            return np.where(vectors.ready(ALL), cosines, np.float32(0))

    @cached_property
    def _postings(self) -> Postings:
        postings, packed = Postings(), [cached.searched_terms for cached in self._facts]
        postings.add(np.frombuffer(b"".join(packed), np.uint32), np.fromiter(map(len, packed), int, len(packed)) // 4)
        postings.sort()
        return postings

    def _take_in_vectors(self, encoder: "Encoder") -> Vectors:
        if self._vectors is None:
            self._vectors = Vectors(encoder.identity)
            self._vectors.resize(len(self._facts))
        found = [self._facts[row].vector for row in self._waiting]
        if rows := [row for row, vector in zip(self._waiting, found, strict=True) if vector]:
            matrix = np.frombuffer(b"".join(filter(None, found)), np.int8)
            self._vectors.put(np.array(rows), matrix.reshape(len(rows), -1))
        self._waiting = [row for row, vector in zip(self._waiting, found, strict=True) if vector is None]
        return self._vectors


def _best_first(rows: Ints, scores: Floats) -> Ints:
    """Order the rows by their scores. Equals keep their order."""
    return rows[(-scores[rows]).argsort(kind="stable")]


def _encode(facts: list[CachedFact], encoders: "EncoderLoader", encoder: "Encoder") -> None:
    if missing := [cached for cached in facts if cached.vector is None][:ENCODED_AT_ONCE]:
        texts = [cached.record.fact.text for cached in missing]
        for cached, text, encoding in zip(missing, texts, encoders.try_encode(texts) or (), strict=False):
            cached.vector = encoding.quantised().tobytes() if encoder.can_read(text, encoding) else b""
