"""Marking what told of facts that have expired, so that none is suggested or learnt again before a sweep."""

from keepmind._util.clock import now_micros
from keepmind.facts.reader import FactReader, expired_ids
from keepmind.facts.scope import Scope
from keepmind.forgetting import expired
from keepmind.runtime import Runtime

# No more than the planner judges by meaning at once.
_AT_ONCE = 20


def catch_up(runtime: Runtime, caller: str) -> None:
    """Do it for all that this caller reads. It may run the encoder, so call it outside any transaction."""
    with runtime.db.read() as tx:
        found = expired_ids(tx)
    for scope, ids in found.items():
        if scope.caller in (None, caller):
            bar_expired(runtime, scope, caller, ids)


def bar_expired(runtime: Runtime, scope: Scope, caller: str, fact_ids: list[str]) -> None:
    with runtime.db.read(caller) as tx:
        waiting = expired.unmarked(tx, caller, fact_ids)
    for start in range(0, len(waiting), _AT_ONCE):
        ids = waiting[start : start + _AT_ONCE]
        plan = runtime.planner.plan_for_ids(scope, caller, ids)
        with runtime.db.write(caller, upkeep=True) as tx:
            records = [each for each in FactReader(tx, scope).records(ids) if each.has_expired(now_micros())]
            expired.bar(tx, scope, caller, records, plan)
