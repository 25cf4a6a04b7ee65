"""What a hub still has to erase, because it could not be reached when a person asked. Ids alone.

The record outlives the link to that hub, so that the person is warned until the erasure is done or given up.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

from keepmind._util.checks import dump_json
from keepmind.store import texts
from keepmind.store.database import Transaction

_RECORD = "sync_unerased"


class Unerased(NamedTuple):
    remote: str
    """The hub's address, without credentials."""
    scope_key: str
    fact_ids: list[str]
    """Forgotten here, and not delivered before the remote was removed."""
    unseen: bool
    """Memory was turned off everywhere, and the facts that only the hub had were not reached."""


def every(tx: Transaction, caller: str) -> list[Unerased]:
    return [Unerased(*each) for each in json.loads(texts.read(tx, caller, [_RECORD]).get(_RECORD, "[]"))]


def find(tx: Transaction, caller: str, remote: str) -> Unerased | None:
    return next((each for each in every(tx, caller) if each.remote == remote), None)


def note(tx: Transaction, caller: str, new: Unerased) -> None:
    if old := find(tx, caller, new.remote):
        new = new._replace(fact_ids=sorted({*old.fact_ids, *new.fact_ids}), unseen=old.unseen or new.unseen)
    _put(tx, caller, new)


def settle(tx: Transaction, caller: str, remote: str, *, fact_ids: Iterable[str] = (), unseen: bool = False) -> None:
    """These parts are done."""
    if old := find(tx, caller, remote):
        left = sorted(set(old.fact_ids).difference(fact_ids))
        _put(tx, caller, old._replace(fact_ids=left, unseen=old.unseen and not unseen))


def _put(tx: Transaction, caller: str, changed: Unerased) -> None:
    before = every(tx, caller)
    after = [each for each in before if each.remote != changed.remote]
    if changed.fact_ids or changed.unseen:
        after.append(changed)
    if sorted(after) == sorted(before):
        return
    texts.erase(tx, caller, [_RECORD] if before else [])
    if after:
        texts.put(tx, caller, {_RECORD: dump_json(after)})
