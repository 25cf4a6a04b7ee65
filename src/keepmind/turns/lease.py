"""Keeping a conversation's lease, and hearing a request to stop."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Any

from keepmind._util.clock import new_id
from keepmind.conversations import leases
from keepmind.errors import StorageError
from keepmind.jobs.runner import Job
from keepmind.jobs.waiting import settle
from keepmind.runtime import Runtime

_POLL_SECONDS = 0.2


class LeaseKeeper:
    """Cancels `work` on a stop. It runs in a thread, so that a tool that blocks the event loop loses no lease."""

    def __init__(self, runtime: Runtime, caller: str, id: str, holder: str, work: "asyncio.Task[Any]") -> None:
        self._db = runtime.db
        self._key = (caller, id, holder)
        self._work = work
        self._job = runtime.jobs.start("lease", self._keep)

    def end(self) -> None:
        self._job.stopping.set()
        self._job.thread.join()

    def _keep(self, job: Job) -> None:
        renewed, loop = time.monotonic(), self._work.get_loop()
        while not job.stopping.wait(_POLL_SECONDS) and not loop.is_closed():
            # After a short outage the turn goes on; after a long one the lease is gone, and the turn hears that.
            with contextlib.suppress(StorageError):
                with self._db.read() as tx:
                    status = leases.status(tx, *self._key)
                if status != "held":
                    loop.call_soon_threadsafe(self._stop)
                if time.monotonic() - renewed > leases.LEASE_SECONDS / 4:
                    with self._db.write(self._key[0]) as tx:
                        leases.renew(tx, *self._key)
                    renewed = time.monotonic()

    def _stop(self) -> None:
        if not self._work.cancelling():
            self._work.cancel()


async def hold(runtime: Runtime, caller: str, id: str, task: Callable[[], Awaitable[None]]) -> None:
    """Hold the conversation for work other than a turn, such as a summary. A stop ends it early."""
    key = (caller, id, new_id("job"))

    def change(step: Callable[..., None]) -> None:
        with runtime.db.write(caller) as tx:
            step(tx, *key)

    try:
        await settle(change, leases.acquire)
        work = asyncio.ensure_future(task())
        keeper = LeaseKeeper(runtime, *key, work)
        try:
            (outcome,) = await asyncio.gather(work, return_exceptions=True)
        finally:
            await settle(keeper.end)
        if isinstance(outcome, Exception):
            raise outcome
    finally:
        await settle(change, leases.release)
