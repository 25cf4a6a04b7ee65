"""Ranking, as pure functions of an index and a query.

BM25 and the pooled vector make a shortlist, and late interaction scores it. Both stages add what the
conversation's structure says. The weights are few and round on purpose: fitted ones do not travel.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keepmind.recall.arrays import Flags, Floats, Ints, largest
from keepmind.recall.dates import Days, NamedDates
from keepmind.recall.index import NONE, Index
from keepmind.recall.values import Reach

SHORTLIST = 64
KEYWORDS, NEIGHBOUR, CONVERSATION = 0.15, 0.3, 0.3
SPEAKER, MONTH, DAY, IDENTIFIER = 1.0, 2.0, 3.0, 10.0


@dataclass(frozen=True)
class Query:
    terms: list[int]
    identifiers: list[int]
    dates: NamedDates
    pooled: Ints | None = None


class Shortlist(NamedTuple):
    """Rows of the index, in order, with what the first stage knows of each."""

    rows: Ints
    keywords: Floats
    matches: Flags
    boosts: dict[str, Floats]


def rows_within(index: Index, reach: Reach) -> Ints | None:
    """The rows that a search may return; `None` for all."""
    codes, conversation, tests = index.conversation_codes, index.conversation.values, []
    if reach.conversation is not None:
        tests.append(conversation == codes.get(reach.conversation, NONE))
    elif private := [codes[id] for id in index.private if id in codes]:
        tests.append(~np.isin(conversation, private))
    if reach.since is not None:
        tests.append(index.at.values >= reach.since)
    if reach.until is not None:
        tests.append(index.at.values <= reach.until)
    if reach.visible_from is not None:
        id, position = reach.visible_from
        tests.append((conversation != codes.get(id, NONE)) | (index.position.values < position))
    return np.flatnonzero(np.logical_and.reduce(tests)) if tests else None


def shortlist(index: Index, query: Query, within: Ints | None, size: int) -> Shortlist | None:
    """The passages worth a closer look, or `None` when nothing matches."""
    pick = slice(None) if within is None else within
    keywords = index.postings.bm25(query.terms)[pick]
    if not len(keywords):
        return None
    cosines = np.zeros_like(keywords)
    if query.pooled is not None and index.vectors is not None:
        cosines = index.vectors.cosines(query.pooled, within)
    boosts = _boosts(index, query, pick)
    base = _standard(keywords) + _standard(cosines)
    boosted = sum(boosts.values(), base)

    def matching(places: Ints) -> Flags:
        found = (keywords[places] > 0) | (cosines[places] >= _least_related(query, len(keywords)))
        return found | (boosts["date"][places] > 0) if "date" in boosts else found

    # Places count within `pick`; rows count within the index.
    places = largest(boosted, 2 * size)
    if not (matched := matching(places)).any():
        return None
    rows = places if within is None else within[places]
    messages = index.message.values[rows[matched]]
    beside = np.concatenate((index.previous.values[messages], index.next.values[messages]))
    beside = beside[beside != NONE]
    if within is not None:
        at = np.minimum(within.searchsorted(beside), len(within) - 1)
        beside = at[within[at] == beside]
    places = np.union1d(places, beside)
    rows = places if within is None else within[places]
    kept = largest(boosted[places] + sum(_structure(index, rows, base[places])), size)
    places = places[kept]
    return Shortlist(rows[kept], keywords[places], matching(places), {k: v[places] for k, v in boosts.items()})


def late_interaction(tokens: Floats, weights: Floats, passages: list[bytes]) -> Floats:
    """For each passage: each query token's best match among its tokens' sign bits, averaged with the weights."""
    width = tokens.shape[1]
    stride = (width + 7) // 8
    bits = np.frombuffer(b"".join(passages), np.uint8).reshape(-1, stride)
    unit = tokens / np.sqrt(np.einsum("ij,ij->i", tokens, tokens) * width)[:, None]
    # Bits stand for ±1, and q·(2b - 1) is 2 q·b - Σq.
    products = unit @ np.unpackbits(bits, axis=1, count=width).astype(np.float32).T
    starts = np.cumsum([0, *(len(each) // stride for each in passages[:-1])])
    best = 2 * np.maximum.reduceat(products, starts, axis=1) - unit.sum(axis=1)[:, None]
    return (weights / weights.sum()) @ best  # type: ignore[no-any-return]


def rank(index: Index, found: Shortlist, late: Floats, limit: int) -> list[tuple[int, dict[str, float]]]:
    """Each message's best row with the parts of its score, best first. `late` is NaN where there is no vector."""
    keywords, known = _standard(found.keywords), ~np.isnan(late)
    meaning = np.zeros_like(keywords)
    if known.any():
        meaning[known] = _standard(late[known])
    # Keywords stand in for the meaning of a passage that has not been encoded.
    keywords *= np.where(known, KEYWORDS, 1 + KEYWORDS).astype(np.float32)
    neighbours, conversation = _structure(index, found.rows, meaning + keywords)
    parts = {"meaning": meaning, "keywords": keywords, "neighbours": neighbours, "conversation": conversation}
    table = np.array([*parts.values(), *found.boosts.values()]).T
    names = [*parts, *found.boosts]

    messages = index.message.values[found.rows]
    matched = messages[found.matches]
    allowed = {*matched.tolist(), *index.previous.values[matched].tolist(), *index.next.values[matched].tolist()}
    ranked: list[tuple[int, dict[str, float]]] = []
    # The newer of two equals comes first.
    for place in table.sum(axis=1).argsort(kind="stable")[::-1].tolist():
        if (message := int(messages[place])) in allowed and len(ranked) < limit:
            allowed.remove(message)
            ranked.append((int(found.rows[place]), dict(zip(names, table[place].tolist(), strict=True))))
    return ranked


def _least_related(query: Query, passages: int) -> float:
    """The cosine from which a passage that shares no word with the query is a match. Chance gets higher among many."""
    return (0.3 if query.terms else 0.5) + 0.02 * math.log10(max(passages / 100, 1))


def _standard(scores: Floats) -> Floats:
    centred: Floats = scores - scores.sum() / len(scores)
    spread = (float(np.einsum("i,i->", centred, centred)) / len(scores)) ** 0.5
    centred *= 1 / spread if spread > 1e-6 else 0
    return centred


def _structure(index: Index, rows: Ints, scores: Floats) -> tuple[Floats, Floats]:
    """A share of the better neighbour's score and of the conversation's best. A neighbour not in `rows` is lowest."""
    messages, lowest = index.message.values[rows], scores.min()
    starts = np.flatnonzero(np.concatenate(([True], messages[1:] != messages[:-1])))
    distinct, best = messages[starts], np.maximum.reduceat(scores, starts)
    beside = np.array((index.previous.values[messages], index.next.values[messages]))
    at = np.minimum(distinct.searchsorted(beside), len(distinct) - 1)
    neighbours = np.where(distinct[at] == beside, best[at], lowest).max(axis=0)
    conversations = index.conversation.values[rows]
    leaders = np.full(len(index.conversation_codes), lowest, np.float32)
    np.maximum.at(leaders, conversations, scores)
    return NEIGHBOUR * neighbours, CONVERSATION * leaders[conversations]


def _boosts(index: Index, query: Query, pick: Ints | slice) -> dict[str, Floats]:
    boosts: dict[str, Floats] = {}
    terms = set(query.terms)
    named = [not terms.isdisjoint(memoryview(speaker).cast("I")) for speaker in index.speaker_codes]
    if any(named):
        boosts["speaker"] = (np.array(named, np.float32) * SPEAKER).take(index.speaker.values[pick])
    if query.dates.days or query.dates.periods:
        boosts["date"] = _date_boost(index.day.values[pick], query.dates)
    if held := [rows for term in set(query.identifiers) if len(rows := index.postings.holding(term))]:
        exact = np.zeros(len(index), np.float32)
        for rows in held:
            exact[rows] += IDENTIFIER
        boosts["identifier"] = exact[pick]
    return boosts


def _date_boost(days: Ints, dates: NamedDates) -> Floats:
    first, last = int(days.min()), int(days.max())

    def calendar(ranges: list[Days], weight: float) -> Floats:
        marked = np.zeros(last - first + 1, np.float32)
        for start, end in ranges:
            marked[max(start - first, 0) : max(end - first + 1, 0)] = weight
        return marked

    return (calendar(dates.periods, MONTH) + calendar(dates.days, DAY)).take(days - first)
