"""Pooled int8 vectors, and how common each word piece is."""

import numpy as np
import simsimd

from keepmind.recall.arrays import ALL, Flags, Floats, GrowingArray, Ints
from keepmind.recall.indexing.pieces import PieceCounts


def _dots(query: Ints, matrix: Ints) -> Floats:
    """The int8 query's dot product with each row, on one thread, which BLAS cannot promise."""
    # Never pass `out=`: SimSIMD 6.5 then drops a reference to None, which in the end aborts Python 3.11.
    return np.asarray(simsimd.cdist(query[None], matrix, metric="dot", out_dtype="float32")).reshape(len(matrix))


def _sign_words(matrix: Ints) -> Ints:
    return np.packbits(matrix[:, : matrix.shape[1] // 64 * 64] > 0, axis=1).view(np.uint64)


class Vectors:
    """A vector for each row of the index. A row that has none yet scores zero.

    Attributes:
        identity: That of the encoder which made them.
        count: How many rows have a vector.
        loaded_through: The number of the last passage whose stored vector has been read.
    """

    def __init__(self, identity: str) -> None:
        self.identity = identity
        self.width = width = int(identity.partition(":")[0])
        self.count = 0
        self.loaded_through = 0
        self.unsaved_bits: dict[int, bytes] = {}
        """Token bits of the rows that were encoded for a query, ahead of the backlog."""
        self._matrix = GrowingArray(np.int8, width)
        self._signs = [GrowingArray(np.uint64) for _ in range(width // 64)]
        self._scales = GrowingArray(np.float32)
        self.pieces = PieceCounts()

    @property
    def nbytes(self) -> int:
        return self._matrix.values.nbytes * 9 // 8 + self.pieces.nbytes + 2000 * len(self.unsaved_bits)

    def resize(self, size: int) -> None:
        self._matrix.resize(size)
        for column in self._signs:
            column.resize(size)
        self._scales.resize(size)

    def ready(self, rows: Ints | slice) -> Flags:
        """Tell for each row whether it has a vector."""
        return self._scales.values[rows] > 0

    def put(self, rows: Ints, matrix: Ints) -> None:
        """Fill rows that have no vector yet."""
        squares = np.asarray(simsimd.dot(matrix, matrix), np.float32).reshape(-1)
        self._matrix.values[rows] = matrix
        for column, words in zip(self._signs, _sign_words(matrix).T, strict=True):
            column.values[rows] = words
        self._scales.values[rows] = np.maximum(squares, 1) ** -0.5
        self.count += len(rows)

    def remove(self, rows: Ints) -> None:
        """Take these rows' vectors away, and their word pieces out of the counts."""
        rows = rows[rows < len(self._scales)]
        if len(rows := rows[self.ready(rows)]):
            self._scales.values[rows] = 0
            self.count -= len(rows)
            self.pieces.remove(rows)

    def cosines(self, query: Ints, rows: Ints | slice) -> Floats:
        """Return the cosine between the query and each row's vector."""
        scores = _dots(query, np.ascontiguousarray(self._matrix.values[rows]))
        scores *= self._scales.values[rows]
        scores *= 1 / max(float(_dots(query, query[None])[0]), 1) ** 0.5
        return scores

    def sign_distances(self, query: Ints, rows: Ints | slice = ALL, words: slice = ALL) -> Ints:
        """For each row, how many signs differ from the query's: a rough cosine from an eighth of the bytes.

        `words` chooses among the signs, which are kept in words of 64.
        """
        columns = [column.values[rows] for column in self._signs[words]]
        total = np.zeros(len(self._scales.values[rows]), np.min_scalar_type(64 * len(columns)))
        differing = np.empty(len(total), np.uint64)
        for column, word in zip(columns, _sign_words(query[None])[0][words], strict=True):
            total += np.bitwise_count(np.bitwise_xor(column, word, out=differing))
        return total

    def piece_weights(self, pieces: Ints) -> Floats:
        """Return a weight for each word piece: the fewer passages hold it, the higher."""
        counts = self.pieces.holding(pieces)
        return np.log1p((self.count - counts + 0.5) / (counts + 0.5))
