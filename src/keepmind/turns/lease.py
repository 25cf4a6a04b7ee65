"""Holding a conversation for work other than a turn, such as a summary."""

import asyncio
from collections.abc import Awaitable, Callable

from keepmind._util.clock import new_id
from keepmind.conversations import leases
from keepmind.conversations.leases import Lease
from keepmind.jobs.waiting import settle
from keepmind.runtime import Runtime


async def hold(runtime: Runtime, caller: str, id: str, task: Callable[[], Awaitable[None]]) -> None:
    """Run `task` under the conversation's lease. A stop ends it early."""
    lease, keeper = Lease(caller, id, new_id("job")), runtime.leases

    def acquire() -> None:
        with runtime.db.write(caller) as tx:
            leases.acquire(tx, *lease, keeper.holders(caller))

    def release() -> None:
        with runtime.db.write(caller) as tx:
            leases.release(tx, *lease)

    try:
        await settle(acquire)
        work = asyncio.ensure_future(task())
        keeper.keep(lease, work)
        try:
            (outcome,) = await asyncio.gather(work, return_exceptions=True)
        finally:
            keeper.let_go(lease, work)
        if isinstance(outcome, Exception):
            raise outcome
    finally:
        await settle(release)
