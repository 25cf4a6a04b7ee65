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
        if len(pieces) >= 3 and len(text.encode()) <= _FEWEST_BYTES_PER_PIECE * len(pieces):
            return False
        words = words_of(text)
        if (guessed := guess(text, words)).is_foreign:
            return not self.languages.isdisjoint(guessed.languages)
        return len(self.languages) > 1 or not self._is_another_language(words)

    def _is_another_language(self, words: Sequence[str]) -> bool:
        """For the languages that have no stop words here: an English tokenizer breaks up nearly all their words."""
        long_words = [word for word in words if len(word) > 3 and word.isalpha()][:24]
        if len(long_words) < 2 or is_plainly_english([word for word in words if len(word) > 2]):
            return False
        return self._pieces_per_word(long_words) >= 2.2

    def _pieces_per_word(self, words: Sequence[str]) -> float:
        return len(self._pieces_of(" ".join(words))) / len(words)
