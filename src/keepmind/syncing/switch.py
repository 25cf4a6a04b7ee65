"""Turning a caller's memory off and on."""

from keepmind.conversations import places
from keepmind.errors import Conflict
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.facts.writer import OFF_FOR_ALL
from keepmind.forgetting.ledger import Ledger
from keepmind.store import callers
from keepmind.store.database import Transaction
from keepmind.suggestions import marks, stored
from keepmind.suggestions.marks import Mark
from keepmind.syncing import links, unerased
from keepmind.syncing.remotes import LocalSide
from keepmind.syncing.rounds import writing
from keepmind.syncing.values import MemoryState


def state(local: LocalSide) -> MemoryState:
    with local.db.read() as tx:
        return MemoryState(
            enabled=local.scope.is_on_for(tx, local.caller),
            facts=sum(FactReader(tx, scope).count() for scope in _erased_scopes(local)),
            shared=local.scope.is_shared,
            mode="remote" if links.find(tx, local.caller) else "local",
            erasure_pending=bool(unerased.every(tx, local.caller)),
        )


def turn_off(local: LocalSide, *, everywhere: bool, if_count: int | None) -> int:
    """Returns the number of facts erased. With `everywhere` the tombstones wait for the next sync."""
    scopes = _erased_scopes(local)
    with writing(local.db, scopes[0], local.caller) as tx:
        ledgers = [Ledger(tx, scope, local.caller) for scope in scopes]
        count = sum(ledger.count() for ledger in ledgers)
        if if_count not in (None, count):
            raise Conflict(f"The number of facts is now {count:,}, not {if_count}. Nothing was erased; confirm again.")
        for ledger in ledgers:
            ledger.wipe(everywhere=everywhere)
            ledger.settle()
        callers.set_memory_enabled(tx, local.caller, False)
        for reader in _switched(tx, local):
            stored.erase_all(tx, reader)
        if everywhere and (link := links.find(tx, local.caller)) and link.scope == scopes[0]:
            links.restart(tx, link)
            unerased.note(tx, local.caller, unerased.Unerased(link.name, link.scope_key, [], unseen=True))
        else:
            links.detach(tx, local.caller)
    return count


def turn_on(local: LocalSide) -> None:
    with writing(local.db, _erased_scopes(local)[0], local.caller) as tx:
        if local.caller != local.scope.keeper and not local.scope.is_on_for(tx, local.scope.keeper):
            raise Conflict(OFF_FOR_ALL)
        if callers.state(tx, local.caller).memory_enabled:
            return
        callers.set_memory_enabled(tx, local.caller, True)
        # Nothing is suggested or learnt from before memory was turned off, nor from while it was.
        for reader in _switched(tx, local):
            marks.add(tx, reader, (Mark(id, "barred") for id in places.of_user(tx, reader)))
        # What the other devices saved meanwhile was passed over.
        if link := links.find(tx, local.caller):
            links.restart(tx, link)


def _switched(tx: Transaction, local: LocalSide) -> list[str]:
    """The callers whom this switch affects. Each is locked."""
    readers = _erased_scopes(local)[0].readers(tx)
    for reader in readers:
        tx.lock(reader)
    return readers


def _erased_scopes(local: LocalSide) -> list[Scope]:
    """Under the shared scope a caller may still have facts of their own, from before that setting."""
    own = Scope(local.caller)
    return [local.scope, own] if local.scope.is_shared and local.scope.keeper == local.caller else [own]
