"""Finding the phrases of a query that name dates. `dates.py` works out which days they mean.

Each shape of phrase is built around one word, such as a month, and is tried only where that word stands. A query with
no such word costs one look-up for each of its words.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from keepmind.recall.ranking import date_words
from keepmind.recall.ranking.date_words import LANGUAGES

# `[slot]` is the word that a shape is built around, and `slot?` may be missing. A slot is a key of `date_words`, or
# one of `_NUMBERS`. `until_x` is the `x` of a range's end. Of phrases that overlap, the longest is taken.
_SHAPES = (
    ("calendar", "since? on? day ordinal? of? [month] of? year?"),
    ("calendar", "since? on? [month] of? day ordinal? year?"),
    ("calendar", "since? in? [month] of? year?"),
    ("calendar", "since? in? last_before [month]"),
    ("calendar", "since? in? [month] last_after"),
    ("calendar", "since? in? this [month]"),
    ("calendar", "from [month] to until_month of? year?"),
    ("calendar", "from? day ordinal? to until_day ordinal? of? [month] of? year?"),
    ("calendar", "from? [month] day ordinal? to until_day ordinal? year?"),
    ("year", "in_year [year]"),
    ("year", "since [year]"),
    ("digits", "since? on? dotted? [digits]"),
    ("near", "since? [near]"),
    ("weekday", "since? last_before? this? [weekday] last_after?"),
    ("ago", "ago_before count [unit]"),
    ("ago", "count [unit] ago_after"),
    ("ago", "ago_before tens number? [unit]"),
    ("ago", "tens number? [unit] ago_after"),
    ("ago", "ago_before half [unit]"),
    ("ago", "half [unit] ago_after"),
    ("past", "past count? [unit]"),
    ("past", "past tens number? [unit]"),
    ("past", "count past [unit]"),
    ("unit", "since? last_before [unit]"),
    ("unit", "since? [unit] last_after"),
    ("unit", "this [unit]"),
)
_NUMBERS = {"day": (range(1, 3), 1, 31), "year": (range(4, 5), 1900, 2199), "count": (range(1, 4), 1, 999)}
_ANCHORS = ("month", "weekday", "unit", "near")
_LONGEST_WORDING = 3
_LONGEST_OPENING = len(" zwischen ")
# A word in Latin letters, a number with its separators, or any other sign that does not merely join words.
_TOKEN = re.compile(
    r"[A-Za-zºÀ-ÖØ-öø-ɏ\u0300-\u036f]+"
    r"|[0-9]{1,2}\. ?[0-9]{1,2}\. [0-9]{4}(?![./:-]?[0-9])"  # 14. 3. 2026
    r"|[0-9]+(?:[./:-][0-9]+|,[0-9]{3}(?![0-9]))*"
    r"|[^\s.,'’°/-]"
)
_SHORT_YEAR = re.compile(r"(?<=\s['’])[0-9]{2}(?![./:,-]?[0-9])")  # 14 March '26
_GLUED_BEFORE = re.compile(r"[A-Za-z0-9_][./-]?\Z")
_GLUED_AFTER = re.compile(r"(?!T[0-9])[A-Za-z0-9_]|[./-][A-Za-z0-9]")
_AMOUNTS, _LABELS = frozenset(date_words.AMOUNTS.split("|")), frozenset(date_words.LABELS.split("|"))
_FRENCH_SIGNS = frozenset(date_words.FRENCH_SIGNS.split("|"))

Vocabulary = dict[str, dict[str, int]]
"""For each slot, its wordings with their values."""


class Phrase(NamedTuple):
    """Words that may name a date.

    Attributes:
        kind: The kind of its shape.
        values: The value of each slot that it fills. Lists count from 0, and so do months.
        word: The word that it is built around.
        start: Where it begins in the query.
        end: Where it ends.
    """

    kind: str
    values: dict[str, int]
    word: str
    start: int
    end: int


def phrases_in(query: str) -> Iterator[Phrase]:
    """Every reading of every phrase. They may overlap."""
    text = _Text(query)
    for at, word in enumerate(text.words):
        for language, anchor in _number_anchors(word) if word[:1].isdigit() else _word_anchors().get(word, ()):
            for kind, before, after in _shapes_around(anchor):
                if phrase := text.read(at, _vocabulary(language), kind, before, after):
                    yield phrase


def is_range(query: str, first: Phrase, second: Phrase) -> bool:
    """Whether two phrases are the ends of a range, as in "from 3 March to 10 April"."""

    def words(start: int, end: int) -> list[str]:
        return _Text(query[max(start, 0) : end]).words

    # Either word may belong to the phrase after it, as in "vom 3. März bis 10. April".
    opening = {*words(first.start - _LONGEST_OPENING, first.start)[-1:], *words(first.start, first.end)[:1]}
    joining = " ".join(words(first.end, second.start) or words(second.start, second.end)[:1])
    vocabularies = map(_vocabulary, range(len(LANGUAGES)))
    return any(joining in each["to"] and not opening.isdisjoint(each["from"]) for each in vocabularies)


class _Text:
    """A query as words."""

    def __init__(self, query: str) -> None:
        self._query = query
        self._tokens = list(_TOKEN.finditer(query))
        self.words = [_folded(token[0]) for token in self._tokens]
        for at, token in enumerate(self._tokens[1:], 1):
            if _SHORT_YEAR.match(query, token.start()) and self.words[at - 1] in _word_anchors():
                self.words[at] = f"20{token[0]}"

    def read(self, at: int, vocabulary: Vocabulary, kind: str, before: list[str], after: list[str]) -> Phrase | None:
        """The phrase of this shape whose anchor begins at word `at`. `after` starts with the anchor's slot."""
        values: dict[str, int] = {}
        last = self._fill(after, at, 1, vocabulary, values)
        first = None if last is None else self._fill(before, at, -1, vocabulary, values)
        if first is None or last is None or not self._stands_alone(first, last):
            return None
        if kind == "calendar":
            is_date = self._is_month(at, first, last, vocabulary, values)
        else:
            is_date = kind in ("digits", "year", "ago") or self._is_relative(first, last, vocabulary)
        span = self._tokens[first].start(), self._tokens[last - 1].end()
        return Phrase(kind, values, self.words[at], *span) if is_date else None

    def _fill(self, slots: list[str], at: int, step: int, vocabulary: Vocabulary, values: dict[str, int]) -> int | None:
        """Fill slots from the gap before word `at`, forwards or backwards. Returns the gap after the last one."""
        end = at
        for slot in slots:
            name = slot.rstrip("?")
            if found := self._take(name.removeprefix("until_"), at, step, vocabulary):
                size, filled, value = found
                values[name if name.startswith("until_") else filled] = value
                at += step * size
                end = end if name == "of" else at
            elif name == slot:
                return None
        return end

    def _take(self, slot: str, at: int, step: int, vocabulary: Vocabulary) -> tuple[int, str, int] | None:
        """How many words from this gap on fill the slot, as which slot, and with what value."""
        if not (word := self._word(at if step > 0 else at - 1)):
            return None
        if slot == "digits":
            return 1, slot, 0
        if slot in _NUMBERS and word.isascii() and word.isdigit():
            lengths, least, most = _NUMBERS[slot]
            return (1, slot, int(word)) if len(word) in lengths and least <= int(word) <= most else None
        if slot == "count":
            return self._take("several", at, step, vocabulary) or self._take("number", at, step, vocabulary)
        if wordings := vocabulary.get(slot):
            for size in range(min(_LONGEST_WORDING, len(self.words) - at if step > 0 else at), 0, -1):
                wording = " ".join(self.words[at : at + size] if step > 0 else self.words[at - size : at])
                if wording in wordings:
                    return size, slot, wordings[wording]
        return None

    def _word(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def _stands_alone(self, first: int, last: int) -> bool:
        """Whether it is neither a part of an identifier, nor a version or an amount."""
        start, end = self._tokens[first].start(), self._tokens[last - 1].end()
        if _GLUED_BEFORE.search(self._query[max(start - 2, 0) : start]) or _GLUED_AFTER.match(self._query, end):
            return False
        if self.words[first][:1].isdigit() and self._word(first - 1) in _LABELS:
            return False
        return not (self.words[last - 1].isdigit() and self._word(last) in _AMOUNTS)

    def _is_month(self, at: int, first: int, last: int, vocabulary: Vocabulary, values: dict[str, int]) -> bool:
        """Many months are also words or names: "May I", "2 may fail", "in April's car", "Rio de Janeiro"."""
        word, filled = self.words[at], values.keys()
        if word not in vocabulary["doubtful"] and filled & {"day", "year"}:
            return True
        if "day" in filled:
            # In English a month has a capital, which the verbs "may" and "march" lack inside a sentence.
            is_named = word in ("may", "march") and self._tokens[at][0].istitle()
            is_whole = word not in ("out", "set", "ago") and last - first == len(self.words)
            has_sign = filled & {"year", "on", "since", "from", "ordinal"} or self._word(at - 1) in ("of", "de")
            return bool(is_named or is_whole or has_sign or (last == len(self.words) and word in _FULL_NAMES))
        if "year" in filled:
            return word in _FULL_NAMES or word not in ("out", "set", "ago", "gen", "mag")
        if filled == {"month"} or filled == {"month", "of"}:
            return word.endswith(date_words.SURE_ENDINGS)
        if "this" in filled and word in vocabulary["doubtful"]:
            return self._tokens[at][0].istitle() and word in _FULL_NAMES
        is_short = len(word) <= 3 and word not in _FULL_NAMES
        is_plain = not (is_short and word in vocabulary["doubtful"]) or vocabulary is _vocabulary(0)
        return is_plain and self._word(last) != "s"

    def _is_relative(self, first: int, last: int, vocabulary: Vocabulary) -> bool:
        if self.words[first:last] == ["hier"]:
            return not _FRENCH_SIGNS.isdisjoint(self.words)
        return not (self._take("not_after", first, -1, vocabulary) or self._take("not_before", last, 1, vocabulary))


# The short words among the doubtful ones that are a month's whole name.
_FULL_NAMES = frozenset(("may", "march", "mai", "mars", "mayo", "marco"))


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower().replace(" ", "")
    return "".join(each for each in unicodedata.normalize("NFKD", word.lower()) if not unicodedata.combining(each))


def _wordings(slot: str, listed: str) -> dict[str, int]:
    things = listed.split(", ") if slot in date_words.ORDERED else [listed]
    return {wording: value for value, thing in enumerate(things) for wording in thing.split("|") if wording}


@functools.cache
def _vocabulary(language: int) -> Vocabulary:
    return {slot: _wordings(slot, listed) for slot, listed in LANGUAGES[language].items()}


@functools.cache
def _word_anchors() -> dict[str, list[tuple[int, str]]]:
    """For each word that can begin an anchor, the languages and slots in which it does."""
    anchors: dict[str, list[tuple[int, str]]] = {}
    for language, words in enumerate(LANGUAGES):
        for slot in _ANCHORS:
            for first in {wording.partition(" ")[0] for wording in _wordings(slot, words[slot])}:
                anchors.setdefault(first, []).append((language, slot))
    return anchors


def _number_anchors(word: str) -> list[tuple[int, str]]:
    if word.isdigit() and len(word) != 4:
        return []
    return [(language, "year" if word.isdigit() else "digits") for language in range(len(LANGUAGES))]


@functools.cache
def _shapes_around(anchor: str) -> list[tuple[str, list[str], list[str]]]:
    """Each shape's kind, its slots before the anchor from the nearest on, and its slots from the anchor on."""
    parted = ((kind, *shape.partition(f"[{anchor}]")) for kind, shape in _SHAPES)
    return [(kind, before.split()[::-1], [anchor, *after.split()]) for kind, before, found, after in parted if found]
