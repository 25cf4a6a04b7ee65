"""Keeping what is forgotten, or has expired, from being suggested or learnt again."""

from collections.abc import Iterable, Iterator

from keepmind.conversations import catalog, places
from keepmind.facts.items import same_text
from keepmind.forgetting.nearness import Nearness
from keepmind.forgetting.parts import Finding
from keepmind.forgetting.sources import Sources, Target, projects_of
from keepmind.forgetting.telling.pieces import clause_spans
from keepmind.messages.message import TEXT
from keepmind.store.database import Transaction
from keepmind.suggestions import marks, stored
from keepmind.suggestions.marks import WHOLE, Mark
from keepmind.suggestions.stored import StoredSuggestion

# A suggestion is worded like a fact, so one that says the same is nearer than a sentence of a message would be.
_SAME_MEANING = 0.7
_MOST_SCORED = 500


def sentences_to_score(tx: Transaction, caller: str) -> list[str]:
    """Those of the newest stored suggestions. Older ones go by words."""
    return [sentence for each in stored.listing(tx, caller)[-_MOST_SCORED:] for sentence in _sentences(each.text)]


def bar(
    tx: Transaction, caller: str, target: Target, found: Sources, nearness: Nearness, chosen: Iterable[Finding] = ()
) -> None:
    """Mark the told, the possible and the chosen spans, and erase the suggestions that come from them or say the same.

    A span is marked even if the person keeps it, or readmits it later.
    """
    findings = (*found.told.values(), *found.possible.values(), *chosen)
    if barred := [mark for finding in findings for mark in _marks_of(finding)]:
        marks.add(tx, caller, barred)
        stored.delete_marked(tx, caller, {mark.item_id for mark in barred})
    erase_matching(tx, caller, target, nearness)


def erase_matching(tx: Transaction, caller: str, target: Target, nearness: Nearness) -> None:
    """Within the forget's reach. What is suggested in another project than the fact's is about that project."""
    if not (alike := [each for each in stored.listing(tx, caller) if _matches(each, target, nearness)]):
        return
    said_in = {
        place.id: place.conversation_id
        for place in places.locate(tx, caller, (each.message_id or "" for each in alike))
    }
    projects, project_of = projects_of(target.records), catalog.projects(tx, caller)

    def is_reached(each: StoredSuggestion) -> bool:
        conversation_id = said_in.get(each.message_id or "", "")
        project = project_of.get(conversation_id, each.project)
        return target.reach.has(conversation_id) and (projects is None or project in projects)

    stored.erase(
        tx, caller, [each.id for each in alike if is_reached(each) or each.fact_id in target.fact_ids], "barred"
    )


def _marks_of(finding: Finding) -> Iterator[Mark]:
    message, parts, _ = finding
    if message.role == "user":
        # Erasing a part of an instruction moves the rest, so there no offset would hold.
        spans = parts.get(TEXT, ()) if parts and not message.preloaded else (WHOLE,)
        yield from (Mark(message.id, "barred", *span) for span in spans)


def _matches(suggestion: StoredSuggestion, target: Target, nearness: Nearness) -> bool:
    subject = target.subject
    if suggestion.fact_id in target.fact_ids or same_text(suggestion.text) in map(same_text, subject.texts):
        return True
    # The model that wrote a reason had been shown the facts.
    if subject.spans_in(suggestion.text) or subject.spans_in(suggestion.reason or "", echo=True):
        return True
    return any(nearness.get(sentence, 0) >= _SAME_MEANING for sentence in _sentences(suggestion.text))


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in clause_spans(text)]
