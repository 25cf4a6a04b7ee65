"""Ranking, as pure functions of an index and a query.

The first stage makes a shortlist by BM25 and the pooled vectors. The second scores it by late interaction. In both, a
passage also gains from good matches nearby, and from a speaker, date or identifier that the query names.

The weights are few and round on purpose: weights fitted to one data set do worse on the next.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keepmind.recall.arrays import ALL, Flags, Floats, Ints, largest, run_starts
from keepmind.recall.indexing.chains import MISSING
from keepmind.recall.indexing.index import Index
from keepmind.recall.indexing.vectors import Vectors
from keepmind.recall.ranking.dates import NamedDates
from keepmind.recall.values import ROLES

SHORTLIST = 80
# Up to this many passages, every pooled vector is compared with the query.
FULL_SCAN, OVERSAMPLING, _SAMPLE = 20_000, 4, 500
# Past this many, the first half of the sign bits chooses a share of the passages, and only they get the second half.
ALL_SIGNS, _KEPT_BY_HALF = 200_000, 0.01
KEYWORDS, NEIGHBOUR, CONVERSATION = 0.15, 0.3, 0.3
# The default encoder's token vectors favour the query's own words, which leaves keywords little to add. Another's may
# not: those of a paraphrase model bury an exact match.
KEYWORDS_WITH_ANOTHER_ENCODER = 0.65
SPEAKER, IDENTIFIER, LENGTH = 2.0, 10.0, 0.4


@dataclass(frozen=True)
class Query:
    """What ranking needs of a query.

    Attributes:
        names_user: Whether it asks about the user, whose messages then gain as a named speaker's do.
        pooled: Its vector, or `None` if only keywords count.
        calibrated: Puts the encoder's cosines on the scale of the thresholds.
        matches_all: Whether every message counts as a match, however unlike the query it is.
        keyword_weight: What keywords count for in the second stage. Meaning gets the rest of `1 + KEYWORDS`.
    """

    terms: list[int]
    identifiers: list[int]
    dates: NamedDates
    names_user: bool = False
    pooled: Ints | None = None
    calibrated: Callable[[Floats], Floats] = np.asarray
    matches_all: bool = False
    keyword_weight: float = KEYWORDS


class Shortlist(NamedTuple):
    """The candidates of the first stage.

    Attributes:
        rows: Their rows in the index, in order.
        keywords: Their BM25 scores.
        cosines: Their pooled vectors' calibrated cosines with the query, or zeros.
        matches: Whether each matches the query itself. The others are only next to a match.
        boosts: What each gains for "speaker", "date", "identifier" and "length", where any gains or loses.
    """

    rows: Ints
    keywords: Floats
    cosines: Floats
    matches: Flags
    boosts: dict[str, Floats]


def shortlist(index: Index, query: Query, within: Ints | None, size: int) -> Shortlist | None:
    """The passages worth a closer look, or `None` when nothing matches."""
    # A "row" is a position in the index. A "place" is a position among the rows that the filter allows.
    pick = ALL if within is None else within
    keywords = index.postings.bm25(query.terms)[pick]
    if not len(keywords):
        return None
    keyword_scores, boosts = _standardised(keywords), _boosts(index, query, pick)
    prior = sum(boosts.values(), keyword_scores)
    meaning = _VectorScores(index, query, within, len(keywords))
    places = meaning.best(prior, 2 * size)

    def rows_at(places: Ints) -> Ints:
        return places if within is None else within[places]

    def matching(places: Ints, cosines: Floats) -> Flags:
        lowest = -math.inf if query.matches_all else _lowest_matching_cosine(query, len(keywords))
        found = (keywords[places] > 0) | (query.calibrated(cosines) >= lowest)
        return found | (boosts["date"][places] > 0) if "date" in boosts else found

    if not (matched := matching(places, meaning.cosines(places))).any():
        return None
    messages = index.message.values[rows_at(places[matched])]
    beside = np.concatenate((index.chains.previous.values[messages], index.chains.next.values[messages]))
    beside = beside[beside != MISSING]
    if within is not None:
        at = np.minimum(within.searchsorted(beside), len(within) - 1)
        beside = at[within[at] == beside]
    places = np.sort(np.concatenate((places, beside)))
    places = places[run_starts(places)]
    cosines = meaning.cosines(places)
    scores = meaning.standard(cosines)
    kept = largest(
        prior[places] + scores + sum(_shares_from_nearby(index, rows_at(places), keyword_scores[places] + scores)), size
    )
    places, cosines = places[kept], cosines[kept]
    boosted = {name: values[places] for name, values in boosts.items()}
    boosted["length"] = -LENGTH * np.log(index.size.values[index.message.values[rows_at(places)]], dtype=np.float32)
    return Shortlist(rows_at(places), keywords[places], query.calibrated(cosines), matching(places, cosines), boosted)


class _VectorScores:
    """Compares the pooled vectors with the query. In a large index, their sign bits choose which to compare."""

    def __init__(self, index: Index, query: Query, within: Ints | None, count: int) -> None:
        self._vectors, self._query, self._within = index.vectors, query.pooled, within
        self._step = count // _SAMPLE if count > FULL_SCAN else 1
        self._sample = self.cosines(slice(0, count, self._step), count=len(range(0, count, self._step)))
        self._mean, self._scale = _mean_and_scale(self._sample)

    def cosines(self, places: Ints | slice, count: int = 0) -> Floats:
        if self._vectors is None or self._query is None:
            return np.zeros(count if isinstance(places, slice) else len(places), np.float32)
        return self._vectors.cosines(self._query, self._rows(places))

    def standard(self, cosines: Floats) -> Floats:
        return (cosines - self._mean) * self._scale

    def best(self, prior: Floats, count: int) -> Ints:
        """Return the `count` places with the highest sum of `prior` and vector score."""
        if self._vectors is None or self._query is None:
            return largest(prior, count)
        if self._step == 1:
            return largest(prior + self.standard(self._sample), count)
        places = self._best_by_signs(self._vectors, self._query, prior, OVERSAMPLING * count)
        return places[largest(prior[places] + self.standard(self.cosines(places)), count)]

    def _best_by_signs(self, vectors: Vectors, query: Ints, prior: Floats, count: int) -> Ints:
        half = vectors.width // 128 if len(prior) > ALL_SIGNS and vectors.width >= 384 else None
        distances = vectors.sign_distances(query, words=slice(half))[ALL if self._within is None else self._within]
        rough = distances * _weight_of(distances[:: self._step])
        rough += prior
        if half is None:
            return largest(rough, count)
        places = largest(rough, max(count, int(_KEPT_BY_HALF * len(prior))))
        weight = _weight_of(vectors.sign_distances(query, self._rows(slice(0, len(prior), self._step))))
        rest = vectors.sign_distances(query, self._rows(places), slice(half, None))
        scores = np.add(distances[places], rest, dtype=np.float32)
        scores *= weight
        scores += prior[places]
        return places[largest(scores, count)]

    def _rows(self, places: Ints | slice) -> Ints | slice:
        return places if self._within is None else self._within[places]


def _weight_of(distances: Ints) -> np.float32:
    """Return the factor that turns sign distances like these into standard scores, but for a constant."""
    return np.float32(-_mean_and_scale(distances.astype(np.float32))[1])


def rank(index: Index, query: Query, found: Shortlist, late: Floats, limit: int) -> list[tuple[int, dict[str, float]]]:
    """Return each message's best row and the parts of its score, best first. `late` is NaN for a row with no vector."""
    keywords, known = _standardised(found.keywords), ~np.isnan(late)
    meaning = np.zeros_like(keywords)
    if known.any():
        meaning[known] = _standardised(late[known]) * (1 + KEYWORDS - query.keyword_weight)
    # For a passage with no vector yet, keywords also get the weight that meaning would have had.
    keywords *= np.where(known, query.keyword_weight, 1 + KEYWORDS).astype(np.float32)
    neighbours, conversation = _shares_from_nearby(index, found.rows, meaning + keywords)
    parts = {"meaning": meaning, "keywords": keywords, "neighbours": neighbours, "conversation": conversation}
    table = np.array([*parts.values(), *found.boosts.values()]).T
    names = [*parts, *found.boosts]

    messages = index.message.values[found.rows]
    matched = messages[found.matches]
    allowed = {
        *matched.tolist(),
        *index.chains.previous.values[matched].tolist(),
        *index.chains.next.values[matched].tolist(),
    }
    ranked: list[tuple[int, dict[str, float]]] = []
    # The newer of two equals comes first.
    for place in table.sum(axis=1).argsort(kind="stable")[::-1].tolist():
        if (message := int(messages[place])) in allowed and len(ranked) < limit:
            allowed.remove(message)
            ranked.append((int(found.rows[place]), dict(zip(names, table[place].tolist(), strict=True))))
    return ranked


def _lowest_matching_cosine(query: Query, passages: int) -> float:
    """Return the cosine at which a passage matches although it shares no word with the query.

    It rises with the number of passages, since more of them come close by chance.
    """
    return (0.3 if query.terms else 0.5) + 0.02 * math.log10(max(passages / 100, 1))


def _standardised(scores: Floats) -> Floats:
    """Shift and scale scores to a mean of 0 and a standard deviation of 1."""
    centred = scores - float(scores.sum()) / len(scores)
    centred *= _scale_of(centred)
    return centred


def _mean_and_scale(scores: Floats) -> tuple[float, float]:
    mean = float(scores.sum()) / len(scores)
    return mean, _scale_of(scores - mean)


def _scale_of(centred: Floats) -> float:
    spread = (float(np.einsum("i,i->", centred, centred)) / len(centred)) ** 0.5
    return 1 / spread if spread > 1e-6 else 0.0


def _shares_from_nearby(index: Index, rows: Ints, scores: Floats) -> tuple[Floats, Floats]:
    """Return what each row gains from its better neighbour, and from the best row of its conversation.

    A neighbour that is not among `rows` counts as having the lowest score.
    """
    messages, lowest = index.message.values[rows], scores.min()
    starts = run_starts(messages)
    distinct, best = messages[starts], np.maximum.reduceat(scores, starts)
    beside = np.array((index.chains.previous.values[messages], index.chains.next.values[messages]))
    at = np.minimum(distinct.searchsorted(beside), len(distinct) - 1)
    neighbours = np.where(distinct[at] == beside, best[at], lowest).max(axis=0)
    conversations = index.conversation.values[rows]
    leaders = np.full(len(index.conversation_codes), lowest, np.float32)
    np.maximum.at(leaders, conversations, scores)
    return NEIGHBOUR * neighbours, CONVERSATION * leaders[conversations]


def named_speakers(index: Index, query: Query) -> Floats | None:
    """Return 1 for each speaker's code that the query names and 0 for the others, or `None` if it names none."""
    terms = set(query.terms)
    named = [not terms.isdisjoint(memoryview(bytes.fromhex(speaker)).cast("I")) for speaker in index.speaker_codes]
    if not any(named) or not index.speaker_counts.values[named].any():
        return None
    return np.array(named, np.float32)


def _boosts(index: Index, query: Query, pick: Ints | slice) -> dict[str, Floats]:
    boosts: dict[str, Floats] = {}
    if (named := named_speakers(index, query)) is not None:
        boosts["speaker"] = (named * SPEAKER).take(index.speaker.values[pick])
    elif query.names_user:
        boosts["speaker"] = (index.role.values[pick] == ROLES.index("user")) * np.float32(SPEAKER)
    if query.dates:
        boosts["date"] = query.dates.boost(index.at.values[pick], nearby=True)
    if held := [rows for term in set(query.identifiers) if len(rows := index.postings.holding(term))]:
        exact = np.zeros(len(index), np.float32)
        for rows in held:
            exact[rows] += IDENTIFIER
        boosts["identifier"] = exact[pick]
    return boosts
