"""What a coding agent is told: a briefing, without what its window holds already."""

from keepmind._util.coding_sessions import Place
from keepmind._util.projects import seen_from
from keepmind.coding.events import ANSWER_BYTES
from keepmind.coding.windows import Window
from keepmind.contexts import blocks
from keepmind.contexts.briefing import builder
from keepmind.contexts.briefing.values import Shown
from keepmind.recall.values import SearchFilter
from keepmind.runtime import Runtime

_GONE = "These facts were forgotten, or have expired. Do not use or repeat them."
_MOST_GONE = 40


def tell(runtime: Runtime, caller: str, place: Place, window: Window, prompt: str | None) -> str:
    """The text for a prompt, or with `None` the facts alone. What it holds is added to `window`."""
    with runtime.db.read() as tx:
        revisions = {id: each.record.fact.revision for id, each in runtime.facts_with_common(tx, caller).by_id.items()}
    # Nothing can be taken out of an agent's window, but its model can be told.
    gone = [id for id in window.facts if id not in revisions][:_MOST_GONE]
    withdrawal = blocks.FACTS.around([blocks.entry_line(gone, _GONE)] if gone else [])
    shown = Shown(frozenset(id for id, sent in window.facts.items() if revisions.get(id) == sent), window.spans)
    own_messages = place.conversation, window.starts.get(place.conversation, 0)
    within = SearchFilter(visible_from=own_messages, projects=seen_from(place.project))
    budget = runtime.settings.coding.briefing_tokens
    while True:
        if prompt is None:
            briefing = builder.opening(runtime, caller, budget, within, shown)
        else:
            briefing = builder.build(runtime, caller, prompt, budget, within, shown)
        text = "\n\n".join(filter(None, [withdrawal, briefing.text]))
        if (size := len(text.encode())) <= ANSWER_BYTES:
            break
        budget = int(0.95 * briefing.tokens * ANSWER_BYTES / size)
    for id in gone:
        del window.facts[id]
    for part in briefing.parts:
        if part.span is None:
            window.facts[part.id] = revisions.get(part.id, 0)
        else:
            window.spans.setdefault(part.id, []).append(part.span)
    return text
