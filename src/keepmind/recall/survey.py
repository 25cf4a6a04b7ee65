"""The search behind a briefing: the evidence for a request, how strong it is, and the statements that bear on it."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from keepmind.recall.arrays import ALL, Flags, Floats, largest
from keepmind.recall.indexing.index import Index
from keepmind.recall.lookup import Lookup, Ranked
from keepmind.recall.ranking import evidence, stages
from keepmind.recall.ranking.cues import Cues
from keepmind.recall.ranking.evidence import WordEvidence
from keepmind.recall.statements.table import StatementTable
from keepmind.recall.values import ROLES, Findings, FoundStatement, StatementKind

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder

# Without other evidence, this many passages get through by a rare word or an identifier, which earns this strength.
_MOST_BY_ONE_WORD, _ONE_WORD_STRENGTH = 3, 0.2
_UNUSUAL_LENGTH = 8
_FEWEST_STATEMENTS = 16
# A statement's score is its cosine, plus these shares of its sureness and of the query's words in its passage.
_SURENESS, _WORDS, _SPEAKER = 0.15, 0.15, 0.1
_LOWEST_COSINE = 0.12
# What a message loses, in a question about a whole subject, for each better one of the same day and conversation.
_CROWDING = 0.2
_DAY_MICROS = 86_400_000_000


def survey(lookup: Lookup, cues: Cues, encoder: "Encoder | None", limit: int) -> Findings:
    """Find up to `limit` passages, and enough statements for their share of a briefing."""
    index, table = lookup.index, cast(StatementTable, lookup.index.statements)
    words = evidence.word_evidence(index, cues.subject, lambda word: _is_unusual(word, cues.subject, encoder))
    allowed = np.full(len(index), lookup.within is None)
    if lookup.within is not None:
        allowed[lookup.within] = True
    if not allowed.any():
        return Findings([], [], 0, frozenset(), 0)
    chosen = _statements(lookup, table, words, allowed, max(limit // 3, _FEWEST_STATEMENTS))
    asked_about = _asked_about(lookup, cues, allowed)
    if words.has_words or lookup.query.identifiers:
        ranked, strength, clear = _by_subject(lookup, cues, words, asked_about, limit)
    elif lookup.query.dates or cues.is_overview:
        ranked, strength, clear = _across_time(index, table, asked_about, limit), 1.0, asked_about
    else:
        ranked, strength, clear = [], 0, np.zeros_like(allowed)
    # One read gives the messages of both.
    found = lookup.passages([*ranked, *((row, {}) for row, _ in chosen)])
    passages, homes = found[: len(ranked)], found[len(ranked) :]
    statements = [each._replace(message_id=home.message_id) for (_, each), home in zip(chosen, homes, strict=True)]
    messages = set(index.message.values[clear].tolist())
    pairs = zip(passages, ranked, strict=True)
    matching = frozenset(each.message_id for each, (row, _) in pairs if index.message.values[row] in messages)
    return Findings(passages, statements, strength, matching, len(messages))


def _is_unusual(word: str, text: str, encoder: "Encoder | None") -> bool:
    """Tell a name, or a word that the encoder's vocabulary lacks. With no encoder, its length must do."""
    if word[0].isupper() and re.search(rf"[\w,] {re.escape(word)}", text):
        return True
    if encoder is None:
        return len(word) >= _UNUSUAL_LENGTH
    return word.isalpha() and len(encoder.tokenise(word)) > len(encoder.tokenise("a"))


def _asked_about(lookup: Lookup, cues: Cues, allowed: Flags) -> Flags:
    """The rows of the person and the period that the query names."""
    index, chosen = lookup.index, allowed
    if cues.names_user:
        chosen = chosen & (index.role.values == ROLES.index("user"))
    if lookup.query.dates:
        chosen = chosen & (lookup.query.dates.boost(index.at.values) > 0)
    return chosen


def _by_subject(
    lookup: Lookup, cues: Cues, words: WordEvidence, asked_about: Flags, limit: int
) -> tuple[Ranked, float, Flags]:
    """Return the ranked rows, the strength of their evidence, and the rows that are clearly about the query."""
    index, query = lookup.index, replace(lookup.query, matches_all=cues.is_overview)
    clear = asked_about & (words.shares >= evidence.CLEAR_SHARE)
    if (shortlist := stages.shortlist(index, query, lookup.within, max(stages.SHORTLIST, 2 * limit))) is None:
        return [], 0, clear
    rows = shortlist.rows
    clear[rows] |= asked_about[rows] & (shortlist.cosines >= evidence.CLEAR_COSINE)
    strength = evidence.strength(
        float(shortlist.cosines.max()) if lookup.encoding else None,
        float(words.shares[rows].max()),
        all_encoded=index.vectors is not None and bool(index.vectors.ready(rows).all()),
    )
    is_question = len(cues.subject) < 200
    if cues.is_overview or (is_question and query.dates and asked_about.any()):
        strength = 1.0
    exact = words.has_rare_word[rows] | (shortlist.boosts.get("identifier", 0) > 0)
    if strength < _ONE_WORD_STRENGTH and exact.any():
        shortlist = stages.Shortlist(*shortlist[:3], exact, shortlist.boosts)
        held = set(rows[exact].tolist())
        ranked = [each for each in lookup.rank(shortlist, limit) if each[0] in held]
        return ranked[:_MOST_BY_ONE_WORD], _ONE_WORD_STRENGTH, clear
    ranked = lookup.rank(shortlist, limit) if strength else []
    return (_spread(index, ranked, clear) if cues.wants_all else ranked), strength, clear


def _spread(index: Index, ranked: Ranked, clear: Flags) -> Ranked:
    """Reorder for a question that wants everything: clear matches gain, and no one day crowds out the others."""
    seen: dict[tuple[int, int], int] = {}
    scores = {}
    for row, parts in ranked:
        day = (int(index.conversation.values[row]), int(index.at.values[row]) // _DAY_MICROS)
        seen[day] = seen.get(day, -1) + 1
        scores[row] = sum(parts.values()) + (1 if clear[row] else -_CROWDING * seen[day])
    return sorted(ranked, key=lambda each: -scores[each[0]])


def _across_time(index: Index, table: StatementTable, chosen: Flags, limit: int) -> Ranked:
    """For a query with no subject: the chosen messages, in an order whose every start covers their whole time.

    The most telling message of each day comes before any day's second.
    """
    rows = np.flatnonzero(chosen & (index.message.values == np.arange(len(index))))
    telling = np.minimum(index.postings.lengths[rows], 30) + 30 * np.isin(rows, table.row.values)
    days = index.at.values[rows] // _DAY_MICROS
    order = np.lexsort((-telling, days))
    rows, days = rows[order], days[order]
    place_in_day = np.arange(len(rows)) - days.searchsorted(days)
    # Multiples of the golden ratio spread evenly, however many are taken.
    scattered = days * 0.618034 % 1
    return [(row, {"date": 1.0}) for row in rows[np.lexsort((scattered, place_in_day))][:limit].tolist()]


def _statements(
    lookup: Lookup, table: StatementTable, words: WordEvidence, allowed: Flags, limit: int
) -> list[tuple[int, FoundStatement]]:
    """Each statement with its row. Its message's id is left empty."""
    index, rows = lookup.index, table.row.values
    usable = table.current & allowed[rows]
    scores = _SURENESS * table.sureness.values + _WORDS * words.shares[rows]
    if (named := stages.named_speakers(index, lookup.query)) is not None:
        scores += _SPEAKER * named.take(index.speaker.values[rows])
    cosines, known = _cosines(lookup, table)
    scores += cosines
    is_near = ~known | (cosines >= _LOWEST_COSINE) | (not words.has_words)
    instructs = table.is_instruction.values

    def best(chosen: Flags, kind: StatementKind, most: int) -> list[tuple[int, FoundStatement]]:
        entries = np.flatnonzero(usable & chosen)
        entries = entries[largest(scores[entries], most)] if most > 0 else entries[:0]
        entries = entries[np.lexsort((index.at.values[rows[entries]], scores[entries]))[::-1]]
        found = zip(rows[entries].tolist(), table.span.values[entries].tolist(), scores[entries].tolist(), strict=True)
        return [(row, FoundStatement("", start, end, score, kind)) for row, (start, end), score in found]

    near = best(~instructs & is_near, "near", limit)
    return [*best(instructs, "instruction", limit), *near, *best(~instructs & ~is_near, "far", limit // 2 - len(near))]


def _cosines(lookup: Lookup, table: StatementTable) -> tuple[Floats, Flags]:
    """Return each statement's cosine with the query, and whether it could be worked out."""
    count, query = len(table.row.values), lookup.query
    if table.vectors is None or query.pooled is None or not count:
        return np.zeros(count, np.float32), np.zeros(count, np.bool_)
    known = table.vectors.ready(ALL)
    cosines = query.calibrated(table.vectors.cosines(query.pooled, ALL))
    return np.where(known, cosines, np.float32(_LOWEST_COSINE)), known
