"""Erasing what has outlived its time."""

import contextlib
import logging
import threading
import time
from dataclasses import dataclass, replace

from keepmind._util.checks import check_flag
from keepmind._util.clock import now_micros
from keepmind.backend.retention import AgedConversation, Retention
from keepmind.errors import InvalidInput, KeepmindError, StorageError
from keepmind.facts.items import Tombstone
from keepmind.facts.reader import expired_ids
from keepmind.facts.scope import Scope
from keepmind.forgetting.ledger import open_ledger
from keepmind.jobs.runner import Job
from keepmind.learning.expiry import bar_expired
from keepmind.runtime import Runtime
from keepmind.settings import MOST_RETENTION_DAYS
from keepmind.store import steps
from keepmind.store.duties import Duty

_log = logging.getLogger("keepmind.sweep")
# Other writers wait for no more than one such batch.
_FACTS_AT_ONCE = 200
_GRACE_SECONDS = 3.0
_DUTY_SECONDS = 15.0
_UNCONFIRMED = (
    "retention.days does not yet apply to the conversations from before they could be kept (%d). "
    "To see and confirm them, run `keepmind sweep --dry-run`."
)


@dataclass(frozen=True)
class Swept:
    """What a sweep erased, or in a dry run what it would erase.

    Attributes:
        facts: How many expired facts.
        conversations: How many conversations that are older than `retention.days`.
        unconfirmed: How many more are from before conversations could be kept, and stay until the owner confirms.
        listed: In a dry run, all of those conversations.
        confirmation: In a dry run that lists unconfirmed ones, the code that confirms them.
        days: The `retention.days` that it went by. With 0, no conversation goes.
    """

    facts: int = 0
    conversations: int = 0
    unconfirmed: int = 0
    listed: tuple[AgedConversation, ...] = ()
    confirmation: str | None = None
    days: float = 0


def sweep(runtime: Runtime, *, dry_run: bool = False, confirm: str | None = None, days: float | None = None) -> Swept:
    """Any number of processes may sweep at once. Each counts only what it erased itself."""
    policy = Retention(runtime, None if days is None else _trial_days(days, dry_run))
    if check_flag(dry_run, "dry_run"):
        if confirm is not None:
            raise InvalidInput("A dry run confirms nothing. Give one or the other.", param="confirm")
        return _preview(runtime, policy)
    if confirm is not None:
        policy.confirm(confirm)
    return replace(_erase(runtime, policy), unconfirmed=policy.count_unconfirmed())


def _trial_days(days: object, dry_run: bool) -> float:
    if not dry_run:
        raise InvalidInput("Only a dry run can try other days.", param="days")
    if isinstance(days, bool) or not isinstance(days, int | float) or not 0 <= days <= MOST_RETENTION_DAYS:
        raise InvalidInput(f"days must be a number from 0 to {MOST_RETENTION_DAYS:,}.", param="days")
    return days


def _preview(runtime: Runtime, policy: Retention) -> Swept:
    listed = policy.listing()
    waiting = sum(each.needs_confirmation for each in listed)
    facts = sum(map(len, _expired(runtime).values()))
    confirmation = policy.confirmation() if waiting else None
    return Swept(facts, len(listed) - waiting, waiting, tuple(listed), confirmation, policy.days)


def _expired(runtime: Runtime) -> dict[Scope, list[str]]:
    with runtime.db.read() as tx:
        return expired_ids(tx)


def _erase(runtime: Runtime, policy: Retention, stopping: threading.Event | None = None) -> Swept:
    runtime.db.finish_steps(stopping)
    facts = sum(
        erase_expired_facts(runtime, scope, ids[start : start + _FACTS_AT_ONCE])
        for scope, ids in _expired(runtime).items()
        for start in range(0, len(ids), _FACTS_AT_ONCE)
        if not (stopping and stopping.is_set())
    )
    return Swept(facts, policy.erase(stopping), days=policy.days)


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
    """Sweep now, and then every `server.sweep_seconds` until the job is finished. One node sweeps at a time."""
    duty = Duty(runtime.db, "sweep", _DUTY_SECONDS)

    def work(job: Job) -> None:
        has_warned = False
        while not job.stopping.is_set():
            try:
                policy = Retention(runtime)
                if _has_work(runtime, policy):
                    _sweep_on_duty(runtime, policy, duty, job)
                if not has_warned and (waiting := policy.count_unconfirmed()):
                    _log.warning(_UNCONFIRMED, waiting)
                has_warned = True
            except KeepmindError as error:
                _log.warning("The sweep failed and will be tried again: %s", error.message)
            job.stopping.wait(runtime.settings.server.sweep_seconds)

    return runtime.jobs.start("sweep", work, grace=_GRACE_SECONDS)


def _has_work(runtime: Runtime, policy: Retention) -> bool:
    """It only reads, so an idle server writes nothing."""
    with runtime.db.read() as tx:
        if steps.any_unfinished(tx) or expired_ids(tx):
            return True
    return policy.any_due()


def _sweep_on_duty(runtime: Runtime, policy: Retention, duty: Duty, job: Job) -> None:
    """The sweep ends early if the server stops, or if the duty could not be renewed."""
    if not duty.claim():
        return
    over = threading.Event()

    def renew(_: Job) -> None:
        renewed = time.monotonic()
        with contextlib.suppress(StorageError):
            while not (over.wait(0.2) or job.stopping.is_set()):
                if time.monotonic() - renewed > _DUTY_SECONDS / 3:
                    if not duty.claim():
                        break
                    renewed = time.monotonic()
        over.set()

    renewing = runtime.jobs.start("sweep-duty", renew, grace=_GRACE_SECONDS)
    try:
        swept = _erase(runtime, policy, over)
    finally:
        over.set()
        renewing.finish()
        duty.release()
    _log.info("The sweep erased %d expired facts and %d conversations.", swept.facts, swept.conversations)
