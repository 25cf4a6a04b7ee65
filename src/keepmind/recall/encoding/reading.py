"""Which texts an encoder can read, judged by how its tokenizer cuts them up.

A model that does not know a language gives all texts in it similar vectors. Ranking by those would bury what keywords
find, so such a text is matched by keywords alone.
"""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from keepmind.recall.languages.detection import guess, is_plainly_english
from keepmind.recall.terms import words_of

_FEWEST_BYTES_PER_PIECE = 2.2
_ENGLISH_START = re.compile(
    r"I(?:'[mvdl]| [a-z])|(?:Am|Do|Can|Did) I\b|(?:It|We|He|She|You|They)'(?:s|re|ve)\b|(?:My|Our) "
)
_THIRD_PERSON = re.compile(r"([A-Z][a-z]{2,})s")
# A word that is no name, with an accent that English does not borrow as it does those of "café" and "jalapeño".
_FOREIGN_ACCENT = re.compile(r"\b(?![A-ZÀ-Þ])\w{0,30}(?![çèéêîïñû])[ß-öø-\u024f\u1e00-\u1eff]")
_NOT_LATIN = re.compile(r"[^\W\x00-\u024f\u1e00-\u1eff]")
# A tokenizer that was trained on a language has one piece for most words as common as these.
_COMMON_WORDS = {
    "german": "heute immer vielleicht zwischen wissen machen kommen wichtig",
    "french": "toujours beaucoup travail pourquoi savoir prendre semaine besoin",
    "spanish": "siempre trabajo tiempo entonces hacer decir semana ahora",
    "italian": "sempre lavoro giorno allora sapere prendere settimana anche",
    "portuguese": "sempre trabalho depois ainda fazer dizer semana agora",
    "dutch": "altijd vandaag misschien tussen weten maken komen belangrijk",
}


class Vocabulary:
    """What a tokenizer shows of the languages that its model knows.

    Args:
        pieces_of: Gives a text's pieces, without the start and end markers.
        unknown: The pieces that stand for a character that the tokenizer lacks.
    """

    def __init__(self, pieces_of: Callable[[str], list[int]], unknown: Collection[int | None]) -> None:
        self._pieces_of = pieces_of
        self._unknown = frozenset(unknown)
        self._has_every_script = self._unknown.isdisjoint(pieces_of("记忆 ความทรงจำ"))

    @cached_property
    def languages(self) -> frozenset[str]:
        """Those of `detection.LANGUAGES` that the model knows."""
        return frozenset(name for name, words in _COMMON_WORDS.items() if self._pieces_per_word(words.split()) < 1.5)

    def covers(self, text: str, pieces: Sequence[int]) -> bool:
        """Whether the model can read `text`, of which it made these pieces."""
        if not pieces or sum(piece in self._unknown for piece in pieces) > 0.3 * len(pieces):
            return False
        if not self._has_every_script and len(_NOT_LATIN.findall(text)) > 0.3 * len(text):
            return False
        words = words_of(text)
        guessed = guess(text, words)
        if not guessed.is_foreign and self._begins_in_english(words):
            return True
        if len(pieces) >= 3 and len(text.encode()) <= _FEWEST_BYTES_PER_PIECE * len(pieces):
            return False
        if guessed.is_foreign:
            return not self.languages.isdisjoint(guessed.languages)
        return len(self.languages) > 1 or not self._is_another_language(text, words)

    def _begins_in_english(self, words: Sequence[str]) -> bool:
        """A short English text can have as many pieces as gibberish: "I'm coeliac", "Takes ibuprofen"."""
        if _ENGLISH_START.match(" ".join(words[:2])):
            return True
        # A fact often begins with a verb, whose plain form an English vocabulary has.
        verb = _THIRD_PERSON.fullmatch(words[0]) if len(words) > 1 and not self.languages else None
        return verb is not None and len(self._pieces_of(verb[1])) == 1

    def _is_another_language(self, text: str, words: Sequence[str]) -> bool:
        """For the languages that have no stop words here: an English tokenizer breaks up nearly all their words."""
        if is_plainly_english([word for word in words if len(word) > 2]):
            return False
        if _FOREIGN_ACCENT.search(text):
            return True
        if len(long_words := [word for word in words if len(word) > 3 and word.isalpha()][:24]) < 2:
            return False
        pieces, letters = self._pieces_per_word(long_words), sum(map(len, long_words)) / len(long_words)
        # Technical English breaks up too, but into longer pieces.
        return pieces >= 2.2 and letters / pieces < 2.9

    def _pieces_per_word(self, words: Sequence[str]) -> float:
        return len(self._pieces_of(" ".join(words))) / len(words)
