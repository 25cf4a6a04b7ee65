"""Comparing facts with a query, with each other, and with what was once said."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from keepmind.facts.cache import ENCODED_AT_ONCE, CachedFact, FactSnapshot
from keepmind.facts.values import Fact
from keepmind.facts.wording import EVERYDAY
from keepmind.recall.terms import terms_of

if TYPE_CHECKING:
    from keepmind.facts.table import FactTable
    from keepmind.recall.encoding.loader import EncoderLoader

_ALIKE = 0.55
_MOST_SIMILAR = 3


def table_of(facts: FactSnapshot) -> "FactTable":
    # Imported here because NumPy is slow to load, and saving or listing facts does without it.
    from keepmind.facts.table import FactTable

    return facts.derived(FactTable)


def search(facts: FactSnapshot, query: str, encoders: "EncoderLoader") -> list[Fact]:
    """The facts that share a term with the query or mean something near it, best first."""
    return [facts.ordered[row].record.fact for row in table_of(facts).related(query, encoders).tolist()]


def similar(facts: FactSnapshot, fact: Fact, encoders: "EncoderLoader") -> tuple[Fact, ...]:
    """Other facts that this one may repeat or replace. A save never waits for a download."""
    terms, count = set(terms_of(fact.text)), len(facts.by_id)
    by_meaning = 1 < count <= ENCODED_AT_ONCE and encoders.enabled and encoders.get(download=False)
    cosines = table_of(facts).cosines(fact.text, encoders, download=False).tolist() if by_meaning else [0.0] * count
    scored = []
    for cached, cosine in zip(facts.ordered, cosines, strict=True):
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
