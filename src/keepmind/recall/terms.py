"""Text as search terms. A term is the 32-bit hash of a folded, stemmed word.

Every word has a plain term, which does not depend on the text around it. In a text that is recognisably German, French
and so on, a word also has a term for its stem in that language. So a wrong guess at the language never hides a word
that is spelt as in the query. Terms are stored with each message: a change to how they are made needs a migration.
"""

import functools
import itertools
import re
import unicodedata
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence

from keepmind.recall.languages import stop_words
from keepmind.recall.languages.detection import ELISION, LANGUAGES, guess, is_plainly_english
from keepmind.recall.languages.stems import compound_parts, stem_by_script, stem_in

_STOP_WORDS = stop_words.ENGLISH | stop_words.CHINESE
_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Scripts written without spaces, and Korean, whose particles join the word.
_UNSPACED = f"{_HAN}\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7a3\u0e01-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3"
_SYMBOLS = "\u2600-\u27bf\U0001f300-\U0001faff"
# `\w` leaves out the vowel signs of Indic scripts.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])"
_JOINERS = "-_./:@'"
WORD = re.compile(rf"[{_UNSPACED}]+|{_LETTER}+(?:[{_JOINERS}]{_LETTER}+)*(?:\+\+|#)?|[{_SYMBOLS}]")
ASCII_WORD = re.compile(rf"[A-Za-z0-9]+(?:[{_JOINERS}][A-Za-z0-9]+)*(?:\+\+|#)?")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_IS_IDEOGRAPH = re.compile(f"[{_HAN}\uac00-\ud7a3]").match
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\u00ad\u200c\u200d\ufe0f]")
_PLAIN_FORMS = str.maketrans(
    {"’": "'", "‐": "-", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D", "ı": "i"}
    | {"æ": "ae", "Æ": "Ae", "œ": "oe", "Œ": "Oe"}
)
_CLITIC = re.compile(r"'(?:s|m|d|re|ve|ll)$")
_PARTS = re.compile(f"[{_JOINERS}]")
_HUMPS = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_IDENTIFIER = re.compile(r"(?=.*\d)(?=.*[^\W\d_]).{5,}|\d{5,}|(?=.*\d{3})[\d-]{6,}|.+[_/@].+|.+\w\.\w{2,}")
_ORDINARY_NUMBER = re.compile(r"\d+(?:st|nd|rd|th|s|-[a-z-]+)|[\d.:]+(?:[ap]m)?(?<!\d{5})")
_LONGEST_CACHED = 64
# Only so many words of a query are stemmed in other languages, which bounds the time that a huge one takes.
_MOST_STEMMED = 256
# What sets the terms of a language's stems, and of the parts of its compounds, apart from plain terms.
_STEM, _PART = "~", "+"
# What sets apart those of a text whose language does not show. It is most often English, where "king" is no part of
# "cooking". So a query looks for them only if it shows another language itself, or for a long stem.
_UNSURE = "?"
_SHORTEST_UNSURE_STEM = 6
# A passage with more words than this would have shown its language.
_FEW_WORDS = 6
# Normalising sorts each run of accents in quadratic time, so a long text is taken in pieces.
_PIECES = re.compile(r"(?s).{1,1000}\S{0,100}")


def words_of(text: str) -> list[str]:
    """The words of a text, without accents, in their own letter case."""
    if text.isascii():
        return ASCII_WORD.findall(text)
    bare = (_ACCENTS.sub("", unicodedata.normalize("NFKD", piece)) for piece in _PIECES.findall(text))
    return WORD.findall("".join(unicodedata.normalize("NFC", piece) for piece in bare).translate(_PLAIN_FORMS))


def terms_of(text: str) -> list[int]:
    """The plain terms of a text, in order and with repeats."""
    return _plain_terms(words_of(text))


def index_terms(text: str) -> list[int]:
    """The terms by which a passage is found: its plain terms, then those of its stems in its own language."""
    words = words_of(text)
    return _plain_terms(words) + stem_terms(words, *stemming_of(text, words))


def generous_terms(text: str) -> list[int]:
    """Like `index_terms`, but for facts, which often leave out the small words that show a language."""
    words = words_of(text)
    return _plain_terms(words) + stem_terms(words, *stemming_of(text, words, is_fact=True))


def query_words(text: str) -> list[tuple[int, ...]]:
    """For each distinct word of a query, the terms of which any one shows that a passage has it.

    Stop words are left out. Each part of a word such as `user_id` counts as a word, and so does each pair of letters
    in a script without spaces.
    """
    found: dict[int, dict[int, None]] = {}
    for _, parts in _query_forms(text):
        for terms in parts:
            found.setdefault(terms[0], {}).update(dict.fromkeys(terms))
    return [tuple(terms) for terms in found.values()]


def terms_by_word(text: str) -> dict[str, tuple[int, ...]]:
    """Like `query_words`, but by each word as it is written, with all of its parts together."""
    return {word: tuple(dict.fromkeys(itertools.chain(*parts))) for word, parts in _query_forms(text) if parts}


def query_terms(text: str) -> list[int]:
    """The distinct terms to look up for a query. The words take turns, so that a list cut short still has them all."""
    turns = itertools.zip_longest(*query_words(text))
    return list(dict.fromkeys(term for turn in turns for term in turn if term is not None))


def terms_of_word(word: str) -> tuple[int, ...]:
    """The plain terms of one word. For a word with parts, such as `user_id`, its own term comes before theirs."""
    return _cached_terms(word) if len(word) <= _LONGEST_CACHED else _word_terms(word)


def terms_of_each(words: Sequence[str]) -> Iterator[tuple[int, ...]]:
    """`terms_of_word` for each of the words."""
    all_short = max(map(len, words), default=0) <= _LONGEST_CACHED
    return map(_cached_terms if all_short else terms_of_word, words)


def stemming_of(text: str, words: Sequence[str], *, is_fact: bool = False) -> tuple[tuple[str, ...], str]:
    """The languages in which a passage or a fact is stemmed, and the mark that those terms get."""
    languages = guess(text, words).languages
    is_unsure = not languages and (is_fact or len(words) <= _FEW_WORDS) and not is_plainly_english(words)
    return (LANGUAGES, _UNSURE) if is_unsure else (languages, "")


def stem_terms(words: Sequence[str], languages: tuple[str, ...], mark: str = "") -> list[int]:
    """The terms of the words' stems in these languages, and of the parts of their compounds."""
    if not languages:
        return []
    return [term for word in words if len(word) <= _LONGEST_CACHED for term in _word_stem_terms(word, languages, mark)]


def identifiers_of(text: str) -> list[int]:
    """Return the terms of words like `POL-654245EF` or `user_id`, for which only an exact match counts."""
    words = (_CLITIC.sub("", word) for word in words_of(text) if len(word) <= 4 * _LONGEST_CACHED)
    found = (word for word in words if not word.isalpha() and _IDENTIFIER.fullmatch(word))
    return [term for word in found if not _ORDINARY_NUMBER.fullmatch(word) for term in terms_of_word(word)[:1]]


def pack(terms: Iterable[int]) -> bytes:
    """Return terms as they are stored: four bytes each."""
    return array("I", terms).tobytes()


def _query_forms(text: str) -> Iterator[tuple[str, list[tuple[int, ...]]]]:
    """Each distinct word of a query, with the terms of each of its parts."""
    words = words_of(text)
    guessed = guess(text, words)
    languages = guessed.languages or (() if is_plainly_english(words) else LANGUAGES)
    # A single word is searched for even if it is a stop word somewhere: it may be a name.
    is_foreign = guessed.is_foreign and (len(words) > 1 or "'" in words[0])
    for place, word in enumerate(dict.fromkeys(_without_stop_words(words, languages) if is_foreign else words)):
        tried = languages if place < _MOST_STEMMED else ()
        yield word, list(_alternatives(word, tried, is_foreign=is_foreign, shows_language=bool(guessed.languages)))


def _plain_terms(words: Sequence[str]) -> list[int]:
    return list(itertools.chain.from_iterable(terms_of_each(words)))


def _word_terms(word: str) -> tuple[int, ...]:
    if word.isascii() and word.isalpha() and word[1:].islower() and (plain := word.lower()) not in _STOP_WORDS:
        return (_hash(stem_by_script(plain)),)
    if _IS_UNSPACED(word):
        singles = [letter for letter in word if (len(word) == 1 or _IS_IDEOGRAPH(letter)) and letter not in _STOP_WORDS]
        return tuple(map(_hash, [word[at : at + 2] for at in range(len(word) - 1)] + singles))
    wholes, parts = _taken_apart(word)
    return tuple(map(_hash, wholes + [stem_by_script(part) for part in parts if part not in _STOP_WORDS]))


def _taken_apart(word: str) -> tuple[list[str], list[str]]:
    """The spellings of a joined word as a whole, and its parts. A simple word is its own only part."""
    folded = _CLITIC.sub("", word.casefold())
    if folded in _STOP_WORDS:
        return [], []
    parts = _PARTS.split(folded)
    wholes = ["-".join(parts)] if len(parts) > 1 else []
    if len(parts) > 1 and len(folded) > 5 and any(letter.isdigit() for letter in folded):
        wholes.append("".join(parts))
    if len(humps := _HUMPS.split(word)) > 1 and len(parts) == 1:
        parts += [hump.casefold() for hump in humps]
    return wholes, parts


@functools.lru_cache(maxsize=50_000)
def _word_stem_terms(word: str, languages: tuple[str, ...], mark: str) -> tuple[int, ...]:
    forms = []
    for part in _taken_apart(word)[1]:
        stems, halves = _stems_and_halves(part, languages)
        forms += [_STEM + stem for stem in stems] + [_PART + half for half in halves]
    return tuple(_hash(mark + form) for form in forms)


def _stems_and_halves(part: str, languages: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """A simple word's stems in these languages, and those of the words that it may be made of."""
    if not (2 < len(part) <= _LONGEST_CACHED and part.isascii() and part.isalpha()):
        return [], []
    languages = tuple(language for language in languages if part not in stop_words.BY_LANGUAGE[language])
    stems = dict.fromkeys(stem_in(language, part) for language in languages)
    halves = dict.fromkeys(half for language in languages for half in compound_parts(language, part))
    return list(stems), [half for half in halves if half not in stems]


def _without_stop_words(words: Sequence[str], languages: tuple[str, ...]) -> Iterator[str]:
    def is_stop_word(word: str) -> bool:
        return any(word.casefold() in stop_words.BY_LANGUAGE[language] for language in languages)

    all_capitals = all(word.isupper() for word in words)
    for place, whole in enumerate(words):
        word = whole[elided.end() :] if (elided := ELISION.match(whole)) else whole
        is_abbreviation = len(word) > 1 and word.isupper() and not all_capitals
        is_name = place > 0 and word.istitle() and word.lower() in stop_words.NAMES
        parts = word.split("-")
        if is_abbreviation or is_name or not (any(map(is_stop_word, parts)) and all(map(str.isalpha, parts))):
            yield word
        else:  # Such as "habites-tu".
            yield from itertools.filterfalse(is_stop_word, parts)


def _alternatives(
    word: str, languages: tuple[str, ...], *, is_foreign: bool, shows_language: bool
) -> Iterator[tuple[int, ...]]:
    if _IS_UNSPACED(word):
        yield from ((term,) for term in terms_of_word(word))
        return
    wholes, parts = _taken_apart(word)
    if not (parts := [part for part in parts if part not in _STOP_WORDS]) and wholes:
        yield tuple(map(_hash, wholes))
    for part in parts:
        stems, halves = _stems_and_halves(part, languages)
        marked = [(mark, stem) for stem in stems for mark in (_STEM, _PART)] + [(_STEM, half) for half in halves]
        forms = [stem_by_script(part), *wholes]
        for mark, stem in marked:
            forms.append(mark + stem)
            if shows_language or len(stem) >= _SHORTEST_UNSURE_STEM:
                forms.append(_UNSURE + mark + stem)
        # A passage whose language was missed has only plain terms, and one of them may be the stem itself.
        forms += stems if is_foreign else []
        yield tuple(dict.fromkeys(map(_hash, forms)))


_cached_terms = functools.lru_cache(maxsize=50_000)(_word_terms)


def _hash(form: str) -> int:
    return zlib.crc32(form.encode(errors="replace"))
