"""Which passages are worth reading, judged by their stored terms and vectors."""

import math

import numpy as np

from keepmind.forgetting.telling.likeness import Weights
from keepmind.forgetting.telling.subject import SURE_SHARE, Subject
from keepmind.forgetting.telling.wording import EVERYDAY_WEIGHT, ORDINARY_WEIGHT, SPECIAL_WEIGHT, Wording
from keepmind.recall.arrays import Floats, Ints, largest
from keepmind.recall.sweep import Sweep

_SHORTLIST = 24
# A word is rare while it is in no more passages than this.
_RARE = 30
# A small store cannot say which words are common. So some passages are imagined, of which so many have such a word.
_IMAGINED, _IMAGINED_WITH = 200, {EVERYDAY_WEIGHT: 20, ORDINARY_WEIGHT: 4, SPECIAL_WEIGHT: 1}


class Candidates:
    """Passages, by their numbers.

    Attributes:
        stating: All that have enough of the words, or an exact value.
        echoing: For the term of each distinctive word, all that have it.
        rare: Those of `echoing` whose word is rare.
        weights: For each wording, the weights of its words. The rarer a word is here, the more it weighs.
        nearest: The few that are nearest by words or by their vectors, each with its share of each wording.
    """

    def __init__(self, sweep: Sweep, subject: Subject) -> None:
        self.stating: set[int] = set()
        self.echoing: dict[int, list[int]] = {}
        self.rare: set[int] = set()
        self.weights: dict[Wording, Weights] = {}
        shares = {wording: self._add(sweep, subject, wording) for wording in subject.wordings}
        rows = {row for each in shares.values() for row in largest(each, _SHORTLIST).tolist() if each[row]}
        for encoded in subject.meaning.wordings.values() if subject.meaning else ():
            rows.update(sweep.nearest(encoded.written.quantised(), _SHORTLIST).tolist())
            rows.update(sweep.newest_unencoded().tolist())
        self.nearest = {
            int(sweep.numbers[row]): {wording: float(each[row]) for wording, each in shares.items()} for row in rows
        }

    def _add(self, sweep: Sweep, subject: Subject, wording: Wording) -> Floats:
        """Note what has this wording's values and words, and return every passage's share of it."""
        size = len(sweep.numbers)
        for way in (way for value in wording.values for way in value.lookups):
            self.stating.update(sweep.numbers[sweep.holding_all(way)].tolist())
        holders = {word: _holders(sweep, ways) for word, ways in wording.lookups.items()}
        rarity = {
            word: math.log((sweep.count + _IMAGINED) / (len(rows) + _IMAGINED_WITH[word.weight]))
            for word, rows in holders.items()
        }
        total = sum(rarity.values())
        self.weights[wording] = {word: each / total for word, each in rarity.items()}
        held, shares = np.zeros((2, size), np.float32)
        for word, rows in holders.items():
            held[rows] += word.weight
            shares[rows] += self.weights[wording][word]
        if wording.words:
            self.stating.update(sweep.numbers[held >= _least_weight(wording)].tolist())
        for word in subject.distinctive(wording) or subject.own_words(wording):
            self.echoing[word.term] = numbers = sweep.numbers[holders[word]].tolist()
            if len(numbers) <= _RARE:
                self.rare.update(numbers)
        return shares


def _holders(sweep: Sweep, ways: list[list[set[int]]]) -> Ints:
    return np.unique(np.concatenate([sweep.holding_all(way) for way in ways]))


def _least_weight(wording: Wording) -> float:
    telling = [word.weight for word in wording.words if word.weight > EVERYDAY_WEIGHT]
    return (telling[0] if len(telling) == 1 else SURE_SHARE * wording.weight) - 1e-4
