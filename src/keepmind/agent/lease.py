"""Keeping a conversation's lease, and hearing a request to stop."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any

from keepmind._util.clock import new_id
from keepmind.api.conversation import Conversation
from keepmind.conversations import leases
from keepmind.errors import StorageError
from keepmind.jobs.event_loop import settle

_POLL_SECONDS = 0.2


class LeaseKeeper:
    """Cancels `work` on a stop. It runs in a thread, so that a tool that blocks the event loop loses no lease."""

    def __init__(self, chat: Conversation, holder: str, work: "asyncio.Task[Any]") -> None:
        self._db = chat.caller.memory.db
        self._key = (chat.caller.name, chat.id, holder)
        self._work = work
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="keepmind-lease", daemon=True)
        self._thread.start()

    def end(self) -> None:
        self._done.set()
        self._thread.join()

    def _keep(self) -> None:
        renewed, loop = time.monotonic(), self._work.get_loop()
        while not self._done.wait(_POLL_SECONDS) and not loop.is_closed():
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


async def hold(chat: Conversation, job: Callable[[], Awaitable[None]]) -> None:
    """Do a job that is no turn under the conversation's lease. A stop ends it early."""
    db, key = chat.caller.memory.db, (chat.caller.name, chat.id, new_id("job"))

    def change(step: Callable[..., None]) -> None:
        with db.write(chat.caller.name) as tx:
            step(tx, *key)

    try:
        await settle(change, leases.acquire)
        work = asyncio.ensure_future(job())
        keeper = LeaseKeeper(chat, key[2], work)
        try:
            (outcome,) = await asyncio.gather(work, return_exceptions=True)
        finally:
            await settle(keeper.end)
        if isinstance(outcome, Exception):
            raise outcome
    finally:
        await settle(change, leases.release)
