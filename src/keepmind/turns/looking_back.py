"""What a turn's record says about its context, checked against what the store holds now."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from keepmind._util.clock import to_micros
from keepmind.contexts import blocks, builder
from keepmind.contexts.builder import window_of
from keepmind.contexts.material import Frame
from keepmind.contexts.values import Budget
from keepmind.contexts.wording import QuoteRecord, Wording
from keepmind.conversations import archives, catalog, reading, summaries
from keepmind.conversations.summaries import Summary
from keepmind.errors import LimitExceeded
from keepmind.facts.cache import FactSnapshot
from keepmind.facts.values import Fact
from keepmind.messages import withheld
from keepmind.messages.message import Message
from keepmind.messages.tokens import without_middle
from keepmind.models.metering import input_room
from keepmind.runtime import Runtime
from keepmind.settings import Settings
from keepmind.store.database import Transaction
from keepmind.turns import records
from keepmind.turns.records import TurnFilter
from keepmind.turns.values import ContextSize, SeenContext, SeenQuote, Turn


def seen_context(runtime: Runtime, caller: str, turn_id: str) -> SeenContext:
    with runtime.db.read(caller) as tx:
        turn = records.get(tx, caller, turn_id)
        facts = tuple(_facts_as_sent(turn, runtime.facts_with_common(tx, caller)))
        found = reading.by_id(tx, caller, turn.context.excerpt_ids)
        excerpts = runtime.resolve(tx, caller, [found[id] for id in turn.context.excerpt_ids if id in found])
        summary = _summary(tx, caller, turn)
    wording = turn.context.wording
    quotes = (_quote_as_sent(each, found.get(each.message_id)) for each in (wording.quotes if wording else ()))
    is_reworded = bool(summary and wording and len(blocks.summary_line(summary)) != wording.summary_chars)
    return SeenContext(
        turn,
        facts,
        _summary_as_sent(summary, wording, is_reworded) if summary and wording else summary,
        tuple(map(withheld.masked, excerpts)),
        tuple(filter(None, quotes)),
        is_reworded,
    )


def context_size(runtime: Runtime, caller: str, id: str, instructions: str | None, reserved: int) -> ContextSize:
    """As the last turn left it if nothing has changed since, and otherwise an estimate within that turn's budget."""
    with runtime.db.read(caller, within=id) as tx:
        model, summary = catalog.get(tx, caller, id).model, summaries.latest(tx, caller, id)
        # The newest may be running, or may have ended before it built a request.
        newest = records.page(tx, caller, TurnFilter(id), None, 2)
        last = tuple(message.id for message in reading.span(tx, caller, id, limit=1, newest=True))
    settings = runtime.settings
    turn = next((each for each in newest if each.context.max_tokens), None)
    if turn and _could_run_again(turn, settings, model):
        record, most = turn.context, turn.context.max_tokens
        if last and last == (turn.input_ids + turn.output_ids)[-1:] and (summary and summary.id) == record.summary_id:
            return ContextSize(record.tokens_after or record.tokens, most)
    else:
        window = settings.models.get(model or "", settings.model).context_window
        most = min(filter(None, (window_of(settings, model), input_room(window, None))))
    try:
        frame = Frame(Budget(most, reserved=reserved), instructions, dated=True)
        context = builder.build(runtime, caller, id, None, frame)
    except LimitExceeded:
        return ContextSize(most, most)
    return ContextSize(context.tokens, most)


def _could_run_again(turn: Turn, settings: Settings, model: str | None) -> bool:
    """False once the conversation has moved to another of the settings' models, or has a smaller window."""
    others = {each.name for each in (settings.model, *settings.models.values())}
    others.discard(settings.models.get(model or "", settings.model).name)
    return turn.model not in others and turn.context.max_tokens <= window_of(settings, model)


def _facts_as_sent(turn: Turn, now: FactSnapshot) -> Iterator[Fact]:
    # A sync may have joined a fact to another since, under the other's id.
    living = {id: each.record for each in now.by_id.values() for id in each.record.ids}
    wording, tips = turn.context.wording, defaultdict[str, set[str]](set)
    for fact_id, revision_id in wording.revisions if wording else ():
        tips[fact_id].add(revision_id)
    for id in turn.context.fact_ids:
        if (record := living.get(id)) is None:
            continue
        if wording is None:
            then = record.as_of(to_micros(turn.started_at)) or record.as_of(to_micros(record.fact.created_at))
        else:
            then = record.up_to(tips[id] or {e.id for e in record.revisions if e.fact_id == id and not e.parents})
        if then:
            yield then.fact


def _quote_as_sent(quote: QuoteRecord, stored: Message | None) -> SeenQuote | None:
    if stored is None or withheld.is_whole(stored) or len(stored.text) != quote.message_chars:
        return None
    message, span = withheld.masked(stored), withheld.masked_span(stored, quote.span)
    text = blocks.passage(message.text, span) if quote.kind == "excerpt" else message.text[slice(*span)].strip()
    is_masked = any(start < quote.span[1] and quote.span[0] < end for start, end in stored.withheld_spans)
    place = stored.id, stored.conversation_id, quote.span
    return SeenQuote(quote.kind, text, *place, stored.role, stored.name, stored.timestamp, quote.superseded, is_masked)


def _summary(tx: Transaction, caller: str, turn: Turn) -> Summary | None:
    """It moves to an archive when its conversation is cleared."""
    if turn.context.summary_id is None or (id := turn.conversation_id) is None:
        return None
    parts = [reading.LIVE, *(archive.id for archive in archives.listing(tx, caller, id))]
    found = (each for part in parts for each in summaries.listing(tx, caller, id, archive_id=part))
    return next((each for each in found if each.id == turn.context.summary_id), None)


def _summary_as_sent(summary: Summary, wording: Wording, is_reworded: bool) -> Summary | None:
    if wording.summary_chars_kept >= wording.summary_chars:
        return summary
    if is_reworded:
        return None  # Which of its present words went in is not known.
    sent = without_middle(blocks.summary_line(summary), wording.summary_chars_kept)
    return replace(summary, text=sent.removeprefix(blocks.summary_line(replace(summary, text=""))))
