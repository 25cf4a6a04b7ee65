"""Telling which Latin-script language a text is in, by its stop words and its letters."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from keepmind.recall.languages.stop_words import ALSO_ENGLISH, BY_LANGUAGE, ENGLISH, IN_ENGLISH_NAMES

LANGUAGES = tuple(BY_LANGUAGE)
ELISION = re.compile(r"(?i)(?:[cdjlmnst]|qu|un|all|dall|dell|nell|sull)'(?=[aeiouhy])")
"""The short word that French and Italian join to the next, as in `j'habite`."""

_LETTERS = {
    "german": "äöüß",
    "french": "àâçèéêëîôùûœ",
    "spanish": "áéíñóú¿¡",
    "italian": "àèéìòù",
    "portuguese": "àáâãçéêíóôõú",
    "dutch": "ëï",
}
_MARKED_LETTER = re.compile(f"[{''.join(_LETTERS.values())}]")
_ENGLISH = ENGLISH | ALSO_ENGLISH
_LANGUAGES_OF = {
    word: [language for language, words in BY_LANGUAGE.items() if word in words]
    for word in frozenset[str]().union(*BY_LANGUAGE.values())
}
# A word in capitals, such as `DAS`, is an abbreviation.
_FOREIGN = frozenset(form for word in _LANGUAGES_OF.keys() - _ENGLISH for form in (word, word.capitalize()))
_ELIDED = re.compile(r"'(?<![^cdjlmnstuCDJLMNST]')[aeiouhy]")
# With this many of another language's own stop words, a text is partly in it, however much English it has.
_ENOUGH_FOR_A_PART = 3


class Guess(NamedTuple):
    """What a text's small words say about its language.

    Attributes:
        languages: The languages other than English that it is written in, at least in part. There are several if
            the text is too short to tell them apart.
        is_foreign: Whether those outweigh English.
    """

    languages: tuple[str, ...] = ()
    is_foreign: bool = False


_NO_SIGN = Guess()


def guess(text: str, words: Sequence[str]) -> Guess:
    """Guess the language of `text`, whose words are `words`. It is quick for English, which every append asks about."""
    if text.isupper() and len(words) > 2:
        text, words = text.lower(), [word.lower() for word in words]
    letters = set() if text.isascii() else set(_MARKED_LETTER.findall(text))
    if not letters and _FOREIGN.isdisjoint(words) and not _ELIDED.search(text.replace("’", "'")):
        return _NO_SIGN
    small = {_small_word(word) for word in set(words)}
    votes = Counter(language for word in small for language in _LANGUAGES_OF.get(word, ()))
    outside_names = {word.lower() for word, following in itertools.pairwise(words) if following.islower()}
    own = len((small & _FOREIGN) - (IN_ENGLISH_NAMES - outside_names))
    # One accent settles a tie. Alone it says little, as English has "café" and "Zürich".
    scores = {name: votes[name] + 0.5 * (not letters.isdisjoint(_LETTERS[name])) for name in LANGUAGES}
    best = max(scores.values())
    leads = best > len(small & _ENGLISH)
    if not (leads or own >= _ENOUGH_FOR_A_PART):
        return _NO_SIGN
    return Guess(tuple(name for name in LANGUAGES if scores[name] == best), leads and (own > 0 or best > 2))


def is_plainly_english(words: Sequence[str]) -> bool:
    """Whether one of the words is a stop word of English and of no other language here."""
    return any((small := word.lower()) in ENGLISH and small not in _LANGUAGES_OF for word in words)


def _small_word(word: str) -> str:
    if "'" in word and (elided := ELISION.match(word)):
        return elided[0].lower()
    return word.lower() if word[1:].islower() or len(word) == 1 else word
