"""Syncing while a program runs."""

import logging
import threading
import time
from typing import TYPE_CHECKING, Self

from keepmind.errors import KeepmindError
from keepmind.store import callers
from keepmind.store.database import Transaction
from keepmind.syncing import links
from keepmind.syncing.device import LONGEST_BACKOFF, Device
from keepmind.syncing.links import Link

if TYPE_CHECKING:
    from keepmind.api.memory import Memory

_log = logging.getLogger("keepmind.sync.background")
_POLL_SECONDS = 1.0
_CLAIM_SECONDS = 60
_PARTING_SECONDS = 3.0
_MOST_AT_ONCE = 8


class BackgroundSync:
    """Keeps one caller, or all, in step with their remotes: at the start, after a change, and every `sync.interval`.

    The schedule is in the database, so the processes that share a store share the work and the backoff.
    """

    def __init__(self, memory: "Memory", caller: str | None = None) -> None:
        self._memory = memory
        self._caller = caller
        self._interval = memory.settings.sync.interval
        self._stopping = threading.Event()
        # Daemon threads, so that a silent remote cannot keep the program from ending.
        self._watcher = threading.Thread(target=self._watch, name="keepmind-sync", daemon=True)
        self._running: dict[str, threading.Thread] = {}

    def start(self) -> Self:
        self._memory.before_close.add(self.close)
        self._watcher.start()
        return self

    def close(self) -> None:
        """Gives the last changes a few seconds to leave. What is left goes with the next sync."""
        self._memory.before_close.discard(self.close)
        self._stopping.set()
        if self._watcher.is_alive():
            self._watcher.join(_PARTING_SECONDS)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _watch(self) -> None:
        self._start_due(starting=True)
        while not self._stopping.wait(min(_POLL_SECONDS, self._interval)):
            self._start_due()
        deadline = time.monotonic() + _PARTING_SECONDS
        self._wait_until(deadline)
        if time.monotonic() < deadline:
            self._start_due(parting=True)
            self._wait_until(deadline)

    def _wait_until(self, deadline: float) -> None:
        for thread in self._running.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _start_due(self, *, starting: bool = False, parting: bool = False) -> None:
        self._running = {name: thread for name, thread in self._running.items() if thread.is_alive()}
        try:
            with self._memory.db.read() as tx:
                found = links.every(tx) if self._caller is None else filter(None, [links.find(tx, self._caller)])
                due = [link for link in found if starting or self._is_due(tx, link, parting)]
            for link in sorted(due, key=lambda link: link.due_at):
                if link.caller not in self._running and len(self._running) < _MOST_AT_ONCE and self._claim(link):
                    thread = threading.Thread(target=self._sync, args=[link], name="keepmind-sync", daemon=True)
                    self._running[link.caller] = thread
                    thread.start()
        except KeepmindError as error:
            _log.debug("Sync is put off: %s", error.message)

    def _is_due(self, tx: Transaction, link: Link, parting: bool) -> bool:
        if (has_news := _has_news(tx, link)) or parting:
            return has_news
        # A wait longer than any that is ever set means that the clock went back.
        return not 0 < (link.due_at - tx.now()) / 1e6 <= max(LONGEST_BACKOFF, self._interval)

    def _claim(self, seen: Link) -> bool:
        """Of the processes that saw the link in this state, one gets it."""
        with self._memory.db.write(seen.caller) as tx:
            if links.find(tx, seen.caller) != seen:
                return False
            position = callers.state(tx, seen.scope).fact_position
            links.change(tx, seen, due_at=tx.now() + _CLAIM_SECONDS * 10**6, tried=position)
            return True

    def _sync(self, link: Link) -> None:
        try:
            Device(self._memory.caller(link.caller).facts, self._interval).sync()
        except KeepmindError as error:
            # The status has the latest error. An outage is logged once.
            if not (link.failures or self._stopping.is_set()):
                _log.warning("Sync for %s failed and will be tried again: %s", link.caller, error.message)


def _has_news(tx: Transaction, link: Link) -> bool:
    return not link.failures and callers.state(tx, link.scope).fact_position not in (link.tried, link.queued)
