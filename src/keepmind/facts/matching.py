"""Comparing facts with a query, with each other, and with what was once said."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from keepmind.facts.cache import CachedFact
from keepmind.facts.values import Fact
from keepmind.facts.wording import EVERYDAY
from keepmind.recall.terms import identifiers_of, query_words, terms_of

if TYPE_CHECKING:
    from keepmind.recall.encoding.loader import EncoderLoader

_RELATED, _ALIKE = 0.3, 0.55
_MOST_SIMILAR = 3
# One call encodes no more facts than this; the rest match by keywords until later calls reach them.
_ENCODED_AT_ONCE = 500


def search(facts: Sequence[CachedFact], query: str, encoders: "EncoderLoader") -> list[Fact]:
    """The facts that share a term with the query or mean something near it, best first."""
    return ranked(facts, query, encoders)[0]


def ranked(facts: Sequence[CachedFact], query: str, encoders: "EncoderLoader") -> tuple[list[Fact], list[Fact]]:
    """The facts that `search` finds, and the others: the nearest first, and of equals the newest."""
    words, exact = query_words(query), set(identifiers_of(query))
    places: defaultdict[int, list[int]] = defaultdict(list)
    for place, terms in enumerate(words):
        for term in terms:
            places[term].append(place)
    wanted = set(places)
    # For each fact, which of the query's words it has in any form.
    shared = [{place for term in wanted & cached.searched_terms for place in places[term]} for cached in facts]
    holders = Counter(place for held in shared for place in held)
    weights = {place: math.log(1 + len(facts) / count) for place, count in holders.items()}
    total = sum(weights.values()) or 1.0
    related: list[tuple[float, Fact]] = []
    others: list[tuple[float, Fact]] = []
    for cached, held, cosine in zip(facts, shared, _cosines(facts, query, encoders, download=True), strict=True):
        score = len(exact & cached.searched_terms) + 0.5 * sum(map(weights.__getitem__, held)) / total + cosine
        (related if held or cosine >= _RELATED else others).append((score, cached.record.fact))
    return _best_first(related), _best_first(others[::-1])


def _best_first(scored: list[tuple[float, Fact]]) -> list[Fact]:
    return [fact for _, fact in sorted(scored, key=lambda pair: -pair[0])]


def similar(facts: Sequence[CachedFact], fact: Fact, encoders: "EncoderLoader") -> tuple[Fact, ...]:
    """Other facts that this one may repeat or replace. A save never waits for a download."""
    terms = set(terms_of(fact.text))
    small = len(facts) <= _ENCODED_AT_ONCE
    cosines = _cosines(facts, fact.text, encoders, download=False) if len(facts) > 1 and small else [0.0] * len(facts)
    scored = []
    for cached, cosine in zip(facts, cosines, strict=True):
        overlap = 2 * len(terms & cached.terms) / (len(terms) + len(cached.terms) or 1)
        if (overlap >= 0.5 or cosine >= _ALIKE) and cached.record.fact.id != fact.id:
            scored.append((overlap + cosine, cached))
    return tuple(cached.record.fact for _, cached in sorted(scored, key=lambda pair: -pair[0])[:_MOST_SIMILAR])


def superseding(revised: Sequence[CachedFact], text: str) -> tuple[str, ...]:
    """The ids of the facts that once said what this text says, and have changed since."""
    said = set(terms_of(text))
    return tuple(
        cached.record.id
        for cached in revised
        if any(
            (past - cached.terms) & said
            and 2 * len(past & said) > len(past)
            and not (cached.terms - past - EVERYDAY) & said
            for past in cached.past_terms
        )
    )


def _cosines(facts: Sequence[CachedFact], text: str, encoders: "EncoderLoader", *, download: bool) -> list[float]:
    """How near each fact is to the text, on the default encoder's scale. It is 0 where the encoder cannot tell."""
    if (
        not facts
        or (query := encoders.encode_query(text, download=download)) is None
        or not (encoder := encoders.loaded)
    ):
        return [0.0] * len(facts)
    # Imported here because NumPy is slow to load, and only an encoder needs it.
    import numpy as np

    missing = [cached for cached in facts if cached.vector is None][:_ENCODED_AT_ONCE]
    for cached, encoding in zip(
        missing, encoders.try_encode([cached.record.fact.text for cached in missing]) or (), strict=False
    ):
        cached.is_readable = encoder.can_read(cached.record.fact.text, encoding)
        cached.vector = encoding.pooled
    raw = [
        cached.vector @ query.pooled if cached.vector is not None and cached.is_readable else np.nan for cached in facts
    ]
    return [float(cosine) for cosine in np.nan_to_num(encoder.calibrated_for_search(np.array(raw, np.float32)))]
