"""Term postings in sorted arrays, and BM25 over them."""

import math
from collections.abc import Iterable

import numpy as np

from keepmind.recall.arrays import Flags, Floats, GrowingArray, Ints

_K1, _B = 1.2, 0.75
# New postings gather in a short array, so that an append never sorts the long one.
_RECENT = 32_768
_LOW = np.uint64(0xFFFFFFFF)


class Postings:
    """Which passages hold which terms.

    Each occurrence of a term is one integer, `term << 32 | row`. Sorting them puts the rows of each term side by side.
    """

    def __init__(self) -> None:
        self._settled = self._recent = np.zeros(0, np.uint64)
        self._unsorted: list[Ints] = []
        self._lengths = GrowingArray(np.float32)
        self._live = GrowingArray(np.bool_)
        self.count = 0
        """How many rows have not been removed."""
        self._total_length = 0

    @property
    def nbytes(self) -> int:
        return self._settled.nbytes + self._recent.nbytes

    @property
    def lengths(self) -> Floats:
        """How many terms each row has."""
        return self._lengths.values

    @property
    def live(self) -> Flags:
        """Whether each row has not been removed."""
        return self._live.values

    def add(self, terms: Ints, lengths: Ints) -> None:
        """Append passages: their terms end to end, and how many each has. `sort` makes them searchable."""
        first = len(self._lengths.values)
        self._lengths.extend(lengths)
        self._live.extend(np.ones(len(lengths), np.bool_))
        self.count += len(lengths)
        self._total_length += len(terms)
        entries = terms.astype(np.uint64)
        entries <<= np.uint64(32)
        entries |= np.repeat(np.arange(first, first + len(lengths), dtype=np.uint32), lengths)
        self._unsorted.append(entries)

    def remove(self, rows: Ints) -> None:
        """Leave these live rows out of every answer and of the statistics."""
        self._live.values[rows] = False
        self.count -= len(rows)
        self._total_length -= int(self._lengths.values[rows].sum(dtype=np.float64))

    def sort(self) -> None:
        """Make the added passages searchable. Call it once after many `add`s, because each call merges the arrays."""
        if not self._unsorted:
            return
        entries, self._unsorted = np.concatenate(self._unsorted), []
        entries.sort()
        self._recent = _merged(self._recent, entries)
        if len(self._recent) > _RECENT:
            self._settled, self._recent = _merged(self._settled, self._recent), np.zeros(0, np.uint64)

    def holding(self, term: int) -> Ints:
        """Return the rows that hold a term, in order, once for each occurrence."""
        bounds = np.array([term << 32, term << 32 | 0xFFFFFFFF], np.uint64)
        parts = [run[slice(*run.searchsorted(bounds))] for run in (self._settled, self._recent)]
        rows = (np.concatenate(parts) & _LOW).view(np.int64)
        return rows if self.count == len(self._live) else rows[self._live.values.take(rows)]

    def bm25(self, terms: Iterable[int]) -> Floats:
        """Return every row's BM25 score for these terms."""
        lengths = self._lengths.values
        scores = np.zeros(len(lengths), np.float32)
        average = self._total_length / max(self.count, 1)
        for term in set(terms):
            if len(found := self.holding(term)):
                edges = np.flatnonzero(np.concatenate(([True], found[1:] != found[:-1], [True])))
                holders, counts = found[edges[:-1]], (edges[1:] - edges[:-1]).astype(np.float32)
                weight = (_K1 + 1) * math.log(1 + (self.count - len(holders) + 0.5) / (len(holders) + 0.5))
                scores[holders] += weight * counts / (counts + _K1 * (1 - _B) + _K1 * _B / average * lengths[holders])
        return scores


def _merged(left: Ints, right: Ints) -> Ints:
    if not len(left):
        return right
    joined = np.concatenate((left, right))
    joined.sort(kind="stable")  # This kind merges sorted runs in linear time.
    return joined
