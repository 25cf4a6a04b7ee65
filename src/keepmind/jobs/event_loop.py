"""An event loop in a thread of its own, for the blocking wrapper and for work that outlives a turn."""

import asyncio
import atexit
import concurrent.futures.thread  # noqa: F401  Its exit hook must be registered before the one below.
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from keepmind.jobs import forking, threads  # noqa: F401  The exit hook of threads must be registered first too.
from keepmind.jobs.runner import Job, JobRunner

T = TypeVar("T")

_ERRAND_SECONDS, _CLEANUP_SECONDS = 5, 15


class BackgroundLoop:
    """Starts on first use, and again after `close`. Closing the runner closes it too."""

    def __init__(self, jobs: JobRunner) -> None:
        self._jobs = jobs
        self._lock = threading.RLock()
        self._running: tuple[Job, asyncio.AbstractEventLoop, asyncio.Event] | None = None
        self._errands: set[Future[None]] = set()
        self.is_closing = False
        """True while `close` waits for the errands, which should then hurry."""
        forking.watch(self, lambda loop: None, BackgroundLoop._after_fork)

    def _after_fork(self) -> None:
        """The loop's thread stayed with the parent."""
        self._lock, self._running, self._errands = threading.RLock(), None, set()

    @property
    def is_current(self) -> bool:
        return (running := self._running) is not None and running[0].thread is threading.current_thread()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self._running is None:
                loop, closing = asyncio.new_event_loop(), asyncio.Event()
                job = self._jobs.start("agent", lambda _: _serve(loop, closing), grace=_CLEANUP_SECONDS)
                self._running = (job, loop, closing)
                self._jobs.before_close.add(self.close)
                _open_loops.add(self)
            return asyncio.run_coroutine_threadsafe(work, self._running[1])

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self.submit(work))

    def send_errand(self, work: Coroutine[Any, Any, None]) -> None:
        """Start work whose result nobody needs. Only `close` waits for it."""
        self._errands.add(errand := self.submit(work))
        errand.add_done_callback(self._errands.discard)

    def close(self) -> None:
        """Give errands a moment, cancel what is left, and wait for it to clean up."""
        self.is_closing = True
        wait(self._errands.copy(), timeout=_ERRAND_SECONDS)
        self.is_closing = False
        if job := self.let_go():
            job.finish()

    def let_go(self) -> Job | None:
        """Tell the loop to end, without waiting."""
        with self._lock:
            if self._running is None:
                return None
            (job, loop, closing), self._running = self._running, None
            self._jobs.before_close.discard(self.close)
            _open_loops.discard(self)
        loop.call_soon_threadsafe(closing.set)
        return job


_open_loops: set[BackgroundLoop] = set()


def _close_all() -> None:
    for loop in _open_loops.copy():
        loop.close()


# Errands need worker threads, which are gone by the time that `atexit` runs. No public hook runs before that, so this
# is the one that concurrent.futures uses. Without it, a script that never closes its memory would only lose a name.
getattr(threading, "_register_atexit", atexit.register)(_close_all)


def _serve(loop: asyncio.AbstractEventLoop, closing: asyncio.Event) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(closing.wait())
