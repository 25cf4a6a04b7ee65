"""Keeping all of one process's leases, and watching those of other processes that it waits for."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

from keepmind._util.clock import new_id
from keepmind.conversations import leases
from keepmind.conversations.leases import Lease
from keepmind.errors import StorageError
from keepmind.jobs.runner import Job, JobRunner
from keepmind.store.database import Database
from keepmind.store.queues import going_first

_LOOK_SECONDS = 0.2


class LeaseKeeper:
    """One thread, which runs while there is a lease to keep or to watch.

    However many there are, it reads their state in one statement and renews them in another. It is a thread so that a
    tool that blocks the event loop loses no lease.
    """

    def __init__(self, db: Database, jobs: JobRunner) -> None:
        self._db, self._jobs = db, jobs
        self._lock = threading.Lock()
        self._kept: dict[Lease, asyncio.Task[Any]] = {}
        self._followers: dict[Lease, set[asyncio.Future[None]]] = {}
        self._is_running = False
        # No caller can have this name, and no other process waits for its lock.
        self._writer = f"\n{new_id('leases')}"

    def keep(self, lease: Lease, work: "asyncio.Task[Any]") -> None:
        """Renew a committed lease until `let_go`. `work` is cancelled if the lease is lost, or on a request to stop."""
        with self._lock:
            self._start()
            self._kept[lease] = work

    def let_go(self, lease: Lease, work: "asyncio.Task[Any]") -> None:
        """Renew it no more, and wake those who wait for its end."""
        with self._lock:
            if self._kept.get(lease) is work:
                del self._kept[lease]
        self._wake_followers(lease)

    def holders(self, caller: str) -> list[str]:
        """The caller's turns and other work that this process keeps a lease for."""
        with self._lock:
            return [lease.holder for lease in self._kept if lease.caller == caller]

    async def wait_for_end(self, lease: Lease) -> None:
        """Return once the lease is released or has run out, whichever process held it."""
        ended = asyncio.get_running_loop().create_future()
        with self._lock:
            self._start()
            self._followers.setdefault(lease, set()).add(ended)
        try:
            await ended
        finally:
            with self._lock:
                self._followers[lease].remove(ended)
                if not self._followers[lease]:
                    del self._followers[lease]

    def _start(self) -> None:
        if not self._is_running:
            self._jobs.start("leases", self._work)
            self._is_running = True

    def _work(self, job: Job) -> None:
        renewed = time.monotonic()
        while not job.stopping.wait(_LOOK_SECONDS):
            with self._lock:
                self._kept = {lease: work for lease, work in self._kept.items() if not work.get_loop().is_closed()}
                if not (self._kept or self._followers):
                    self._is_running = False
                    return
                kept, foreign = self._kept.copy(), [lease for lease in self._followers if lease not in self._kept]
            # After a short outage the turns go on. After a long one some leases are lost, and their turns hear that.
            with contextlib.suppress(StorageError):
                if kept and (now := time.monotonic()) - renewed > leases.LEASE_SECONDS / 4:
                    with going_first(), self._db.write(self._writer) as tx:
                        leases.renew(tx, list(kept))
                    renewed = now
            with contextlib.suppress(StorageError):
                self._look(kept, foreign)
        with self._lock:
            self._is_running, waited_for = False, list(self._followers)
        for lease in waited_for:
            self._wake_followers(lease)

    def _look(self, kept: dict[Lease, "asyncio.Task[Any]"], foreign: list[Lease]) -> None:
        with self._db.read() as tx:
            interrupted = leases.interrupted(tx, list(kept)) if kept else []
            ended = leases.ended(tx, foreign) if foreign else []
        for lease in interrupted:
            _on_its_loop(_cancel, kept[lease])
        for lease in ended:
            self._wake_followers(lease)

    def _wake_followers(self, lease: Lease) -> None:
        with self._lock:
            followers = list(self._followers.get(lease, ()))
        for follower in followers:
            _on_its_loop(_wake, follower)


def _on_its_loop(action: Callable[[Any], None], future: "asyncio.Future[Any]") -> None:
    with contextlib.suppress(RuntimeError):  # The loop is closed.
        future.get_loop().call_soon_threadsafe(action, future)


def _cancel(work: "asyncio.Task[Any]") -> None:
    if not work.cancelling():
        work.cancel()


def _wake(follower: "asyncio.Future[None]") -> None:
    if not follower.done():
        follower.set_result(None)
