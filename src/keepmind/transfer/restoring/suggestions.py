"""Storing the suggestions of keepmind's own export, and its marks on what is never to be suggested."""

from keepmind.conversations import reading
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.store import texts
from keepmind.store.database import Transaction
from keepmind.suggestions import marks, stored
from keepmind.suggestions.marks import WHOLE, Mark, Marks, overlaps
from keepmind.suggestions.stored import StoredSuggestion
from keepmind.transfer.restoring.schema import SuggestionMarksRow, SuggestionRow


def add_marks(caller: str, row: SuggestionMarksRow, tx: Transaction) -> None:
    """What was decided or forgotten there stops waiting here too."""
    marks.add(tx, caller, given := list(map(Mark._make, row.marks)))
    stored.delete_marked(tx, caller, {mark.item_id for mark in given})


def add(caller: str, scope: Scope, row: SuggestionRow, tx: Transaction) -> None:
    """Store it, unless it is here, or has gone since: by a decision, with its message or with its fact."""
    marked = Marks(tx, caller, [row.id, row.message_id or ""])
    is_known = texts.existing(tx, caller, [row.id]) or marked.touch(row.id, WHOLE, "barred", "decided")
    if is_known or not scope.is_on_for(tx, caller) or FactReader(tx, scope).tombstones([row.fact_id or ""]):
        return
    if row.message_id:
        message = reading.by_id(tx, caller, [row.message_id]).get(row.message_id)
        if message is None or overlaps(row.span, [*message.withheld_spans, *marked.spans(message.id, "barred")]):
            return
    stored.add(tx, caller, [StoredSuggestion(**row.model_dump(exclude={"record", "caller"}))])
