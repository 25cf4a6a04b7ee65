"""Sharing a budget between the parts of a context.

The request and what is required always go in. Facts and the summary come next, each up to a share of the room. Some
room is then set aside for excerpts, and the rest goes to this turn's tool rounds and, last, to the history.

Nothing here reads the store. All numbers are estimates before `Budget.scale`, and `room` is `Budget.room`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from keepmind.contexts import blocks
from keepmind.contexts.steps import capped, without_reasoning
from keepmind.messages.prompt import MESSAGE_TOKENS, PromptStep
from keepmind.messages.tokens import shorten

# The opening of the model's reply, and the frame of the system message.
FRAME_TOKENS = 3 + MESSAGE_TOKENS
# One made-up user message, which Anthropic needs before a first or after a last message of the assistant's.
_FILLER_TOKENS = MESSAGE_TOKENS + 6
# The shares of the whole room; `_RESULTS_SHARE` is for one step. In a small room, the least amounts win.
_FACTS_SHARE, _SUMMARY_SHARE, _RESULTS_SHARE, _EXCERPTS_SHARE = 1 / 3, 1 / 6, 1 / 3, 1 / 6
_LEAST_FOR_FACTS, _LEAST_FOR_SUMMARY, _LEAST_FOR_EXCERPTS, MOST_FOR_EXCERPTS = 200, 150, 150, 2_500
# How full the history's room is: after old steps are dropped; when compaction is due; and after compaction.
_TRIM_TO, _COMPACT_AT, _COMPACT_TO = 0.7, 0.8, 0.3
# After compaction it may be this full instead, if that keeps the last exchange.
_COMPACT_TO_AT_MOST = 0.65
_MOST_STEPS_TO_A_REQUEST = 8


@dataclass(frozen=True)
class Demand:
    """Everything that could go into a context.

    Attributes:
        required: The tokens of the frame, the instructions, the system messages and the pinned facts.
        facts: The tokens of the other facts.
        summary: The summary's line, or "".
        history: The steps before the request.
        request: The user's newest message.
        rounds: The steps after the request: this turn's tool calls and results.
        complete: Whether `history` reaches back to the summary, or to the start.
        recalls: Whether excerpts may be recalled.
        has_older: Whether something could be recalled even if all of `history` were shown.
        recent: The most that `history` may take, if `context.recent_tokens` sets that.
    """

    required: int
    facts: int
    summary: str
    history: Sequence[PromptStep]
    request: PromptStep | None
    rounds: Sequence[PromptStep]
    complete: bool
    recalls: bool
    has_older: bool
    recent: int | None = None

    @property
    def least(self) -> int:
        """The tokens of what cannot be left out."""
        return self.required + (self.request.tokens if self.request else 0)


class Allotment(NamedTuple):
    """What fits of a `Demand`. `left` is the tokens that remain for excerpts."""

    facts: int
    summary: str
    history: Sequence[PromptStep]
    rounds: Sequence[PromptStep]
    left: int


def tokens_of(steps: Iterable[PromptStep]) -> int:
    return sum(step.tokens for step in steps)


def result_cap(room: int) -> int:
    """The most that one step's calls and results may take when not everything fits."""
    return int(room * _RESULTS_SHARE)


def summary_share(room: int) -> int:
    return int(room * _SUMMARY_SHARE)


def summary_tokens(line: str) -> int:
    return blocks.SUMMARY.tokens + blocks.line_tokens(line) if line else 0


def allot(demand: Demand, room: int) -> Allotment:
    """Decide what goes into a context. The caller has checked that `demand.least` fits in the room."""
    if demand.recent and not (demand.complete and tokens_of(demand.history) <= demand.recent):
        # The cap comes first, so that the other parts stay whole if there is room for them beside what it leaves.
        recent = _fit_history(demand.history, demand.recent, _history_cap(demand, room), demand.complete)
        demand = replace(demand, history=recent, complete=True, has_older=True)
    last_of_history = [demand.request] if demand.request else demand.history[-1:]
    left = room - demand.least - filler_tokens([*demand.history[:1], *last_of_history, *demand.rounds[-1:]])
    everything = demand.facts + summary_tokens(demand.summary) + tokens_of(demand.history) + tokens_of(demand.rounds)
    if demand.complete and everything + (_excerpts_share(demand, room) if demand.has_older else 0) <= left:
        return Allotment(demand.facts, demand.summary, demand.history, demand.rounds, left - everything)

    left = max(room - demand.least - 2 * _FILLER_TOKENS, 0)
    facts, summary = _fit_facts_and_summary(demand, room, left)
    left -= facts + summary_tokens(summary)
    for_excerpts, cap = min(_excerpts_share(demand, room), left // 3), result_cap(room)
    rounds = _fit_rounds(demand.rounds, left - for_excerpts, cap) or _fit_rounds(demand.rounds, left, cap)
    left -= tokens_of(rounds)
    history: Sequence[PromptStep] = ()
    if len(rounds) == len(demand.rounds):
        # A short turn is charged a fixed amount, so that its length does not move the start of the history.
        turn = demand.least - demand.required + tokens_of(rounds)
        padding = max(min(room // 20, 1_000) - turn, 0)
        history = _fit_history(demand.history, left - for_excerpts - padding, cap, demand.complete)
    return Allotment(facts, summary, history, rounds, left - tokens_of(history))


def compaction_point(demand: Demand, room: int, *, force: bool = False) -> int | None:
    """The position of the last message to summarise, or `None` while there is room.

    With `force`, the whole history is summarised, however much room there is. The newest request never is.
    """
    steps = [capped(step, _history_cap(demand, room)) for step in demand.history]
    turn = [*([demand.request] if demand.request else []), *(capped(s, result_cap(room)) for s in demand.rounds)]
    left = room - demand.required
    facts, summary = _fit_facts_and_summary(demand, room, left)
    left -= facts + summary_tokens(summary) + _excerpts_share(demand, room) + 2 * _FILLER_TOKENS

    def history_at(fullness: float) -> int:
        """The history's tokens when its room is this full. The turn shares that room, but not the cap."""
        shared = int(left * fullness) - tokens_of(turn)
        return min(shared, int(demand.recent * fullness)) if demand.recent else shared

    is_due = force or tokens_of(steps) > history_at(_COMPACT_AT)
    if demand.complete and not (steps and is_due):
        return None
    first_kept = len(steps) if force else _first_that_fits(steps, history_at(_COMPACT_TO))
    # A request such as "yes" points at the last exchange, so keep that word for word if there is room.
    exchange = max((index for index, step in enumerate(steps) if step.head.role == "user"), default=0)
    if not force and 0 < exchange < first_kept and tokens_of(steps[exchange:]) <= history_at(_COMPACT_TO_AT_MOST):
        first_kept = exchange
    if kept := [*steps[_next_request(steps, max(first_kept, 1)) :], *turn]:
        return kept[0].position - 1
    return max(message.source.position for message in steps[-1].messages) if steps else None


def filler_tokens(steps: Sequence[PromptStep]) -> int:
    """The tokens of the user messages that must be made up, so that the user speaks first and last."""
    if not steps:
        return 0
    ends_with_reply = steps[-1].head.role == "assistant" and not steps[-1].results
    return _FILLER_TOKENS * ((steps[0].head.role != "user") + ends_with_reply)


def _history_cap(demand: Demand, room: int) -> int:
    """`result_cap` for a step of the history."""
    return result_cap(min(room, demand.recent or room))


def _excerpts_share(demand: Demand, room: int) -> int:
    return min(max(int(room * _EXCERPTS_SHARE), _LEAST_FOR_EXCERPTS), MOST_FOR_EXCERPTS) if demand.recalls else 0


def _fit_facts_and_summary(demand: Demand, room: int, left: int) -> tuple[int, str]:
    """The tokens for unpinned facts, and as much of the summary as fits. Neither may take all that is `left`."""
    facts = min(demand.facts, max(int(room * _FACTS_SHARE), _LEAST_FOR_FACTS), max(left, 0) * 2 // 3)
    share = min(max(summary_share(room), _LEAST_FOR_SUMMARY), (left - facts) // 2)
    summary = shorten(demand.summary, share - blocks.SUMMARY.tokens - 2)
    return facts, summary if summary_tokens(summary) <= share else ""


def _fit_rounds(rounds: Sequence[PromptStep], tokens: int, cap: int) -> Sequence[PromptStep]:
    """This turn's rounds within `tokens`, or none if the newest cannot fit.

    The newest is cut below `cap` only if it does not fit alone. Older ones are shortened, and then dropped.
    """
    if tokens_of(fitted := [capped(step, cap) for step in rounds]) <= tokens or not rounds:
        return fitted
    *older, newest = fitted
    while newest.tokens > tokens and cap > 0:
        cap = min(cap, tokens) * 3 // 4
        newest = capped(without_reasoning(rounds[-1]), cap)
    if newest.tokens > tokens:
        return ()
    excess = tokens_of(older) + newest.tokens - tokens
    for index, step in enumerate(older):
        if excess > 0:
            older[index] = capped(rounds[index], cap // 8)
            excess -= step.tokens - older[index].tokens
    return [*older[_first_that_fits(older, tokens - newest.tokens) :], newest]


def _fit_history(history: Sequence[PromptStep], tokens: int, cap: int, complete: bool) -> Sequence[PromptStep]:
    """The newest steps within `tokens`, from a start that seldom moves, so that a provider's prompt cache holds.

    The start is not stored. Any position that leaves the window between 70% and 100% full would do, and the roundest
    of them is taken. That range slides forwards with each turn, but its roundest number changes only now and then.
    """
    steps = [capped(step, cap) for step in history]
    earliest = _first_that_fits(steps, tokens)
    if earliest == len(steps) or (earliest == 0 and complete):
        return steps[earliest:]
    latest = max(_first_that_fits(steps, int(tokens * _TRIM_TO)) - 1, earliest)
    start = _roundest(steps[earliest].position, steps[latest].position)
    first = next(index for index in range(earliest, latest + 1) if steps[index].position >= start)
    return steps[_next_request(steps, first) :]


def _roundest(low: int, high: int) -> int:
    """The number from `low` to `high` that ends in the most zero bits."""
    zeros = ((low - 1) ^ high).bit_length() - 1
    return high >> zeros << zeros


def _first_that_fits(steps: Sequence[PromptStep], tokens: int) -> int:
    """The lowest index at which `steps[index:]` fits in `tokens`."""
    for index in reversed(range(len(steps))):
        if (tokens := tokens - steps[index].tokens) < 0:
            return index + 1
    return 0


def _next_request(steps: Sequence[PromptStep], first: int) -> int:
    """The index of the first user message from `first` on, or `first` if none is near. A window reads best from one."""
    near = range(first, min(first + _MOST_STEPS_TO_A_REQUEST, len(steps)))
    return next((index for index in near if steps[index].head.role == "user"), first)
