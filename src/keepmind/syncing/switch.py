"""Turning a caller's memory off and on."""

from keepmind._util.checks import EVERYONE, check_flag
from keepmind.api.facts import Facts
from keepmind.errors import Conflict
from keepmind.facts.ledger import Ledger
from keepmind.facts.queries import FactReader
from keepmind.store import callers
from keepmind.syncing import links
from keepmind.syncing.hub import may_sync
from keepmind.syncing.rounds import writing
from keepmind.syncing.values import MemoryState


def state(facts: Facts) -> MemoryState:
    with facts.db.read() as tx:
        return MemoryState(
            enabled=bool(callers.state(tx, facts.caller).memory_enabled),
            facts=sum(FactReader(tx, scope).count() for scope in _erased_scopes(facts)),
            shared=facts.scope == EVERYONE,
            mode="remote" if links.find(tx, facts.caller) else "local",
        )


def turn_off(facts: Facts, *, everywhere: bool, if_count: int | None) -> int:
    """Returns the number of facts erased. With `everywhere` the tombstones wait for the next sync."""
    check_flag(everywhere, "everywhere")
    scopes = _erased_scopes(facts)
    with writing(facts.db, scopes[0], facts.caller) as tx:
        ledgers = [Ledger(tx, scope, facts.caller) for scope in scopes]
        count = sum(ledger.count() for ledger in ledgers)
        if if_count not in (None, count):
            raise Conflict(f"The number of facts is now {count:,}, not {if_count}. Nothing was erased; confirm again.")
        for ledger in ledgers:
            ledger.wipe(everywhere=everywhere)
            ledger.settle()
        callers.change(tx, facts.caller, memory_enabled=0)
        if everywhere and (link := links.find(tx, facts.caller)) and link.scope == scopes[0]:
            links.restart(tx, link)
        else:
            links.detach(tx, facts.caller)
    return count


def turn_on(facts: Facts) -> None:
    with facts.db.write(facts.caller) as tx:
        if callers.state(tx, facts.caller).memory_enabled:
            return
        callers.change(tx, facts.caller, memory_enabled=1)
        # What the other devices saved meanwhile was passed over.
        if link := links.find(tx, facts.caller):
            links.restart(tx, link)


def _erased_scopes(facts: Facts) -> list[str]:
    """Under the shared scope a caller may still have facts of their own, from before that setting."""
    return [EVERYONE, facts.caller] if facts.scope == EVERYONE and may_sync(facts) else [facts.caller]
