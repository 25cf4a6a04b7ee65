"""Finding a query's words in an excerpt. Two words match if recall gives them the same term."""

import re
from collections.abc import Iterator

from keepmind.recall.terms import WORD, terms_of

_PART = re.compile(r"[^\W_]+")


def highlights(text: str, wanted: set[int]) -> list[tuple[int, int]]:
    """The start and end of each match, in code points, in order and without overlaps. `wanted` is the query's terms."""
    spans: list[tuple[int, int]] = []
    for word in WORD.finditer(text):
        for start, end in _matches(word[0], wanted):
            start, end = start + word.start(), end + word.start()
            if spans and start <= spans[-1][1]:
                start = spans.pop()[0]
            spans.append((start, end))
    return spans


def _matches(word: str, wanted: set[int]) -> Iterator[tuple[int, int]]:
    terms = terms_of(word)
    if wanted.isdisjoint(terms):
        return
    pairs = [terms_of(word[at : at + 2])[:1] for at in range(len(word) - 1)]
    if len(word) > 2 and [[term] for term in terms[: len(pairs)]] == pairs:
        # A script without spaces: its terms are pairs of letters, and single letters.
        found = [(at, at + 2) for at, pair in enumerate(pairs) if pair[0] in wanted]
        yield from found or ((at, at + 1) for at, letter in enumerate(word) if wanted.intersection(terms_of(letter)))
        return
    parts = [part.span() for part in _PART.finditer(word) if wanted.intersection(terms_of(part[0]))]
    yield from parts if parts and terms[0] not in wanted else [(0, len(word))]
