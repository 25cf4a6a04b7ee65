"""Finding a query's words in an excerpt. Two words match if recall gives them the same term."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, compress
from operator import not_

from keepmind.recall.terms import (
    ASCII_WORD,
    WORD,
    stem_terms,
    stemming_of,
    terms_of,
    terms_of_each,
    terms_of_word,
    words_of,
)

_SPLIT, _SPLIT_ASCII = (re.compile(f"({word.pattern})").split for word in (WORD, ASCII_WORD))
_PART = re.compile(r"[^\W_]+")


def highlights(text: str, wanted: set[int]) -> list[tuple[int, int]]:
    """The start and end of each match, in code points, in order and without overlaps. `wanted` is the query's terms."""
    is_ascii = text.isascii()
    # Gaps and words by turns.
    pieces = (_SPLIT_ASCII if is_ascii else _SPLIT)(text)
    words, starts = pieces[1::2], list(accumulate(map(len, pieces)))[::2]
    languages, mark = stemming_of(text, words if is_ascii else words_of(text))
    places: Iterable[int] = range(len(words))
    if not languages:
        # Most words match nothing, and this rules them out without a step in Python for each.
        terms = terms_of_each(words) if is_ascii else map(_terms, words)
        places = compress(places, map(not_, map(wanted.isdisjoint, terms)))
    spans: list[tuple[int, int]] = []
    for place in places:
        word, begins = words[place], starts[place]
        for start, end in _matches(word, wanted, languages, mark):
            start, end = start + begins, end + begins
            if spans and start <= spans[-1][1]:
                start = spans.pop()[0]
            spans.append((start, end))
    return spans


def _terms(word: str) -> Sequence[int]:
    return terms_of_word(word) if word.isascii() else terms_of(word)


def _matches(word: str, wanted: set[int], languages: tuple[str, ...], mark: str) -> Iterator[tuple[int, int]]:
    terms = _terms(word)
    if wanted.isdisjoint(terms):
        if not wanted.isdisjoint(stem_terms(words_of(word), languages, mark)):
            yield 0, len(word)
        return
    if word.isascii() and word.isalnum():
        yield 0, len(word)
        return
    pairs = [terms_of(word[at : at + 2])[:1] for at in range(len(word) - 1)]
    if len(word) > 2 and [[term] for term in terms[: len(pairs)]] == pairs:
        # A script without spaces: its terms are pairs of letters, and single letters.
        found = [(at, at + 2) for at, pair in enumerate(pairs) if pair[0] in wanted]
        yield from found or ((at, at + 1) for at, letter in enumerate(word) if wanted.intersection(terms_of(letter)))
        return
    parts = [part.span() for part in _PART.finditer(word) if wanted.intersection(terms_of(part[0]))]
    yield from parts if parts and terms[0] not in wanted else [(0, len(word))]
