"""Making facts wait as suggestions."""

from collections.abc import Iterable

from keepmind.learning.known import plain
from keepmind.store.database import Transaction
from keepmind.suggestions import stored
from keepmind.suggestions.stored import StoredSuggestion


def hold(tx: Transaction, caller: str, given: Iterable[StoredSuggestion]) -> list[str]:
    """Store each, unless its text waits already in that project. Returns the id under which each one waits.

    Call it in the caller's ledger, after `require_enabled`.

    Example:
        >>> hold(ledger.tx, caller, [StoredSuggestion("Uses pnpm", topic="Tools", reason="Imported from mem0")])
    """
    waiting = {(each.project, plain(each.text)): each.id for each in stored.listing(tx, caller)}
    offered = list(given)
    ids = [waiting.setdefault((each.project, plain(each.text)), each.id) for each in offered]
    stored.add(tx, caller, [each for each, id in zip(offered, ids, strict=True) if id == each.id])
    return ids
