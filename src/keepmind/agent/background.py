"""An event loop in a thread of its own, for the blocking wrapper and for work that outlives a turn."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import partial
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class BackgroundLoop:
    """Starts on first use, and again after `close`."""

    def __init__(self, on_start: Callable[[], None]) -> None:
        self._on_start = on_start
        self._lock = threading.Lock()
        self._running: tuple[threading.Thread, asyncio.AbstractEventLoop, asyncio.Event] | None = None

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self._running is None:
                loop, closing = asyncio.new_event_loop(), asyncio.Event()
                thread = threading.Thread(target=_serve, args=(loop, closing), name="keepmind-agent", daemon=True)
                thread.start()
                self._running = (thread, loop, closing)
                self._on_start()
            return asyncio.run_coroutine_threadsafe(work, self._running[1])

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self.submit(work))

    def close(self) -> None:
        """Cancel what is left, and wait for it to clean up."""
        with self._lock:
            running, self._running = self._running, None
        if running:
            thread, loop, closing = running
            loop.call_soon_threadsafe(closing.set)
            if thread is not threading.current_thread():
                thread.join(timeout=15)


def _serve(loop: asyncio.AbstractEventLoop, closing: asyncio.Event) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(closing.wait())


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
    return await finish(asyncio.get_running_loop().run_in_executor(None, partial(function, *args, **kwargs)))
