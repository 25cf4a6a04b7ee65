"""Stems of words, and the parts of compounds."""

import re
import threading
import unicodedata

import Stemmer

from keepmind.recall.languages.stop_words import BY_LANGUAGE

_STEMMERS = {language: Stemmer.Stemmer(language, 0) for language in ("english", *BY_LANGUAGE)}
_BY_SCRIPT = {
    script: Stemmer.Stemmer(language, 0)
    for script, language in {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}.items()
}
_stemming = threading.Lock()
_SHORT_I = re.compile("(?<=[аеиоуыэюя])и$")
# Snowball knows many endings by their accents, which are gone by now. What it leaves of them is vowels.
_LAST_VOWELS = re.compile(r"(?<=...)[aeiou]{1,3}$")
# It also leaves the endings of "wohnt", "gewohnt", "habitons" and "habitent", and an s on "fietsen" but not on "fiets".
_LEFT_OVER = {
    "german": re.compile(r"(?:ge(?=.{4}))?(.{3,}[^aeiou])t"),
    "french": re.compile(r"(.{4,}?)(?:on|ent)"),
    "dutch": re.compile(r"(.{3,}[^aeiou])s"),
}
_COMPOUNDING = ("german", "dutch")
_SYLLABLE_START = re.compile(r"(?:sch[lmnrw]?|s[pt]r?|[bfgkpv][lr]|pf[lr]?|[dtw]r|kn|zw|ch|ph|th|sl|[^aeiou])?[aeiouy]")
_SHORTEST_PART, _SHORTEST_STEM, _LONGEST_COMPOUND = 4, 3, 32


def stem_by_script(word: str) -> str:
    """Stem a word as the most common language of its script. For Latin letters that is English."""
    with _stemming:
        if word.isascii():
            return str(_STEMMERS["english"].stemWord(word))
        stemmer = _BY_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0], _STEMMERS["english"])
        # Removing accents turned й into и. Put it back, because the stemmer knows Russian endings by it.
        return str(stemmer.stemWord(_SHORT_I.sub("й", word))) or word


def stem_in(language: str, word: str) -> str:
    """Stem a word, in lower case and without accents, as one of `detection.LANGUAGES`."""
    with _stemming:
        stem = str(_STEMMERS[language].stemWord(word))
    if language in _LEFT_OVER and (shorter := _LEFT_OVER[language].fullmatch(stem)):
        stem = shorter[1]
    return _LAST_VOWELS.sub("", stem)


def compound_parts(language: str, word: str) -> list[str]:
    """The stems of both halves, for each place at which the word could be two words joined.

    No dictionary says which place is right. The wrong halves are no words, so nothing looks for them.
    """
    if language not in _COMPOUNDING or len(word) > _LONGEST_COMPOUND:
        return []
    cuts = (at for at in range(_SHORTEST_PART - 1, len(word) - _SHORTEST_PART + 1) if _SYLLABLE_START.match(word, at))
    halves = (half for at in cuts for half in (word[:at], word[at:]) if half not in BY_LANGUAGE[language])
    stems = dict.fromkeys(stem_in(language, half) for half in halves if len(half) >= _SHORTEST_PART)
    return [stem for stem in stems if len(stem) >= _SHORTEST_STEM]
