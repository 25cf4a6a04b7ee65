"""Comparing facts with a query, with each other, and with what was once said."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from keepmind.facts.cache import CachedFact
from keepmind.facts.values import Fact
from keepmind.facts.wording import EVERYDAY
from keepmind.recall.terms import identifiers_of, terms_of

if TYPE_CHECKING:
    from keepmind.recall.encoding.loader import EncoderLoader

_RELATED, _ALIKE = 0.3, 0.55
_MOST_SIMILAR = 3
# One call encodes no more facts than this; the rest match by keywords until later calls reach them.
_ENCODED_AT_ONCE = 500


def search(facts: Sequence[CachedFact], query: str, encoders: "EncoderLoader") -> list[Fact]:
    """The facts that share a term with the query or mean something near it, best first."""
    wanted, exact = set(terms_of(query)), set(identifiers_of(query))
    shared = [wanted & cached.searched_terms for cached in facts]
    holders = {term: sum(term in terms for terms in shared) for term in set().union(*shared)}
    weights = {term: math.log(1 + len(facts) / count) for term, count in holders.items()}
    total = sum(weights.values()) or 1.0
    scored = [
        (len(exact & terms) + 0.5 * sum(map(weights.__getitem__, terms)) / total + cosine, cached)
        for cached, terms, cosine in zip(facts, shared, _cosines(facts, query, encoders, download=True), strict=True)
        if terms or cosine >= _RELATED
    ]
    return [cached.record.fact for _, cached in sorted(scored, key=lambda pair: -pair[0])]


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
            and 2 * len(past & said) >= len(past)
            and not (cached.terms - past - EVERYDAY) & said
            for past in cached.past_terms
        )
    )


def _cosines(facts: Sequence[CachedFact], text: str, encoders: "EncoderLoader", *, download: bool) -> list[float]:
    if not facts or (query := encoders.encode_query(text, download=download)) is None:
        return [0.0] * len(facts)
    missing = [cached for cached in facts if cached.vector is None][:_ENCODED_AT_ONCE]
    for cached, encoding in zip(
        missing, encoders.try_encode([cached.record.fact.text for cached in missing]) or (), strict=False
    ):
        cached.vector = encoding.pooled
    return [0.0 if cached.vector is None else float(cached.vector @ query.pooled) for cached in facts]
