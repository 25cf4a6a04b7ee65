"""The reads at a turn's start, and telling whether the conversation is still as they found it."""

from contextlib import AbstractContextManager

from keepmind._util.checks import COMMON_KEY
from keepmind.contexts import material
from keepmind.conversations import catalog, summaries
from keepmind.runtime import Runtime
from keepmind.store import callers, overrides, tool_switches
from keepmind.store.database import Transaction

Standing = tuple[object, ...]
"""It differs from an earlier one if anything that a context is made of has changed."""


def snapshot(runtime: Runtime, caller: str, id: str | None) -> AbstractContextManager[Transaction]:
    """A read transaction in which one statement has fetched what a turn's tools and first context usually need."""
    here = id or ""

    def ahead(tx: Transaction) -> None:
        ask_standing(runtime, tx, caller, here)
        tool_switches.read(tx)
        overrides.learning_mode(tx, runtime.settings)
        material.ask_messages(tx, caller, here)

    return runtime.db.read(caller, within=here, ahead=ahead)


def ask_counters(runtime: Runtime, tx: Transaction, caller: str) -> None:
    """The reads that say whether the caller's memory is on, and whether their cached facts are current."""
    scope = runtime.scope_of(caller)
    for name in dict.fromkeys((caller, scope.key, scope.keeper, COMMON_KEY)):
        callers.state(tx, name)


def ask_standing(runtime: Runtime, tx: Transaction, caller: str, id: str) -> None:
    """The reads of `standing`."""
    ask_counters(runtime, tx, caller)
    catalog.find(tx, caller, id)
    summaries.latest(tx, caller, id)


def standing(runtime: Runtime, tx: Transaction, caller: str, id: str) -> Standing:
    return (
        catalog.find(tx, caller, id),
        summaries.latest(tx, caller, id),
        callers.state(tx, caller).index_epoch,
        runtime.scope_of(caller).is_on_for(tx, caller),
        runtime.facts_of(tx, caller),
        runtime.facts_of(tx, caller, common=True),
    )
