"""The words by which a text gives a fact away."""

import re

from keepmind.facts.wording import EVERYDAY, GERMAN, telling_terms
from keepmind.recall.terms import identifiers_of, terms_of, terms_of_word, words_of

CALENDAR = frozenset(
    terms_of(
        """
        monday tuesday wednesday thursday friday saturday sunday
        january february march april may june july august september october november december
        """
    )
)


def naming_terms(text: str) -> set[int]:
    """Terms that point to the fact on their own: identifiers, long numbers and names inside a sentence."""
    found = set(identifiers_of(text))
    capitals_name = not GERMAN.search(text)
    for sentence in re.split(r"[.!?\n]\s", text):
        for index, word in enumerate(words_of(sentence)):
            is_number = word.isdecimal() and len(word) >= 4 and not re.fullmatch(r"(19|20)\d\d", word)
            if is_number or (capitals_name and index and len(word) > 2 and word[0].isupper()):
                found.update(terms_of_word(word)[:1])
    return found - EVERYDAY - CALENDAR


class Signs:
    """A quick, loose test of whether a text tells of a fact: one of its names, or half of its telling words."""

    def __init__(self, fact: str) -> None:
        self._telling, self._names = telling_terms(fact), naming_terms(fact)

    def found_in(self, terms: set[int]) -> bool:
        return bool(self._names & terms) or len(self._telling & terms) * 2 >= len(self._telling) > 0
