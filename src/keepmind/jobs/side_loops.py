"""Event loops in threads of their own, for asynchronous code that computes for long before it awaits anything.

A provider's library is such code: it converts and checks every message of a request in the coroutine that then waits
for the answer. A worker thread would be held for all of that wait, while a loop is shared by any number of streams.
"""

import asyncio
import contextlib
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import TypeVar, TypeVarTuple

from keepmind.jobs import forking
from keepmind.jobs.threads import start_in_thread, stepping_aside

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

# One stream's computing holds up only the others on its loop.
_MOST_LOOPS = 4
_CLEANUP_SECONDS = 10


class _SharingThreads(asyncio.SelectorEventLoop):
    """With an executor of its own, a loop that lasts for one request would start two more threads for it."""

    def run_in_executor(self, executor: Executor | None, func: Callable[[*Ts], T], *args: *Ts) -> "asyncio.Future[T]":
        if executor is not None:
            return super().run_in_executor(executor, func, *args)
        # It may be a slow look-up of a host's name.
        return start_in_thread(stepping_aside()(partial(func, *args)))


class _SideLoop:
    def __init__(self) -> None:
        self.loop = _SharingThreads()
        self.users = 0
        self._unused = asyncio.Event()
        try:
            threading.Thread(target=self._run, name="keepmind-side-loop", daemon=True).start()
        except RuntimeError:
            self.loop.close()
            raise

    def end(self) -> None:
        self.loop.call_soon_threadsafe(self._unused.set)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        await self._unused.wait()
        # A stream that was cancelled may still be closing its connection.
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=_CLEANUP_SECONDS)


class _SideLoops:
    """Each lives only while it is in use, so there is nothing to close."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()
        self._open: list[_SideLoop] = []

    @contextlib.contextmanager
    def least_used(self) -> Iterator[asyncio.AbstractEventLoop]:
        """Give a side loop, or the running one if there is none and the system has no thread to give."""
        with self._lock:
            if len(self._open) < _MOST_LOOPS:
                with contextlib.suppress(RuntimeError):
                    self._open.append(_SideLoop())
            if side := min(self._open, key=lambda each: each.users, default=None):
                side.users += 1
        if side is None:
            yield asyncio.get_running_loop()
            return
        try:
            yield side.loop
        finally:
            with self._lock:
                side.users -= 1
                if not side.users:
                    self._open.remove(side)
                    side.end()


_loops = _SideLoops()
forking.watch(_loops, lambda _: None, _SideLoops.reset)


async def on_a_side_loop(stream: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    """Run a generator that has not started on another loop, and yield its items here. Closing this one cancels it."""
    here = asyncio.get_running_loop()
    arrived: asyncio.Queue[tuple[T] | None] = asyncio.Queue()

    def send(entry: tuple[T] | None) -> None:
        with contextlib.suppress(RuntimeError):  # This loop has closed.
            here.call_soon_threadsafe(arrived.put_nowait, entry)

    async def relay() -> None:
        async with contextlib.aclosing(stream):
            async for item in stream:
                send((item,))

    with _loops.least_used() as loop:
        relaying = asyncio.run_coroutine_threadsafe(relay(), loop)
        relaying.add_done_callback(lambda _: send(None))
        try:
            while entry := await arrived.get():
                yield entry[0]
            relaying.result()
        finally:
            relaying.cancel()
