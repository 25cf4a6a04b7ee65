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


def search(cards: Sequence[CachedFact], query: str, encoders: "EncoderLoader") -> list[Fact]:
    """The facts that share a term with the query or mean something near it, best first."""
    wanted, exact = set(terms_of(query)), set(identifiers_of(query))
    shared = [wanted & card.searched_terms for card in cards]
    holders = {term: sum(term in terms for terms in shared) for term in set().union(*shared)}
    weights = {term: math.log(1 + len(cards) / count) for term, count in holders.items()}
    total = sum(weights.values()) or 1.0
    scored = [
        (len(exact & terms) + 0.5 * sum(map(weights.__getitem__, terms)) / total + cosine, card)
        for card, terms, cosine in zip(cards, shared, _cosines(cards, query, encoders, download=True), strict=True)
        if terms or cosine >= _RELATED
    ]
    return [card.record.fact for _, card in sorted(scored, key=lambda pair: -pair[0])]


def similar(cards: Sequence[CachedFact], fact: Fact, encoders: "EncoderLoader") -> tuple[Fact, ...]:
    """Other facts that this one may repeat or replace. A save never waits for a download."""
    terms = set(terms_of(fact.text))
    small = len(cards) <= _ENCODED_AT_ONCE
    cosines = _cosines(cards, fact.text, encoders, download=False) if len(cards) > 1 and small else [0.0] * len(cards)
    scored = []
    for card, cosine in zip(cards, cosines, strict=True):
        overlap = 2 * len(terms & card.terms) / (len(terms) + len(card.terms) or 1)
        if (overlap >= 0.5 or cosine >= _ALIKE) and card.record.fact.id != fact.id:
            scored.append((overlap + cosine, card))
    return tuple(card.record.fact for _, card in sorted(scored, key=lambda pair: -pair[0])[:_MOST_SIMILAR])


def superseding(revised: Sequence[CachedFact], text: str) -> tuple[str, ...]:
    """The ids of the facts that once said what this text says, and have changed since."""
    said = set(terms_of(text))
    return tuple(
        card.record.id
        for card in revised
        if any(
            (past - card.terms) & said
            and 2 * len(past & said) >= len(past)
            and not (card.terms - past - EVERYDAY) & said
            for past in card.past_terms
        )
    )


def _cosines(cards: Sequence[CachedFact], text: str, encoders: "EncoderLoader", *, download: bool) -> list[float]:
    if not cards or (query := encoders.encode_query(text, download=download)) is None:
        return [0.0] * len(cards)
    missing = [card for card in cards if card.vector is None][:_ENCODED_AT_ONCE]
    for card, encoding in zip(
        missing, encoders.try_encode([card.record.fact.text for card in missing]) or (), strict=False
    ):
        card.vector = encoding.pooled
    return [0.0 if card.vector is None else float(card.vector @ query.pooled) for card in cards]
