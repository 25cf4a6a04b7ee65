"""How much of a fact's text each of a caller's messages holds, judged by the stored terms."""

import math
from collections import defaultdict
from typing import NamedTuple

from keepmind.facts.wording import telling_terms
from keepmind.forgetting.signs import CALENDAR, naming_terms
from keepmind.recall.indexing import passages
from keepmind.recall.terms import identifiers_of, pack, terms_of
from keepmind.store.database import Transaction

# A term is rare while it is in no more messages than this, or than this share of them.
_RARE_COUNT, _RARE_SHARE = 30, 0.02


class Overlap(NamedTuple):
    share: float
    """How much of the fact's weight the message holds, from 0 to 1."""
    one_word: bool = False
    """Whether the match is a single word or name, which may be there for another reason."""


class Corpus:
    """The messages that hold any of the wanted terms, archived and withheld ones included."""

    def __init__(self, tx: Transaction, caller: str, wanted: set[int]) -> None:
        self.size = 0
        self._holders: defaultdict[int, set[str]] = defaultdict(set)
        self._passages: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        for number, message_id, said in passages.all_terms(tx, caller):
            self.size += 1
            if held := wanted.intersection(memoryview(said).cast("I")):
                self._passages[message_id][number] = said
                for term in held:
                    self._holders[term].add(message_id)

    @property
    def holds_any(self) -> bool:
        return bool(self._passages)

    def is_rare(self, term: int) -> bool:
        return len(self._holders[term]) <= max(_RARE_COUNT, _RARE_SHARE * self.size)

    def overlaps(self, text: str, kept: set[int]) -> dict[str, Overlap]:
        """The messages that may tell of the text. `kept` has the terms of the facts that stay."""
        telling, sequence = telling_terms(text), terms_of(text)
        own = telling - kept - CALENDAR or telling
        weights = {term: math.log(2 + self.size / max(len(self._holders[term]), 1)) for term in telling}
        total = sum(weights.values())
        found = {}
        for id in self._holding_rare(own):
            held = max(([weights[term] for term in telling & near] for near in self._stretches(id)), key=sum)
            found[id] = Overlap(sum(held) / total, one_word=len(held) < 2)
        for id in self._holding_rare(naming_terms(text) & own):
            found[id] = Overlap(1.0, one_word=found[id].one_word)
        sure = self._holding_rare(own.intersection(identifiers_of(text)))
        if len(sequence) > 1:
            # However often a fact was repeated, its phrase gives it away, and so do all of its words together.
            phrase, words = pack(sequence), set(sequence)
            for id in set.intersection(*(self._holders[term] for term in words)):
                together = len(telling) > 1 and any(words <= near for near in self._stretches(id))
                if together or phrase in b"".join(self._passages[id].values()):
                    sure.add(id)
        return found | dict.fromkeys(sure, Overlap(1.0))

    def _holding_rare(self, terms: set[int]) -> set[str]:
        return set[str]().union(*(self._holders[term] for term in terms if self.is_rare(term)))

    def _stretches(self, id: str) -> list[set[int]]:
        """The terms of each passage and the next. Words that stand pages apart state nothing together."""
        parts = self._passages[id]
        return [set(memoryview(said + parts.get(number + 1, b"")).cast("I")) for number, said in parts.items()]
