"""Late interaction: a query's token vectors against the sign bits of passages' tokens."""

import numpy as np

from keepmind.recall.arrays import Floats, Ints
from keepmind.recall.ranking.integer_product import product

# Bounds the memory that a long query with a high limit takes.
_PASSAGES_AT_ONCE = 128


def late_interaction(tokens: Floats, weights: Floats, passages: list[bytes]) -> Floats:
    """For each passage: each query token's best match among its tokens, averaged with the weights."""
    whole = np.rint(tokens * (127 / np.abs(tokens).max(axis=1, keepdims=True)))
    columns = whole.T.astype(np.int8, order="C")
    parts = (passages[start : start + _PASSAGES_AT_ONCE] for start in range(0, len(passages), _PASSAGES_AT_ONCE))
    # Bits stand for ±1, and q·(2b - 1) is 2 q·b - Σq.
    best = 2 * np.concatenate([_best_products(columns, part) for part in parts], dtype=np.float32) - whole.sum(axis=1)
    shares = weights / (weights.sum() * np.sqrt(np.einsum("ij,ij->i", whole, whole) * len(columns)))
    return np.einsum("ij,j->i", best, shares)  # type: ignore[no-any-return]


def _best_products(columns: Ints, passages: list[bytes]) -> Ints:
    stride = (len(columns) + 7) // 8
    packed = np.frombuffer(b"".join(passages), np.uint8).reshape(-1, stride)
    products = product(np.unpackbits(packed, axis=1, count=len(columns)), columns)
    lengths = np.fromiter(map(len, passages), np.intp, len(passages)) // stride
    ends = lengths.cumsum()
    # Pad all passages to one length with their last token: `max` over an axis is far quicker than `reduceat`.
    rows = np.minimum(ends - lengths + np.arange(lengths.max())[:, None], ends - 1)
    return products.take(rows, axis=0).max(axis=0)  # type: ignore[no-any-return]
