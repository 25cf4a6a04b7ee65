"""Awaiting work that a cancellation must not cut short."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from keepmind.jobs.threads import start_in_thread

P = ParamSpec("P")
T = TypeVar("T")


async def finish(work: "asyncio.Future[T]") -> T:
    """Wait for `work` to end even when cancelled, and only then pass the cancellation on."""
    cancelled = None
    while not work.done():
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled is not None:
        if not work.cancelled():
            work.exception()
        raise cancelled
    return work.result()


async def settle(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a write in a worker thread. A cancellation waits for it, so no write lands after its turn has ended."""
    # Not a task, which a closing event loop would cancel.
    return await finish(start_in_thread(function, *args, **kwargs))
