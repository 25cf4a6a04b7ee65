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
# Some models find everything close to a text that they cannot make sense of, or to a very short one.
_NONSENSE = ("qwfp zxcv", "blorf snizzle wug", "lorem ipsum dolor", "hmm")
_SHORT = ["Wants brief replies", "Never smokes", "Is left-handed", "Uses Emacs", "Has hay fever", "Likes jazz"]
_SHORT += ["Keeps notes in Obsidian", "Is 34"]
QUERIES, PASSAGES = (*_PAIRS, *_NONSENSE), (*_PAIRS.values(), *_SHORT)


class Landmarks(NamedTuple):
    """Cosines that mean the same whatever the encoder, in rising order."""

    lowest: float
    unrelated: float
    nearly_related: float
    """What few unrelated pairs exceed."""
    related: float
    same: float = 1.0


DEFAULT = Landmarks(-0.13, 0.06, 0.22, 0.47)


class Calibration:
    """An encoder's measure.

    Args:
        queries: Its pooled vectors of `QUERIES`.
        passages: Those of `PASSAGES`.
        echoes: Those of `PASSAGES`, encoded as queries.

    Attributes:
        plain: Its landmarks between vectors as it gives them.
        centred: Its landmarks between a query that `centre` was applied to and a passage.
    """

    def __init__(self, queries: Floats, passages: Floats, echoes: Floats) -> None:
        self._usual_query, self._usual_passage = queries.mean(axis=0), _unit(passages.mean(axis=0))
        self.plain = _landmarks_of(queries, passages, same=1.0)
        same = np.median([self.centre(echo) @ passage for echo, passage in zip(echoes, passages, strict=True)])
        self.centred = _landmarks_of(np.array(list(map(self.centre, queries))), passages, float(same))

    def centre(self, query: Floats) -> Floats:
        """Take from a query's vector what all texts share. Otherwise some passages are close to every query."""
        own = query - self._usual_query
        return _unit(own - (own @ self._usual_passage) * self._usual_passage)


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / max(float(vector @ vector) ** 0.5, 1e-9), np.float32)


def _landmarks_of(queries: Floats, passages: Floats, same: float) -> Landmarks:
    cosines = np.einsum("ik,jk->ij", queries, passages)
    answers = np.eye(len(queries), len(passages), dtype=np.bool_)
    answers[len(_PAIRS) :] = False
    measured = [*np.quantile(cosines[~answers], (0, 0.5, 0.98)), np.median(cosines[answers]), same]
    # A weak model may not keep them in order.
    return Landmarks(*(np.maximum.accumulate(measured) + 1e-4 * np.arange(len(measured))).tolist())


def on_default_scale(cosines: Floats, landmarks: Landmarks) -> Floats:
    """Map each landmark to the default encoder's, and what lies between in proportion."""
    return np.asarray(np.interp(cosines, landmarks, DEFAULT), np.float32)
