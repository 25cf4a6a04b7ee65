"""How many passages hold each word piece."""

from collections import Counter

import numpy as np

from keepmind.recall.arrays import Floats, GrowingArray, Ints, spread

_FEW_PIECES = 5_000
_LONG_RUN = 200


class PieceCounts:
    """It keeps each row's pieces, since the store no longer has them when the row must be taken out of the counts."""

    def __init__(self) -> None:
        self._pieces = GrowingArray(np.uint16)
        self._spans = GrowingArray(np.uint32, 2)
        # Large loads are counted in an array as long as the vocabulary, which is quick. Small ones use a Counter,
        # because that array would be most of a small caller's index.
        self._few: Counter[int] = Counter()
        self._bulk = GrowingArray(np.int32)

    @property
    def nbytes(self) -> int:
        return 100 * len(self._few) + sum(each.values.nbytes for each in (self._pieces, self._spans, self._bulk))

    def add(self, rows: Ints, pieces: Ints, counts: Ints) -> None:
        """Count new rows. `pieces` has their distinct word pieces end to end, and `counts` how many each has."""
        if len(pieces) and pieces.max() > np.iinfo(self._pieces.values.dtype).max:
            narrow, self._pieces = self._pieces.values, GrowingArray(np.uint32)
            self._pieces.extend(narrow)
        ends = len(self._pieces) + counts.cumsum()
        self._spans.resize(max(len(self._spans), int(rows.max()) + 1))
        self._spans.values[rows] = np.stack((ends - counts, ends), axis=1)
        self._pieces.extend(pieces)
        self._count(pieces, 1)

    def remove(self, rows: Ints) -> None:
        """Take out rows that were counted."""
        starts, ends = self._spans.values.take(rows, axis=0).astype(np.int64).T
        firsts = np.flatnonzero(np.concatenate(([True], starts[1:] != ends[:-1])))
        starts, ends = starts[firsts], np.maximum.reduceat(ends, firsts)
        pieces, is_long = self._pieces.values, ends - starts > _LONG_RUN
        runs = [pieces[start:end] for start, end in zip(starts[is_long].tolist(), ends[is_long].tolist(), strict=True)]
        self._count(np.concatenate([pieces[spread(starts[~is_long], (ends - starts)[~is_long])], *runs]), -1)

    def holding(self, pieces: Ints) -> Floats:
        """Return how many rows hold each of these pieces."""
        bulk = self._bulk.values
        seen = (self._few[piece] + (bulk[piece] if piece < len(bulk) else 0) for piece in pieces.tolist())
        return np.fromiter(seen, np.float32, len(pieces))

    def _count(self, pieces: Ints, sign: int) -> None:
        if len(pieces) < _FEW_PIECES and not len(self._bulk):
            (self._few.update if sign > 0 else self._few.subtract)(Counter(pieces.tolist()))
        else:
            counts = np.bincount(pieces)
            self._bulk.resize(max(len(counts), len(self._bulk)))
            self._bulk.values[: len(counts)] += sign * counts
