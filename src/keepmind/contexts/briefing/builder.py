"""Building a briefing: the facts first, then the statements and excerpts that the request calls for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Literal, get_args

from keepmind._util import tracing
from keepmind._util.checks import check_count, check_id, check_query
from keepmind._util.clock import zone_of
from keepmind._util.projects import seen_from
from keepmind.contexts import blocks
from keepmind.contexts.briefing.quoting import Quote, Quoting
from keepmind.contexts.briefing.reasons import why_found
from keepmind.contexts.briefing.selection import Selection, hits_for
from keepmind.contexts.briefing.values import Briefing, BriefingPart, Shown
from keepmind.contexts.fact_lines import FactLines
from keepmind.contexts.searching import Recalled, checked, query_of, recall_for_model
from keepmind.contexts.values import ContextNotice
from keepmind.conversations import catalog, reading
from keepmind.errors import InvalidInput
from keepmind.facts import matching
from keepmind.facts.cache import FactSnapshot
from keepmind.facts.values import FactFilter
from keepmind.messages.tokens import estimate_tokens
from keepmind.recall.encoding.loader import EncoderLoader
from keepmind.recall.values import SearchFilter
from keepmind.runtime import Runtime
from keepmind.settings import Recall

_FACTS_SHARE = 1 / 3
# A fact's id and date alone take this many tokens.
_SHORTEST_LINE = 20
_MOST_LEFT_OUT_OF_A_KIND = 20


def build(
    runtime: Runtime,
    caller: str,
    text: str,
    max_tokens: int,
    within: SearchFilter,
    shown: Shown | None = None,
    *,
    explain: bool = False,
) -> Briefing:
    """The briefing for the request `text`, from what `within` allows: by default, only what is general.

    With `shown` it follows an `opening`, and has only what is new to the model and bears on the request.
    """
    with tracing.span("search_memory") as span:
        briefing = _build(runtime, caller, text, max_tokens, within, shown, explain)
        span.set({"gen_ai.memory.record.count": len(briefing.parts), "keepmind.tokens": briefing.tokens})
    return briefing


def _build(
    runtime: Runtime, caller: str, text: str, max_tokens: int, within: SearchFilter, shown: Shown | None, explain: bool
) -> Briefing:
    query, budget = query_of(check_query(text, "text")), check_count(max_tokens, "max_tokens")
    within = checked(runtime, replace(within, projects=within.projects or seen_from(None)))
    wanted = FactFilter(within.projects, within.metadata)
    quoting = Quoting(zone_of(within.timezone or "UTC"))
    recalled = recall_for_model(runtime, caller, query, hits_for(budget), within)
    # Read after the search, so that a fact which was forgotten during it is not sent.
    with runtime.db.read() as tx:
        if not runtime.scope_of(caller).is_on_for(tx, caller):
            return Briefing("", 0, budget, notices=(ContextNotice("memory_off", "Memory is off for this caller."),))
        living = runtime.facts_with_common(tx, caller).within(wanted)

    facts = _FactChoice(living, shown)
    facts.choose_for(query, budget, runtime.encoders)
    selection = Selection(recalled, quoting, query, budget - facts.tokens, budget)
    statements_left_out = len(selection.unfit_statements())
    if shown:
        selection.leave_out(shown)
    facts.add_related(budget - selection.tokens)
    whole = "\n\n".join(filter(None, [facts.text, selection.text]))
    parts = [*facts.parts(), *(_part("statement", each, _why(each, recalled)) for each in selection.statements)]
    parts += [_part("excerpt", quote, why_found(quote.hit.parts)) for quote in selection.excerpts]
    left_out = facts.left_out, statements_left_out, selection.messages_left_out
    briefing = Briefing(
        whole, min(estimate_tokens(whole), facts.tokens + selection.tokens), budget, tuple(parts), *left_out
    )
    listed = tuple(_left_out(facts, selection, recalled)) if explain else ()
    return replace(briefing, notices=tuple(_notices(briefing, runtime)), left_out=listed)


def opening(runtime: Runtime, caller: str, max_tokens: int, within: SearchFilter, shown: Shown) -> Briefing:
    """The facts alone, for a model that has no request yet: the pinned ones, the project's, and then the newest."""
    with runtime.db.read() as tx:
        facts = _FactChoice(runtime.facts_with_common(tx, caller).within(FactFilter(within.projects)), shown)
    facts.choose_first(max_tokens)
    return Briefing(facts.text, facts.tokens, max_tokens, tuple(facts.parts()), facts.left_out)


def build_in(
    runtime: Runtime,
    caller: str,
    conversation_id: str,
    text: str,
    max_tokens: int,
    before: str | None,
    recall: Recall,
    timezone: str | None,
) -> Briefing:
    """The briefing for a request in one conversation, whose messages from `before` on the prompt has already."""
    if recall not in get_args(Recall):
        raise InvalidInput(f"recall must be off, conversation or caller, not {recall!r:.40}.", param="recall")
    with runtime.db.read(caller, within=conversation_id) as tx:
        info = catalog.get(tx, caller, conversation_id)
        shown = None if before is None else reading.get(tx, caller, info.id, check_id(before, "before")).position
    if not info.memory_enabled:
        notice = ContextNotice("memory_off", "Memory is off for this conversation.")
        return Briefing("", 0, check_count(max_tokens, "max_tokens"), notices=(notice,))
    shown = 0 if recall == "off" else shown
    only, visible_from = None if recall == "caller" else info.id, None if shown is None else (info.id, shown)
    within = SearchFilter(only, visible_from=visible_from, timezone=timezone, projects=seen_from(info.project))
    return build(runtime, caller, text, max_tokens, within)


class _FactChoice:
    """Pinned facts go in first. The others get a share of the budget, and the nearest win if they do not all fit."""

    def __init__(self, facts: FactSnapshot, shown: Shown | None) -> None:
        self._facts = facts if shown is None else facts.only(lambda fact: fact.id not in shown.facts)
        self._lines = self._facts.derived(FactLines)
        self._fills_up = shown is None
        self._taken: dict[int, str] = {}
        """The reason for each row that is in. A row is a place in `FactLines.all`."""
        self._related: list[int] = []
        self._unrelated: list[int] = []
        self.tokens = 0

    def choose_first(self, budget: int) -> None:
        facts = self._facts.as_of()
        rows = sorted(range(len(facts)), key=lambda row: facts[row].updated_at, reverse=True)
        self._add(sorted(rows, key=lambda row: (not facts[row].pinned, not facts[row].project)), budget, "at the start")

    def choose_for(self, query: str, budget: int, encoders: EncoderLoader) -> None:
        lines, others = self._lines.all, self._lines.other_tokens
        self._add([row for row, line in enumerate(lines) if line.pinned], budget, "pinned")
        room = min(self.tokens + int(budget * _FACTS_SHARE), budget)
        if not others or (self.tokens or blocks.FACTS.tokens) + others <= room:
            self._add([row for row, line in enumerate(lines) if not line.pinned], room, "all facts fit")
            return
        related, unrelated = matching.table_of(self._facts).ranked(query, encoders)
        self._related, self._unrelated = related.tolist(), unrelated.tolist() if self._fills_up else []
        self._add(self._related, room, "related to the request")
        self._add(self._unrelated, room, "among the nearest facts")

    def add_related(self, room: int) -> None:
        """Give the related facts that are still out whatever the quotations left. `room` is for all facts."""
        self._add(self._related, room, "related to the request")

    @property
    def left_out(self) -> int:
        return len(self._lines.all) - len(self._taken)

    @property
    def text(self) -> str:
        return blocks.FACTS.around(self._lines.all[row].text for row in sorted(self._taken))

    def parts(self) -> Iterator[BriefingPart]:
        return (self._part(row, reason) for row, reason in sorted(self._taken.items()))

    def parts_left_out(self) -> Iterator[BriefingPart]:
        """The pinned ones, and then the nearest first."""
        lines, related = self._lines.all, set(self._related)
        pinned = [row for row, line in enumerate(lines) if line.pinned]
        for row in dict.fromkeys(chain(pinned, self._related, self._unrelated, range(len(lines)))):
            if row in self._taken:
                continue
            if lines[row].pinned:
                yield self._part(row, "pinned, but there was no room")
            elif row in related:
                yield self._part(row, "related to the request, but there was no room")
            else:
                yield self._part(row, "there was no room left for facts")

    def _part(self, row: int, reason: str) -> BriefingPart:
        fact = self._facts.ordered[row].record.fact
        tokens, at = self._lines.all[row].tokens, fact.updated_at
        return BriefingPart(
            "fact", fact.id, tokens, reason, text=fact.text, at=at, project=fact.project, common=fact.common
        )

    def _add(self, rows: list[int], room: int, reason: str) -> None:
        lines = self._lines.all
        for row in rows:
            if self.tokens + _SHORTEST_LINE > room:
                return
            tokens = (self.tokens or blocks.FACTS.tokens) + lines[row].tokens
            if tokens <= room and row not in self._taken:
                self._taken[row], self.tokens = reason, tokens


def _part(kind: Literal["statement", "excerpt"], quote: Quote, reason: str) -> BriefingPart:
    hit, message = quote.hit, quote.hit.message
    return BriefingPart(
        kind,
        message.id,
        quote.tokens,
        reason,
        hit.conversation_id,
        quote.transcript_span,
        message.text[slice(*quote.span)].strip(),
        message.timestamp,
        message.name or message.role,
        bool(hit.superseded_by),
        score=hit.explain() if kind == "excerpt" else None,
    )


def _why(statement: Quote, recalled: Recalled) -> str:
    is_instruction = any(each is statement.hit for each in recalled.instructions)
    return "says how to answer" if is_instruction else "something lasting that the user said"


def _left_out(facts: _FactChoice, selection: Selection, recalled: Recalled) -> Iterator[BriefingPart]:
    near = [(each, f"{_why(each, recalled)}, but there was no room") for each in selection.unfit_statements()]
    far = [(each, "seems unrelated to the request, and there was no room") for each in selection.unfit_far_statements()]
    statements = (_part("statement", quote, reason) for quote, reason in [*near, *far])
    excerpts = (
        _part("excerpt", each, f"{why_found(each.hit.parts)}, but there was no room")
        for each in selection.unfit_excerpts()
    )
    for kind in (facts.parts_left_out(), statements, excerpts):
        yield from islice(kind, _MOST_LEFT_OUT_OF_A_KIND)


def _notices(briefing: Briefing, runtime: Runtime) -> Iterator[ContextNotice]:
    if count := briefing.facts_left_out:
        yield ContextNotice("facts_left_out", f"Facts that did not fit: {count:,}. The most relevant were kept.")
    if count := briefing.messages_left_out:
        yield ContextNotice("matches_left_out", f"Messages that matched and did not fit: {count:,}.")
    if runtime.encoders.enabled and runtime.encoders.notice:
        yield ContextNotice("recall_degraded", runtime.encoders.notice)
