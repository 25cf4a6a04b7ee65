"""Erasing what has outlived its time."""

import logging
from dataclasses import dataclass

from keepmind._util.clock import now_micros
from keepmind.errors import KeepmindError
from keepmind.facts.items import Tombstone
from keepmind.facts.reader import expired_ids
from keepmind.facts.scope import Scope
from keepmind.forgetting.ledger import open_ledger
from keepmind.jobs.runner import Job
from keepmind.learning.expiry import bar_expired
from keepmind.runtime import Runtime

_log = logging.getLogger("keepmind.sweep")
# Other writers wait for no more than one such batch.
_FACTS_AT_ONCE = 200
_GRACE_SECONDS = 3.0


@dataclass(frozen=True)
class Swept:
    """What a sweep erased.

    Attributes:
        facts: How many expired facts.
    """

    facts: int = 0


def sweep(runtime: Runtime) -> Swept:
    """Any number of processes may sweep at once. Each counts only what it erased itself."""
    runtime.db.finish_steps()
    with runtime.db.read() as tx:
        expired = expired_ids(tx)
    facts = sum(
        erase_expired_facts(runtime, scope, ids[start : start + _FACTS_AT_ONCE])
        for scope, ids in expired.items()
        for start in range(0, len(ids), _FACTS_AT_ONCE)
    )
    return Swept(facts)


def erase_expired_facts(runtime: Runtime, scope: Scope, ids: list[str]) -> int:
    """Erase those of these facts that are still stored and expired, in one transaction. Returns their number."""
    if scope.caller:
        # By meaning, which the transaction must not wait for. Facts that many callers read go by words.
        bar_expired(runtime, scope, scope.caller, ids)
    with open_ledger(runtime.db, scope, scope.keeper) as ledger:
        now = now_micros()
        records = [record for record in ledger.records(ids) if record.has_expired(now)]
        tombstones = [
            Tombstone(id, "It expired", "keepmind", scope.keeper, record.expires_at or 0, expired=True)
            for record in records
            for id in sorted(record.ids)
        ]
        ledger.expire(records, tombstones)
    return len(records)


def keep_sweeping(runtime: Runtime) -> Job:
    """Sweep now, and then every `server.sweep_seconds` until the job is finished."""

    def work(job: Job) -> None:
        while not job.stopping.is_set():
            try:
                sweep(runtime)
            except KeepmindError as error:
                _log.warning("The sweep failed and will be tried again: %s", error.message)
            job.stopping.wait(runtime.settings.server.sweep_seconds)

    return runtime.jobs.start("sweep", work, grace=_GRACE_SECONDS)
