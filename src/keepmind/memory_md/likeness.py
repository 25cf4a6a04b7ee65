"""Telling a reworded line that has lost its marker from a new one.

A wrong guess keeps an old text in a history, and the edit's notes say so. No guess would forget the fact for good.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from keepmind.facts.wording import telling_terms

Place = tuple[str | None, str | None]
"""A topic, and the nearest fact above that stays in it."""

_MAX_PAIRS = 250_000
_ALIKE = 0.45
_SUBJECT = re.compile(r"\A(?:the )?user(?:'s)? ")


@dataclass(frozen=True)
class Wording:
    place: Place
    trigrams: frozenset[str]
    terms: frozenset[int]

    @classmethod
    def of(cls, text: str, place: Place) -> "Wording":
        padded = f" {_SUBJECT.sub('', text.casefold())} "
        trigrams = frozenset(padded[at : at + 3] for at in range(len(padded) - 2))
        return cls(place, trigrams, frozenset(telling_terms(text)))

    def likeness(self, other: "Wording", *, anywhere: bool) -> float:
        """0 without two signs of three: the same place, a like spelling, and mostly the same telling words."""
        spelling = 2 * len(self.trigrams & other.trigrams) / (len(self.trigrams) + len(other.trigrams))
        same_place = self.place == other.place
        same_words = 2 * len(self.terms & other.terms) > min(len(self.terms), len(other.terms))
        signs = (same_place or anywhere) + (spelling >= _ALIKE) + same_words
        return spelling + (same_place + same_words) / 4 if signs >= 2 else 0


def places(lines: Iterable[tuple[str | None, str | None]]) -> list[Place]:
    """The place of each line, given its topic and, if it stays, its fact."""
    above: dict[str | None, str | None] = {}
    found = []
    for topic, fact_id in lines:
        found.append((topic, above.get(topic)))
        above[topic] = fact_id or above.get(topic)
    return found


def pair_up(lines: Mapping[int, Wording], facts: Mapping[str, Wording], *, anywhere: bool) -> dict[int, str]:
    """The fact that each line rewords. The closest pairs choose first."""
    if len(lines) * len(facts) > _MAX_PAIRS:
        return {}
    scored = [
        (score, line, fact_id)
        for line, ours in lines.items()
        for fact_id, theirs in facts.items()
        if (score := ours.likeness(theirs, anywhere=anywhere))
    ]
    pairs: dict[int, str] = {}
    taken: set[str] = set()
    for _, line, fact_id in sorted(scored, key=lambda each: -each[0]):
        if line not in pairs and fact_id not in taken:
            pairs[line] = fact_id
            taken.add(fact_id)
    return pairs
