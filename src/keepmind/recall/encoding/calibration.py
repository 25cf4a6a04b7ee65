"""Putting another encoder's cosines on the default encoder's scale.

One model gives unrelated texts a cosine near 0 and another near 0.8. So each model scores the same few texts, and its
scores are mapped to those that the default encoder gave them. The texts are model-written.
"""

from typing import NamedTuple

import numpy as np

from keepmind.recall.arrays import Floats

# Each query is answered by its own passage, and has nothing to do with the others.
_PAIRS = {
    "Which instrument does he play?": "Practises the cello every evening",
    "what is wrong with the car": "The brakes squeak and the engine stalls at traffic lights.",
    "pets": "Has two cats and an old spaniel",
    "When is the rent due?": "My landlord wants the payment on the first of each month.",
    "database backup": "We dump the Postgres tables to cold storage every night.",
    "Any advice for growing vegetables?": "Planted tomatoes and beans in the garden",
    "trouble sleeping": "I lie awake until three most nights.",
    "Where did they go on holiday?": "They spent two weeks of the summer on a beach in Crete.",
    "her profession": "Works as a tax lawyer",
    "How do I bake bread?": "Knead the dough, let it rise, and put it in a hot oven.",
    "football results": "Our team lost the match two to one.",
    "Will it be cold tomorrow?": "The forecast says snow and a hard frost.",
}
# Some models find everything close to a text that they cannot make sense of.
_NONSENSE = ("qwfp zxcv", "blorf snizzle wug", "lorem ipsum dolor", "hmm")
QUERIES, PASSAGES = (*_PAIRS, *_NONSENSE), tuple(_PAIRS.values())


class Landmarks(NamedTuple):
    """Cosines that mean the same whatever the encoder, in rising order."""

    lowest: float
    unrelated: float
    nearly_related: float
    """What few unrelated pairs exceed."""
    related: float
    same: float = 1.0


DEFAULT = Landmarks(-0.13, 0.05, 0.22, 0.48)


def landmarks_of(queries: Floats, passages: Floats) -> Landmarks:
    """Measure an encoder by its pooled vectors of `QUERIES` and `PASSAGES`."""
    cosines = np.einsum("ik,jk->ij", queries, passages)
    answers = np.eye(len(queries), len(passages), dtype=np.bool_)
    measured = [*np.quantile(cosines[~answers], (0, 0.5, 0.98)), np.median(cosines[answers]), 1.0]
    # A weak model may not keep them in order.
    return Landmarks(*(np.maximum.accumulate(measured) + 1e-4 * np.arange(len(measured))).tolist())


def on_default_scale(cosines: Floats, landmarks: Landmarks) -> Floats:
    """Map each landmark to the default encoder's, and what lies between in proportion."""
    return np.asarray(np.interp(cosines, landmarks, DEFAULT), np.float32)
