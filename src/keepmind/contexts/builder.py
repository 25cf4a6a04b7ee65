"""Building a context: read, share out the budget, recall what the request needs, and shape the result."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Literal

from keepmind._util.clock import from_micros, to_micros
from keepmind.contexts import blocks, budgeting
from keepmind.contexts.briefing.quoting import Quote, Quoting
from keepmind.contexts.briefing.selection import Selection, hits_for
from keepmind.contexts.budgeting import Allotment
from keepmind.contexts.fact_lines import FactLine, FactLines, most_relevant
from keepmind.contexts.material import UNSTORED, Frame, Material, gather
from keepmind.contexts.searching import Recalled, query_of, recall_for_model
from keepmind.contexts.values import Budget, Context, ContextNotice
from keepmind.contexts.wording import QuoteRecord, Wording
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.messages import anthropic, chat_completions, responses, withheld
from keepmind.messages.drafts import Draft, read_message
from keepmind.messages.message import Message
from keepmind.messages.prompt import MESSAGE_TOKENS, PromptMessage, PromptStep, with_safe_calls
from keepmind.messages.tokens import chars_kept
from keepmind.recall.encoding.loader import EncoderLoader
from keepmind.recall.values import SearchFilter
from keepmind.runtime import Runtime
from keepmind.settings import Settings


def window_of(settings: Settings, model: str | None = None) -> int:
    """The budget in tokens that the settings give a conversation.

    Args:
        settings: The store's settings.
        model: A name under `models` in them, or `None` for the default model.
    """
    window = settings.models.get(model or "", settings.model).context_window
    return min(settings.token.max_tokens_per_request, window or settings.token.max_tokens_per_request)


def build(runtime: Runtime, caller: str, here: str | None, text: str | None, frame: Frame) -> Context:
    """The context for `text`, or else for the newest user message. `here` is the conversation, if there is one."""
    if not (frame.instructions is None or isinstance(frame.instructions, str)):
        raise InvalidInput(f"instructions must be text, not {type(frame.instructions).__name__}.", param="instructions")
    if text is not None:
        frame = dataclasses.replace(frame, pending=[*frame.pending, _request(text)])
    return build_from(runtime, caller, here, gather(runtime, caller, here, frame, frame.budget.room), frame.budget)


def build_from(runtime: Runtime, caller: str, here: str | None, material: Material, budget: Budget) -> Context:
    """The context from material that was gathered for this budget."""
    demand = material.demand
    require_room(material, budget)
    share = budgeting.allot(demand, budget.room)
    query = _query(demand.request)

    standing, chosen = _facts(material, share.facts, query, runtime.encoders)
    aside = blocks.FACTS.around([line.text for line in chosen])
    quoted = _quotations(runtime, caller, here, material, share, query)
    aside = "\n\n".join(filter(None, [aside, quoted.text]))
    parts = [
        *material.rules,
        blocks.FACTS.around([line.text for line in standing]),
        blocks.SUMMARY.around([share.summary]),
    ]

    turn = [demand.request, *share.rounds] if demand.request else []
    shown = [*share.history, *turn]
    opening, shown = material.calendar.opened(shown, has_request=bool(turn)) if material.calendar else ("", shown)
    system = "\n\n".join(filter(None, [*parts, opening]))
    steps = with_safe_calls(list(_with_asides(shown, len(share.history), aside)))
    estimate = budget.reserved + demand.required + budgeting.summary_tokens(share.summary) + budgeting.tokens_of(shown)
    estimate += demand.facts if demand.facts <= share.facts else 0
    estimate += MESSAGE_TOKENS + blocks.FACTS.tokens + sum(line.tokens for line in chosen) if chosen else 0
    estimate += MESSAGE_TOKENS + quoted.tokens if quoted.tokens else 0
    estimate += budgeting.filler_tokens(shown)

    ids = _ids([*(message.id for message in material.system_messages if message.position < UNSTORED), *_sources(shown)])
    left_out = material.message_count - len(ids)
    context = Context(
        messages=chat_completions.write_prompt(system, steps),
        responses=responses.write_prompt(system, steps),
        anthropic=anthropic.write_prompt(system, steps),
        tokens=budget.scaled(estimate),
        max_tokens=budget.max_tokens,
        estimate=estimate,
        fact_ids=tuple([line.id for line in [*standing, *chosen]]),
        summary_id=material.summary.id if material.summary and share.summary else None,
        excerpt_ids=_ids(quote.hit.message.id for quote in [*quoted.statements, *quoted.excerpts]),
        message_ids=ids,
        shortened_ids=_ids(m.source.id for step in shown if step.results for m in step.messages if m.shortened),
        facts_left_out=len(material.facts.by_id) - len(standing) - len(chosen),
        messages_left_out=left_out,
        dropped=_dropped(material, share, left_out),
        memory_enabled=material.memory_enabled,
        needs_compaction=runtime.settings.context.overflow == "compact"
        and here is not None
        and budgeting.compaction_point(demand, budget.room) is not None,
        notices=(),
        wording=_wording([*standing, *chosen], quoted, demand.summary, share.summary),
    )
    return dataclasses.replace(context, notices=tuple(_notices(context, runtime.encoders, material, share)))


def _wording(facts: Sequence[FactLine], quoted: Selection, summary: str, summary_shown: str) -> Wording:
    def record(kind: Literal["statement", "excerpt"], quote: Quote) -> QuoteRecord:
        hit = quote.hit
        return QuoteRecord(kind, hit.message.id, quote.transcript_span, hit.transcript_chars, bool(hit.superseded_by))

    return Wording(
        revisions=tuple([pair for line in facts for pair in line.revisions]),
        quotes=(*(record("statement", q) for q in quoted.statements), *(record("excerpt", q) for q in quoted.excerpts)),
        matches_left_out=quoted.messages_left_out if quoted.excerpts else 0,
        summary_chars=len(summary),
        summary_chars_kept=chars_kept(summary, summary_shown),
    )


def _request(text: object) -> Draft:
    if not isinstance(text, str):
        raise InvalidInput(f"text must be text, not {type(text).__name__}.", param="text")
    if not text.strip():
        raise InvalidInput("text is empty. Leave it out to get the context as it stands.", param="text")
    return read_message({"role": "user", "content": text}, "text")


def require_room(material: Material, budget: Budget) -> None:
    """Refuse an input whose request, instructions and pinned facts cannot fit."""
    demand = material.demand
    if demand.least <= budget.room:
        return
    rules = sum(map(blocks.line_tokens, material.rules)) + material.date_tokens
    parts = {
        "the request": demand.least - demand.required,
        "instructions and system messages": rules,
        "pinned facts": demand.required - rules - budgeting.FRAME_TOKENS,
        "tool definitions": budget.reserved,
    }
    sizes = ", ".join(f"{name} {budget.scaled(tokens):,}" for name, tokens in parts.items() if tokens)
    events = (
        ' System messages never age out: store alerts and the like as events, by adding "event": true to each.'
        if len(material.system_messages) > 1
        else ""
    )
    raise LimitExceeded(
        f"The input cannot fit: it needs about {budget.scaled(demand.least + budget.reserved):,} tokens"
        f"{f' ({sizes})' if sizes else ''}, and the budget is {budget.max_tokens:,}. "
        f"Shorten it, or raise max_tokens (the setting token.max_tokens_per_request).{events}",
        param="max_tokens",
    )


def _query(request: PromptStep | None) -> str:
    if request is None:
        return ""
    # The time that labels an event would be read as a date to search for.
    text = request.head.source.text if request.head.source.is_event else request.head.text
    return query_of(text.replace(withheld.MARKER, ""))


def _facts(material: Material, room: int, query: str, encoders: EncoderLoader) -> tuple[list[FactLine], list[FactLine]]:
    """The facts for the system message, and the facts for a message beside the request.

    If all fit, all go in the first. Otherwise only the pinned ones do, so that a provider can still cache it.
    """
    lines = material.facts.derived(FactLines)
    if material.demand.facts <= room:
        return lines.all, []
    return lines.pinned, most_relevant(material.facts, query, room - blocks.FACTS.tokens - MESSAGE_TOKENS, encoders)


def _quotations(
    runtime: Runtime, caller: str, here: str | None, material: Material, share: Allotment, query: str
) -> Selection:
    """The statements and excerpts, from what may be recalled and is not in the window."""
    demand, found = material.demand, Recalled()
    room = min(share.left - MESSAGE_TOKENS, budgeting.MOST_FOR_EXCERPTS)
    if query and demand.recalls and room > 0:
        search = partial(recall_for_model, runtime, caller, query, hits_for(room))
        if demand.has_older or not demand.complete or len(share.history) < len(demand.history):
            visible = (here, _window_start(material, share)) if here else None
            only = None if material.recall == "caller" else here
            found = search(SearchFilter(only, visible_from=visible, projects=material.projects))
        found = _with_cut_out(found, search, here, share.history)
    return Selection(found, Quoting(material.zone, here or ""), query, room, room)


def _with_cut_out(
    found: Recalled, search: Callable[[SearchFilter], Recalled], here: str | None, history: Sequence[PromptStep]
) -> Recalled:
    """Add the passages of the window's own tool results that shortening took away."""
    if not (cut := {result.source.id: result for step in history for result in step.results if result.shortened}):
        return found
    times = [to_micros(result.at) for result in cut.values()]
    near = search(SearchFilter(here, min(times), max(times)))
    if not (
        lost := [hit for hit in near.hits if hit.message.id in cut and hit.excerpt not in cut[hit.message.id].text]
    ):
        return found
    hits = (*found.hits[:1], *lost, *found.hits[1:])
    return dataclasses.replace(found, hits=hits, strength=max(found.strength, near.strength))


def _with_asides(shown: Sequence[PromptStep], request: int, aside: str) -> Iterator[PromptStep]:
    """The steps after their notes. `aside` goes last before the request, since the next prompt will not repeat it."""
    for index, step in enumerate(shown):
        yield from _beside(step.note)
        yield from _beside(aside if index == request else "", is_aside=True)
        yield step
    yield from _beside(aside if request == len(shown) else "", is_aside=True)


def _beside(text: str, *, is_aside: bool = False) -> list[PromptStep]:
    """A message of its own, so that the request stays word for word."""
    if not text:
        return []
    source = Message("aside", "user", text, from_micros(0), "", UNSTORED)
    return [PromptStep(PromptMessage(source, "user", text, is_aside=is_aside), 0)]


def _window_start(material: Material, share: Allotment) -> int:
    first = share.history[0] if share.history else material.demand.request
    return min(first.position if first else UNSTORED, material.last_position + 1)


def _sources(steps: Iterable[PromptStep]) -> Iterator[str]:
    for step in steps:
        yield step.head.source.id
        yield from step.joined
        for result in step.results:
            yield result.source.id


def _ids(ids: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, dict.fromkeys(ids)))


def _dropped(material: Material, share: Allotment, left_out: int) -> int:
    demand = material.demand
    count = len(_ids(_sources(demand.rounds[: len(demand.rounds) - len(share.rounds)])))
    covered = material.summary.through if material.summary and share.summary else 0
    if demand.complete and (covered or not material.summary):
        return count + len(_ids(_sources(demand.history[: len(demand.history) - len(share.history)])))
    # What was never read is counted by position, which is exact unless messages were erased or archived.
    start = _window_start(material, share)
    kept = sum(covered < message.position < start for message in material.system_messages)
    return min(count + start - covered - 1 - kept, left_out)


def _notices(
    context: Context, encoders: EncoderLoader, material: Material, share: Allotment
) -> Iterator[ContextNotice]:
    for code, count, told in (
        ("messages_dropped", context.dropped, "Earlier messages dropped from the context, with no summary of them"),
        ("results_shortened", len(context.shortened_ids), "Tool calls or results shortened in the context"),
    ):
        if count:
            yield ContextNotice(code, f"{told}: {count:,}. The transcript stays whole.")
    if count := context.facts_left_out:
        yield ContextNotice("facts_left_out", f"Facts that did not fit: {count:,}. The most relevant were kept.")
    if share.summary != material.demand.summary:
        yield ContextNotice("summary_shortened", "The summary did not fit whole.")
    if material.demand.recalls and encoders.enabled and encoders.notice:
        yield ContextNotice("recall_degraded", encoders.notice)
