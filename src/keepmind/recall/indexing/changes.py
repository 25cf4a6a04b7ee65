"""A short log of what was taken out of a caller's index, by which each process mends its copy in place.

An entry holds ranges of passage numbers, and no text. Each one also gives the caller a new `index_epoch`.
"""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select

from keepmind.recall.tables import index_changes
from keepmind.store import callers
from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, Statement

# An index that is further behind than this many entries is loaded again.
KEPT = 4_096
_PRUNED_AT_ONCE = 64

_LOG = index_changes.c
_OWN = _LOG.caller == bindparam("caller")
_NEWEST = Statement(select(_LOG.serial, _LOG.tag).where(_OWN).order_by(_LOG.serial.desc()).limit(1))
_FROM = Statement(
    select(*_LOG["serial", "tag", "removed"]).where(_OWN, _LOG.serial >= bindparam("serial")).order_by(_LOG.serial)
)
_INSERT = Insert(index_changes)
_PRUNE = delete(index_changes).where(_OWN, _LOG.serial < bindparam("oldest"))


class Entry(NamedTuple):
    """A place in the log. The tag is random, which tells it from the same place in a database that was rolled back."""

    serial: int = 0
    tag: int = 0


def note_removed(tx: Transaction, caller: str, numbers: Iterable[int]) -> None:
    """Log that these passages can no longer be recalled."""
    edges = array("q")
    for number in sorted(set(numbers)):
        if edges and edges[-1] == number:
            edges[-1] += 1
        else:
            edges.extend((number, number + 1))
    if edges:
        _add(tx, caller, edges.tobytes())
    callers.invalidate_index(tx, caller)


def note_rewritten(tx: Transaction, caller: str) -> None:
    """Log a change after which every process must load the index again."""
    _add(tx, caller, None)
    callers.invalidate_index(tx, caller)


def _add(tx: Transaction, caller: str, removed: bytes | None) -> None:
    serial = newest(tx, caller).serial + 1
    tx.run(_INSERT, caller=caller, serial=serial, tag=callers.new_epoch(), removed=removed)
    if serial > KEPT and serial % _PRUNED_AT_ONCE == 0:
        tx.execute(_PRUNE, caller=caller, oldest=serial - KEPT)


def newest(tx: Transaction, caller: str) -> Entry:
    rows = tx.run(_NEWEST, caller=caller)
    return Entry(*rows[0]) if rows else Entry()


def since(tx: Transaction, caller: str, seen: Entry) -> tuple[Entry, bytes] | None:
    """Return the newest entry and what was removed after `seen`, or `None` if the index must be loaded again.

    The bytes are pairs of 64-bit integers: the first number of a range, and the one after its last.
    """
    rows = tx.run(_FROM, caller=caller, serial=seen.serial)
    if not seen.serial and (not rows or rows[0][0] == 1):
        rows = [(*seen, b""), *rows]
    removed = [row[2] for row in rows[1:]]
    if not rows or Entry(*rows[0][:2]) != seen or None in removed:
        return None
    return Entry(*rows[-1][:2]), b"".join(removed)
