"""What a turn's record says about its context, checked against what the store holds now."""

from keepmind._util.clock import to_micros
from keepmind.contexts import builder
from keepmind.contexts.builder import window_of
from keepmind.contexts.material import Frame
from keepmind.contexts.values import Budget
from keepmind.conversations import archives, catalog, reading, summaries
from keepmind.conversations.summaries import Summary
from keepmind.errors import LimitExceeded
from keepmind.messages.withheld import masked
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction
from keepmind.turns import records
from keepmind.turns.values import ContextSize, SeenContext, Turn


def seen_context(runtime: Runtime, caller: str, turn_id: str) -> SeenContext:
    with runtime.db.read(caller) as tx:
        turn = records.get(tx, caller, turn_id)
        then = runtime.facts_with_common(tx, caller).as_of(to_micros(turn.finished_at) if turn.finished_at else None)
        facts, found = {fact.id: fact for fact in then}, reading.by_id(tx, caller, turn.context.excerpt_ids)
        excerpts = runtime.resolve(tx, caller, [found[id] for id in turn.context.excerpt_ids if id in found])
        return SeenContext(
            turn,
            tuple(facts[id] for id in turn.context.fact_ids if id in facts),
            _summary(tx, caller, turn),
            tuple(map(masked, excerpts)),
        )


def context_size(runtime: Runtime, caller: str, id: str, instructions: str | None, reserved: int) -> ContextSize:
    """As the last turn found it if nothing has changed since, and otherwise an estimate."""
    with runtime.db.read(caller, within=id) as tx:
        window = window_of(runtime.settings, catalog.get(tx, caller, id).model)
        turn, summary = records.latest(tx, caller, id), summaries.latest(tx, caller, id)
        last = tuple(message.id for message in reading.span(tx, caller, id, limit=1, newest=True))
    if turn and last and last == turn.output_ids[-1:]:
        record = turn.context
        if (summary.id if summary else None) == record.summary_id and 0 < record.max_tokens <= window:
            return ContextSize(record.tokens, record.max_tokens)
    try:
        frame = Frame(Budget(window, reserved=reserved), instructions, dated=True)
        context = builder.build(runtime, caller, id, None, frame)
    except LimitExceeded:
        return ContextSize(window, window)
    return ContextSize(context.tokens, window)


def _summary(tx: Transaction, caller: str, turn: Turn) -> Summary | None:
    """It moves to an archive when its conversation is cleared."""
    if turn.context.summary_id is None or (id := turn.conversation_id) is None:
        return None
    parts = [reading.LIVE, *(archive.id for archive in archives.listing(tx, caller, id))]
    found = (each for part in parts for each in summaries.listing(tx, caller, id, archive_id=part))
    return next((each for each in found if each.id == turn.context.summary_id), None)
