"""Whether a store has evidence for a request. Ranking cannot tell, because its scores are relative."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from keepmind.recall.arrays import Flags, Floats
from keepmind.recall.indexing.index import Index
from keepmind.recall.terms import terms_by_word

# The best cosine, and the best share of the query's words, below which there is no evidence and above which it is sure.
_COSINES, _SHARES, _SHARES_BESIDE_MEANING = (0.3, 0.42), (0.25, 0.5), (0.6, 0.9)
# A passage with this cosine or this share is clearly about the query.
CLEAR_COSINE, CLEAR_SHARE = 0.55, 0.65
# A share is of the query's heaviest words alone, or no passage could hold enough of a long request.
_WEIGHED_WORDS, _MOST_WORDS = 10, 200
# A word is rare in a store while no more passages hold it than this, or than this part of them.
_RARE_COUNT, _RARE_PART = 3, 0.002


class WordEvidence(NamedTuple):
    """How each row of an index matches the words of a query.

    Attributes:
        has_words: Whether the query has any word to look for.
        shares: How much of the words' weight the row holds, from 0 to 1.
        has_rare_word: Whether it holds a word that is rare both in the store and in the language.
    """

    has_words: bool
    shares: Floats
    has_rare_word: Flags


def word_evidence(index: Index, subject: str, is_unusual: Callable[[str], bool]) -> WordEvidence:
    """Look up the words of `subject`. `is_unusual` tells whether a word is rare in the language."""
    shares, rare = np.zeros(len(index), np.float32), np.zeros(len(index), np.bool_)
    weights = []
    words = {terms: word for word, terms in itertools.islice(terms_by_word(subject).items(), _MOST_WORDS)}
    for terms, word in words.items():
        holders = [index.postings.holding(term) for term in terms]
        rows, count = np.concatenate(holders), min(max(map(len, holders)), index.count)
        weights.append(math.log(1 + (index.count - count + 0.5) / (count + 0.5)) + 1)
        shares[rows] += weights[-1]
        if 0 < count <= max(_RARE_COUNT, _RARE_PART * index.count) and is_unusual(word):
            rare[rows] = True
    shares /= sum(sorted(weights)[-_WEIGHED_WORDS:]) or 1
    return WordEvidence(bool(weights), shares, rare)


def strength(best_cosine: float | None, best_share: float, *, all_encoded: bool) -> float:
    """Return from 0 to 1 how sure it is that the store has evidence. `best_cosine` is `None` without a vector."""
    words_alone = best_cosine is None or not all_encoded
    by_words = np.interp(best_share, _SHARES if words_alone else _SHARES_BESIDE_MEANING, (0, 1))
    return float(max(by_words, np.interp(best_cosine or 0, _COSINES, (0, 1))))
