"""Sharing a budget between the parts of a context. Pure: it reads nothing, and counts in uncorrected estimates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from keepmind.contexts import blocks
from keepmind.contexts.steps import capped, without_reasoning
from keepmind.messages.prompt import MESSAGE_TOKENS, PromptStep
from keepmind.messages.tokens import shorten

# The reply's opening, the system message's frame, and the turns that Anthropic needs around an assistant's.
FRAME_TOKENS, FILLER_TOKENS = 3 + MESSAGE_TOKENS, MESSAGE_TOKENS + 6
_FACTS_SHARE, _SUMMARY_SHARE, _RESULTS_SHARE, _EXCERPTS_SHARE = 1 / 3, 1 / 6, 1 / 3, 1 / 6
_MOST_FOR_EXCERPTS = 2_500
# A trim leaves at least this much of the history's room in use. Compaction begins, and ends, at the other two.
_TRIM_TO, _COMPACT_AT, _COMPACT_TO = 0.7, 0.8, 0.3
_LAST_EXCHANGE_TO = 0.65
_STEPS_TO_A_REQUEST = 8


@dataclass(frozen=True)
class Demand:
    """All that could go in. `required` is the frame, instructions, system messages and pinned facts."""

    required: int
    facts: int
    summary: str
    history: Sequence[PromptStep]
    request: PromptStep | None
    rounds: Sequence[PromptStep]
    """What followed the request."""
    complete: bool
    """Whether `history` reaches back to the summary, or to the start."""
    recalls: bool
    has_older: bool
    """Whether something could be recalled even if all of `history` were shown."""

    @property
    def least(self) -> int:
        return self.required + (self.request.tokens if self.request else 0)


class Allotment(NamedTuple):
    facts: int
    summary: str
    history: Sequence[PromptStep]
    rounds: Sequence[PromptStep]
    left: int
    """For excerpts."""


def total(steps: Iterable[PromptStep]) -> int:
    return sum(step.tokens for step in steps)


def result_cap(room: int) -> int:
    return int(room * _RESULTS_SHARE)


def summary_share(room: int) -> int:
    return int(room * _SUMMARY_SHARE)


def summary_tokens(line: str) -> int:
    return blocks.SUMMARY.tokens + blocks.line_tokens(line) if line else 0


def allot(demand: Demand, room: int) -> Allotment:
    """`demand.least` must fit in the room."""
    left = room - demand.least - _fillers(demand)
    whole = demand.facts + summary_tokens(demand.summary) + total(demand.history) + total(demand.rounds)
    if demand.complete and whole + (_for_excerpts(demand, room) if demand.has_older else 0) <= left:
        return Allotment(demand.facts, demand.summary, demand.history, demand.rounds, left - whole)
    left = max(room - demand.least - 2 * FILLER_TOKENS, 0)
    facts, summary = _standing(demand, room, left)
    left -= facts + summary_tokens(summary)
    for_excerpts = min(_for_excerpts(demand, room), left // 3)
    cap = result_cap(room)
    rounds = _fit_rounds(demand.rounds, left - for_excerpts, cap) or _fit_rounds(demand.rounds, left, cap)
    left -= total(rounds)
    history: Sequence[PromptStep] = ()
    if len(rounds) == len(demand.rounds):
        # An ordinary request comes out of a fixed allowance, so that its length does not move the window's start.
        unused = max(min(room // 20, 1_000) - (demand.least - demand.required) - total(rounds), 0)
        history = _fit_history(demand.history, left - for_excerpts - unused, cap, demand.complete)
    return Allotment(facts, summary, history, rounds, left - total(history))


def compaction_point(demand: Demand, room: int, *, force: bool = False) -> int | None:
    """The position to summarise through, if the window is nearly full. The newest request is never covered."""
    steps = [capped(step, result_cap(room)) for step in demand.history]
    turn = [*([demand.request] if demand.request else []), *(capped(s, result_cap(room)) for s in demand.rounds)]
    left = room - demand.required
    facts, summary = _standing(demand, room, left)
    left -= facts + summary_tokens(summary) + _for_excerpts(demand, room) + 2 * FILLER_TOKENS
    if demand.complete and not (steps and (force or total(steps) + total(turn) > left * _COMPACT_AT)):
        return None
    first = len(steps) if force else _first_within(steps, int(left * _COMPACT_TO) - total(turn))
    # A request often points at the last exchange, as "yes" does, so that stays word for word if it can.
    last = max((index for index, step in enumerate(steps) if step.head.role == "user"), default=0)
    if not force and 0 < last < first and total(steps[last:]) + total(turn) <= left * _LAST_EXCHANGE_TO:
        first = last
    kept = [*steps[_at_a_request(steps, max(first, 1)) :], *turn]
    if kept:
        return kept[0].position - 1
    return max(entry.source.position for entry in steps[-1].entries) if steps else None


def _fillers(demand: Demand) -> int:
    steps = [*demand.history[:1], *([demand.request] if demand.request else demand.history[-1:]), *demand.rounds[-1:]]
    return fillers(steps)


def fillers(steps: Sequence[PromptStep]) -> int:
    if not steps:
        return 0
    ends_with_reply = steps[-1].head.role == "assistant" and not steps[-1].results
    return FILLER_TOKENS * ((steps[0].head.role != "user") + ends_with_reply)


def _for_excerpts(demand: Demand, room: int) -> int:
    return min(max(int(room * _EXCERPTS_SHARE), 150), _MOST_FOR_EXCERPTS) if demand.recalls else 0


def _standing(demand: Demand, room: int, left: int) -> tuple[int, str]:
    """The room for unpinned facts, and as much of the summary as has room."""
    facts = min(demand.facts, max(int(room * _FACTS_SHARE), 200), max(left, 0) * 2 // 3)
    share = min(max(summary_share(room), 150), (left - facts) // 2)
    summary = shorten(demand.summary, share - blocks.SUMMARY.tokens - 2)
    return facts, summary if summary_tokens(summary) <= share else ""


def _fit_rounds(rounds: Sequence[PromptStep], room: int, cap: int) -> Sequence[PromptStep]:
    """Older rounds are shortened, then dropped, before the newest loses anything more."""
    if total(fitted := [capped(step, cap) for step in rounds]) <= room or not rounds:
        return fitted
    newest = fitted[-1]
    while newest.tokens > room and cap > 0:
        cap = min(cap, room) * 3 // 4
        newest = capped(without_reasoning(rounds[-1]), cap)
    if newest.tokens > room:
        return ()
    older, excess = fitted[:-1], total(fitted[:-1]) + newest.tokens - room
    for index, step in enumerate(older):
        if excess > 0:
            older[index] = capped(rounds[index], cap // 8)
            excess -= step.tokens - older[index].tokens
    return [*older[_first_within(older, room - newest.tokens) :], newest]


def _fit_history(history: Sequence[PromptStep], room: int, cap: int, complete: bool) -> Sequence[PromptStep]:
    """The newest steps, from a start that stays the same for many turns although nothing remembers it.

    Of the positions at which the window would be full enough, the one that ends in most zero bits is taken.
    As the transcript grows that range slides forwards, and its roundest number changes only now and then.
    """
    steps = [capped(step, cap) for step in history]
    first = _first_within(steps, room)
    if first == len(steps) or (first == 0 and complete):
        return steps[first:]
    last = max(_first_within(steps, int(room * _TRIM_TO)) - 1, first)
    low, high = steps[first].position, steps[last].position
    zeros = ((low - 1) ^ high).bit_length() - 1
    start = high >> zeros << zeros
    first = next(index for index in range(first, last + 1) if steps[index].position >= start)
    return steps[_at_a_request(steps, first) :]


def _first_within(steps: Sequence[PromptStep], room: int) -> int:
    for index in reversed(range(len(steps))):
        if (room := room - steps[index].tokens) < 0:
            return index + 1
    return 0


def _at_a_request(steps: Sequence[PromptStep], first: int) -> int:
    """A window reads best from a user's message, if one is near."""
    near = range(first, min(first + _STEPS_TO_A_REQUEST, len(steps)))
    return next((index for index in near if steps[index].head.role == "user"), first)
