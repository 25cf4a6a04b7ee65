"""Reading what a context is made from, in one snapshot, and no more of a transcript than the window can hold."""

import contextlib
import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import get_args

from keepmind._util.checks import storable
from keepmind._util.clock import zone_of
from keepmind._util.projects import Projects, seen_from
from keepmind.contexts import blocks, budgeting
from keepmind.contexts.budgeting import Demand
from keepmind.contexts.dating import Calendar
from keepmind.contexts.fact_lines import FactLines
from keepmind.contexts.prompt_messages import prompt_messages_of
from keepmind.contexts.steps import EVENT_RULE, ResultVisibility, request_indexes, steps_of
from keepmind.contexts.values import Budget
from keepmind.conversations import catalog, reading, summaries
from keepmind.conversations.summaries import Summary
from keepmind.errors import InvalidInput
from keepmind.facts.cache import FactSnapshot
from keepmind.facts.values import FactFilter
from keepmind.messages import withheld
from keepmind.messages.drafts import Draft
from keepmind.messages.message import Message
from keepmind.messages.prompt import PromptMessage, PromptStep
from keepmind.messages.references import FORGETTING_TOOL
from keepmind.runtime import Runtime
from keepmind.settings import Recall
from keepmind.store.database import Transaction

_FIRST_PAGE, _GROWTH = 32, 16
UNSTORED = reading.END // 2
"""Messages that are not stored have positions from here on, and no id."""


@dataclass(frozen=True)
class Frame:
    """What a context is built within, apart from what the store holds.

    `pending` are messages that follow the transcript and are not stored. The results of `live_tools` go stale.
    `recall` takes the place of the setting `context.recall`. If `dated`, the model is told the days of the messages.
    """

    budget: Budget
    instructions: str | None = None
    pending: Sequence[Draft] = ()
    live_tools: Collection[str] = ()
    recall: Recall | None = None
    dated: bool = False

    def __post_init__(self) -> None:
        if self.recall not in (None, *get_args(Recall)):
            raise InvalidInput(f"recall must be off, conversation or caller, not {self.recall!r:.40}.", param="recall")


@dataclass(frozen=True)
class Material:
    """All that one context may hold, before the budget is shared out."""

    demand: Demand
    rules: list[str]
    """The instructions, then the conversation's system messages."""
    system_messages: list[Message]
    facts: FactSnapshot
    summary: Summary | None
    message_count: int
    last_position: int
    memory_enabled: bool
    recall: str
    zone: tzinfo
    projects: Projects
    calendar: Calendar | None = None

    @property
    def date_tokens(self) -> int:
        """The part of `demand.required` that gives the date."""
        return self.calendar.opening_tokens(has_request=bool(self.demand.request)) if self.calendar else 0


def gather(
    runtime: Runtime,
    caller: str,
    conversation_id: str | None,
    frame: Frame,
    room: int,
    snapshot: Transaction | None = None,
) -> Material:
    """`room` is how many tokens of history to read. It opens a transaction of its own, unless given a `snapshot`."""
    settings, here = runtime.settings, conversation_id or ""
    zone = zone_of(settings.timezone)
    recent = max(int(most / frame.budget.scale), 1) if (most := settings.context.recent_tokens) else None
    with contextlib.nullcontext(snapshot) if snapshot else runtime.db.read(caller, within=here) as tx:
        info = catalog.get(tx, caller, here) if here else None
        enabled = runtime.scope_of(caller).is_on_for(tx, caller) and (info is None or info.memory_enabled)
        projects = seen_from(info.project if info else None)
        facts = runtime.facts_with_common(tx, caller).within(FactFilter(projects)) if enabled else FactSnapshot()
        summary = summaries.latest(tx, caller, here)
        # References are resolved by id, so these have one until then.
        pending = (draft.as_message(f"unstored {at}", here, at) for at, draft in enumerate(frame.pending, UNSTORED))
        unstored = runtime.resolve(tx, caller, pending)
        system = reading.system_messages(tx, caller, here, limit=reading.END)
        view = ResultVisibility({*settings.tools.live, *frame.live_tools}, None if enabled else here, zone)
        window = _Window(runtime, tx, caller, here, view)
        window.read(unstored, after=summary.through if summary else 0, room=min(room, recent or room))
    instructing = (each for each in [*system, *unstored] if each.role == "system" and not each.is_event)
    system = [withheld.masked(each) for each in instructing if not withheld.is_whole(each)]
    rules = list(filter(str.strip, dict.fromkeys([storable(frame.instructions or ""), *(m.text for m in system)])))
    if any(step and step.head.source.is_event for step in [*window.history, window.request, *window.rounds]):
        rules.append(EVENT_RULE)
    rule_tokens = sum(map(blocks.line_tokens, rules))
    history, request = window.history, window.request
    if calendar := Calendar.now_in(settings.timezone) if frame.dated else None:
        history, request = calendar.noted(history, request)
        rule_tokens += calendar.opening_tokens(has_request=bool(request))
    lines = facts.derived(FactLines)
    pinned, others = lines.pinned_tokens, lines.other_tokens
    recall = frame.recall or settings.context.recall
    if recall == "caller" and not enabled:
        recall = "conversation"
    if recall == "conversation" and not here:
        recall = "off"
    demand = Demand(
        required=budgeting.FRAME_TOKENS + rule_tokens + (pinned and pinned + blocks.FACTS.tokens),
        facts=others and others + blocks.FACTS.tokens,
        summary=blocks.summary_line(summary) if summary else "",
        history=history,
        request=request,
        rounds=window.rounds,
        complete=window.complete,
        recalls=recall != "off",
        has_older=recall == "caller" or summary is not None,
        recent=recent,
    )
    count = info.message_count if info else 0
    return Material(
        demand, rules, system, facts, summary, count, window.last_position, enabled, recall, zone, projects, calendar
    )


def ask_messages(tx: Transaction, caller: str, here: str) -> None:
    """The reads of the transcript that `gather` begins with, for `Transaction.fetch_ahead`."""
    reading.system_messages(tx, caller, here, limit=reading.END)
    _newest_page(tx, caller, here)


def _newest_page(tx: Transaction, caller: str, here: str) -> list[Message]:
    return reading.span(tx, caller, here, limit=_FIRST_PAGE, newest=True)


class _Window:
    """The newest steps of a transcript. It reads backwards, in growing pages, until it has a request and is full."""

    def __init__(self, runtime: Runtime, tx: Transaction, caller: str, here: str, view: ResultVisibility) -> None:
        self._runtime, self._tx, self._caller, self._here, self._view = runtime, tx, caller, here, view
        self.history: list[PromptStep] = []
        self.request: PromptStep | None = None
        self.rounds: list[PromptStep] = []
        self.complete = False
        self.last_position = 0

    def read(self, unstored: list[Message], *, after: int, room: int) -> None:
        entries = [entry for each in unstored for entry in prompt_messages_of(dataclasses.replace(each, id=""))]
        name, before, size, count = self._caller, reading.END, _FIRST_PAGE, 0
        cap, self.last_position = budgeting.result_cap(room), after
        page = [message for message in _newest_page(self._tx, name, self._here) if message.position > after]
        while True:
            self.complete = len(page) < size
            resolved = self._runtime.resolve(self._tx, name, page)
            entries[:0] = [entry for message in resolved for entry in prompt_messages_of(message)]
            if page:
                before, count = page[0].position, count + len(page)
                self.last_position = max(self.last_position, page[-1].position)
            self._divide(entries)
            held = sum(min(step.tokens, cap) if step.results else step.tokens for step in self.history)
            if self.complete or (held > room and self.request):
                return
            missing = count * (room - held) // held * 21 // 20 if 0 < held <= room else count
            size = min(missing, count * _GROWTH) + _FIRST_PAGE
            page = reading.span(self._tx, name, self._here, after=after, before=before, limit=size, newest=True)

    def _divide(self, entries: list[PromptMessage]) -> None:
        requests = reversed(request_indexes(entries, from_start=self.complete))
        start = next(requests, len(entries))
        earlier, turn = entries[:start], entries[start:]
        if any(entry.source.withheld or FORGETTING_TOOL in (call.name for call in entry.calls) for entry in turn):
            # Reasoning may repeat what was forgotten, and cannot be masked.
            turn = [entry._replace(reasoning=()) for entry in turn]
        # A result may come after the user has spoken again. It goes back to its call.
        made = {call.id for entry in turn for call in entry.calls}
        late = [entry for entry in turn if entry.role == "tool" and entry.call_id not in made]
        self.history = steps_of([*earlier, *late], self._view)
        steps = steps_of(turn, self._view, this_turn=True)
        self.request, self.rounds = (steps[0], steps[1:]) if steps else (None, [])
