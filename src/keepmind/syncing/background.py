"""Syncing while a program runs."""

import logging
import time
from functools import partial

from keepmind.errors import KeepmindError
from keepmind.jobs.runner import Job
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction
from keepmind.syncing import links
from keepmind.syncing.device import LONGEST_BACKOFF, Device
from keepmind.syncing.links import Link

_log = logging.getLogger("keepmind.sync.background")
_POLL_SECONDS = 1.0
_CLAIM_SECONDS = 60
_PARTING_SECONDS = 3.0
_MOST_AT_ONCE = 8


class SyncSchedule:
    """Syncs one caller, or all, at the start, after a change, and every `sync.interval`.

    The schedule is in the database, so the processes that share a store share the work and the backoff.
    """

    def __init__(self, runtime: Runtime, caller: str | None) -> None:
        self._runtime = runtime
        self._caller = caller
        self._interval = runtime.settings.sync.interval
        self._running: dict[str, Job] = {}
        self._parting = False

    def start(self) -> Job:
        """When the job is finished, the last changes get a few seconds to leave."""
        return self._runtime.jobs.start("sync", self._watch, grace=_PARTING_SECONDS)

    def _watch(self, job: Job) -> None:
        self._start_due(starting=True)
        while not job.stopping.wait(min(_POLL_SECONDS, self._interval)):
            self._start_due()
        self._parting = True
        deadline = time.monotonic() + _PARTING_SECONDS
        self._wait_until(deadline)
        if time.monotonic() < deadline:
            self._start_due()
            self._wait_until(deadline)

    def _wait_until(self, deadline: float) -> None:
        for job in self._running.values():
            job.thread.join(max(deadline - time.monotonic(), 0))

    def _start_due(self, *, starting: bool = False) -> None:
        self._running = {name: job for name, job in self._running.items() if job.thread.is_alive()}
        try:
            with self._runtime.db.read() as tx:
                found = links.every(tx) if self._caller is None else filter(None, [links.find(tx, self._caller)])
                due = [link for link in found if starting or self._is_due(tx, link)]
            for link in sorted(due, key=lambda link: link.due_at):
                if link.caller not in self._running and len(self._running) < _MOST_AT_ONCE and self._claim(link):
                    self._running[link.caller] = self._runtime.jobs.start("sync", partial(self._sync, link))
        except KeepmindError as error:
            _log.debug("Sync is put off: %s", error.message)

    def _is_due(self, tx: Transaction, link: Link) -> bool:
        has_news = not link.failures and link.scope.state(tx).fact_position not in (link.tried, link.queued)
        if has_news or self._parting:
            return has_news
        # A wait longer than any that is ever set means that the clock went back.
        return not 0 < (link.due_at - tx.now()) / 1e6 <= max(LONGEST_BACKOFF, self._interval)

    def _claim(self, seen: Link) -> bool:
        """Of the processes that saw the link in this state, one gets it."""
        with self._runtime.db.write(seen.caller) as tx:
            if links.find(tx, seen.caller) != seen:
                return False
            position = seen.scope.state(tx).fact_position
            links.change(tx, seen, due_at=tx.now() + _CLAIM_SECONDS * 10**6, tried=position)
            return True

    def _sync(self, link: Link, job: Job) -> None:
        try:
            Device(self._runtime, link.caller).sync()
        except KeepmindError as error:
            # The status has the latest error. An outage is logged once.
            if not (link.failures or self._parting or job.stopping.is_set()):
                _log.warning("Sync for %s failed and will be tried again: %s", link.caller, error.message)
