"""Text as search terms. A term is the 32-bit hash of a folded, stemmed word.

Terms are stored with each message, so a change to how they are made needs a migration.
"""

import functools
import itertools
import re
import threading
import unicodedata
import zlib
from array import array
from collections.abc import Iterable

import Stemmer

_STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are aren't as at be because been before being both but by can can't
    cannot could couldn't did didn't do does doesn't doing don't during each for from had hadn't has hasn't have
    haven't having he her here hers herself him himself his how i if in into is isn't it its itself just me more most
    my myself no nor not of on once only or other our ours ourselves own same she should shouldn't so some such than
    that the their theirs them themselves then there these they this those through to too until very was wasn't we
    were weren't what when where which while who whom whose why will with won't would wouldn't you your yours yourself
    的 了 是 在 我 你 他 她 它 们 吗 呢 啊 和 有 这 那 什 么 不 就 也 都 个 一
    """.split()  # noqa: SIM905
)
_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Scripts written without spaces, and Korean, whose particles join the word.
_UNSPACED = f"{_HAN}\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7a3\u0e01-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3"
_SYMBOLS = "\u2600-\u27bf\U0001f300-\U0001faff"
# `\w` leaves out the vowel signs of Indic scripts.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])"
_JOINERS = "-_./:@'"
WORD = re.compile(rf"[{_UNSPACED}]+|{_LETTER}+(?:[{_JOINERS}]{_LETTER}+)*(?:\+\+|#)?|[{_SYMBOLS}]")
_ASCII_WORD = re.compile(rf"[A-Za-z0-9]+(?:[{_JOINERS}][A-Za-z0-9]+)*(?:\+\+|#)?")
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

_english = Stemmer.Stemmer("english", 0)
# Each of these scripts is stemmed as its most common language. Latin letters are stemmed as English.
_STEMMERS = {
    script: Stemmer.Stemmer(language, 0)
    for script, language in {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}.items()
}
_SHORT_I = re.compile("(?<=[аеиоуыэюя])и$")
# Normalising sorts each run of accents in quadratic time, so a long text is taken in pieces.
_PIECES = re.compile(r"(?s).{1,1000}\S{0,100}")
_stemming = threading.Lock()


def words_of(text: str) -> list[str]:
    """The words of a text, without accents, in their own letter case."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    bare = (_ACCENTS.sub("", unicodedata.normalize("NFKD", piece)) for piece in _PIECES.findall(text))
    return WORD.findall("".join(unicodedata.normalize("NFC", piece) for piece in bare).translate(_PLAIN_FORMS))


def terms_of(text: str) -> list[int]:
    """The terms of a text, in order and with repeats."""
    words = words_of(text)
    all_short = max(map(len, words), default=0) <= _LONGEST_CACHED
    return list(itertools.chain.from_iterable(map(_cached_terms if all_short else terms_of_word, words)))


def query_terms(text: str) -> list[int]:
    """The distinct terms to look up in an index for a query."""
    return list(dict.fromkeys(terms_of(text)))


def terms_of_word(word: str) -> tuple[int, ...]:
    """Return the terms of one word. For a word with parts, such as `user_id`, its own term comes before theirs."""
    return _cached_terms(word) if len(word) <= _LONGEST_CACHED else _word_terms(word)


def identifiers_of(text: str) -> list[int]:
    """Return the terms of words like `POL-654245EF` or `user_id`, for which only an exact match counts."""
    words = (_CLITIC.sub("", word) for word in words_of(text) if len(word) <= 4 * _LONGEST_CACHED)
    found = (word for word in words if not word.isalpha() and _IDENTIFIER.fullmatch(word))
    return [term for word in found if not _ORDINARY_NUMBER.fullmatch(word) for term in terms_of_word(word)[:1]]


def pack(terms: Iterable[int]) -> bytes:
    """Return terms as they are stored: four bytes each."""
    return array("I", terms).tobytes()


def _word_terms(word: str) -> tuple[int, ...]:
    if word.isascii() and word.isalpha() and word[1:].islower() and (plain := word.lower()) not in _STOP_WORDS:
        with _stemming:
            return (_hash(_stem(plain)),)
    if _IS_UNSPACED(word):
        singles = [letter for letter in word if (len(word) == 1 or _IS_IDEOGRAPH(letter)) and letter not in _STOP_WORDS]
        return tuple(map(_hash, [word[at : at + 2] for at in range(len(word) - 1)] + singles))
    folded = _CLITIC.sub("", word.casefold())
    if folded in _STOP_WORDS:
        return ()
    parts = _PARTS.split(folded)
    forms = ["-".join(parts)] if len(parts) > 1 else []
    if len(parts) > 1 and len(folded) > 5 and any(letter.isdigit() for letter in folded):
        forms.append("".join(parts))
    if len(humps := _HUMPS.split(word)) > 1 and len(parts) == 1:
        parts += [hump.casefold() for hump in humps]
    with _stemming:
        forms += [_stem(part) for part in parts if part not in _STOP_WORDS]
    return tuple(map(_hash, forms))


def _stem(word: str) -> str:
    if word.isascii():
        return str(_english.stemWord(word))
    stemmer = _STEMMERS.get(unicodedata.name(word[0], "").partition(" ")[0], _english)
    # Removing accents turned й into и. Put it back, because the stemmer knows Russian endings by it.
    return str(stemmer.stemWord(_SHORT_I.sub("й", word))) or word


_cached_terms = functools.lru_cache(maxsize=50_000)(_word_terms)


def _hash(form: str) -> int:
    return zlib.crc32(form.encode(errors="replace"))
