"""Array types, and an array that grows cheaply."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float32]
Ints = NDArray[Any]
Flags = NDArray[np.bool_]
ALL = slice(None)


class GrowingArray:
    """A NumPy array with spare room at its end, so that appending seldom copies it.

    Attributes:
        values: The rows in use.
    """

    def __init__(self, dtype: DTypeLike, *width: int) -> None:
        self._buffer = np.zeros((0, *width), dtype)
        self.values: NDArray[Any] = self._buffer

    def __len__(self) -> int:
        return len(self.values)

    def resize(self, size: int) -> None:
        """Grow to `size` rows. The new ones are zero."""
        if size > len(self._buffer):
            # Pages of zeros cost no memory until they are written.
            self._buffer = np.zeros((size + size // 4 + 8, *self._buffer.shape[1:]), self._buffer.dtype)
            self._buffer[: len(self.values)] = self.values
        self.values = self._buffer[:size]

    def extend(self, values: Any) -> None:
        """Append rows."""
        start = len(self.values)
        self.resize(start + len(values))
        self.values[start:] = values


def largest(scores: Floats, count: int) -> Ints:
    """Return the indexes of the `count` largest scores, in ascending order. Of equal scores, the later ones win."""
    if len(scores) <= count:
        return np.arange(len(scores))
    pool = None
    if len(scores) > 32 * (count + 8):
        # Estimate the cut-off from a sample, and partition only the scores above it. If too few are, use them all.
        sample_rank = count // 8 + 8
        pool = np.flatnonzero(scores >= np.partition(scores[::16], -sample_rank)[-sample_rank])
        pool, scores = (pool, scores[pool]) if len(pool) >= count else (None, scores)
    cut = np.partition(scores, -count)[-count]
    chosen = scores > cut
    chosen[np.flatnonzero(scores == cut)[np.count_nonzero(chosen) - count :]] = True
    return np.flatnonzero(chosen) if pool is None else pool[chosen]


def run_starts(ordered: Ints) -> Ints:
    """Return the index at which each run of equal values begins."""
    return np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1])))


def spread(starts: Ints, counts: Ints) -> Ints:
    """Return the `counts[i]` integers from each `starts[i]` on, end to end."""
    ends = counts.cumsum(dtype=np.int64)
    return np.repeat(starts - ends + counts, counts) + np.arange(ends[-1] if len(ends) else 0)  # type: ignore[no-any-return]


def among(rows: Ints, allowed: Ints | None) -> Ints:
    """Return those of `rows` that are in the sorted `allowed`. `None` allows all."""
    if allowed is None:
        return rows
    return rows[allowed.searchsorted(rows, side="right") > allowed.searchsorted(rows)]
