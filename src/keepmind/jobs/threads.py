"""The threads in which coroutines use the store.

Only so many work at once. One that has to wait for another writer steps aside, and a further thread takes its place.
So waiting writers, however many, never keep a read from running. An ordinary pool cannot tell the two apart.
"""

import asyncio
import contextlib
import contextvars
import threading
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, ParamSpec, TypeVar

from keepmind.jobs import forking

P = ParamSpec("P")
T = TypeVar("T")
_Job = tuple["asyncio.Future[Any]", Callable[[], Any]]

_PLACES = 40
_IDLE_SECONDS = 10.0


class _ThisThread(threading.local):
    has_place = False


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._guard = threading.Lock()
        self._all_done = threading.Condition(self._guard)
        self._jobs: deque[_Job] = deque()
        self._idle: list[SimpleQueue[_Job]] = []
        self._working = self._aside = 0
        self.thread = _ThisThread()

    def submit(self, job: _Job) -> None:
        with self._guard:
            self._jobs.append(job)
            try:
                self._hand_out()
            except RuntimeError:
                # The system has no thread to give. The job can wait only if one of ours will come back for it.
                if not (self._working or self._aside):
                    self._jobs.pop()
                    raise

    def step_aside(self) -> None:
        self.thread.has_place = False
        with self._guard, contextlib.suppress(RuntimeError):
            self._working -= 1
            self._aside += 1
            self._hand_out()

    def step_back(self) -> None:
        """This never waits for a place, because the thread now holds a lock that others want."""
        with self._guard:
            self._working += 1
            self._aside -= 1
        self.thread.has_place = True

    def wait_until_idle(self) -> None:
        with self._guard:
            self._all_done.wait_for(lambda: not (self._working or self._aside))

    def _hand_out(self) -> None:
        while self._jobs and self._working < _PLACES:
            if self._idle:
                inbox = self._idle.pop()
            else:
                inbox = SimpleQueue()
                threading.Thread(target=self._serve, args=(inbox,), name="keepmind-worker", daemon=True).start()
            self._working += 1
            inbox.put(self._jobs.popleft())

    def _serve(self, inbox: "SimpleQueue[_Job]") -> None:
        self.thread.has_place = True
        while True:
            try:
                self._run(inbox, *inbox.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._guard:
                    if inbox in self._idle:
                        return self._idle.remove(inbox)

    def _run(self, inbox: "SimpleQueue[_Job]", future: "asyncio.Future[Any]", work: Callable[[], Any]) -> None:
        result, failure = None, None
        try:
            if not future.cancelled():
                result = work()
        except BaseException as error:
            failure = error
        with self._guard, contextlib.suppress(RuntimeError):
            self._working -= 1
            self._idle.append(inbox)
            self._hand_out()
            if not (self._working or self._aside):
                self._all_done.notify_all()
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            future.get_loop().call_soon_threadsafe(_deliver, future, result, failure)


def _deliver(future: "asyncio.Future[Any]", result: Any, failure: BaseException | None) -> None:
    if future.cancelled():
        return
    if failure is None:
        future.set_result(result)
    elif isinstance(failure, StopIteration):  # A future refuses this one, and would never end.
        future.set_exception(RuntimeError("A function raised StopIteration."))
    else:
        future.set_exception(failure)


_pool = _Pool()
forking.watch(_pool, lambda _: None, _Pool.reset)
# Like the standard pool's threads, these finish their work before the interpreter begins to exit.
with contextlib.suppress(RuntimeError):
    threading._register_atexit(_pool.wait_until_idle)  # type: ignore[attr-defined]


def start_in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> "asyncio.Future[T]":
    """Begin a call in a worker thread. If its future is cancelled before it has begun, it never runs."""
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    _pool.submit((future, partial(contextvars.copy_context().run, function, *args, **kwargs)))
    return future


async def in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`. Use this one for whatever touches the store."""
    return await start_in_thread(function, *args, **kwargs)


@contextlib.contextmanager
def stepping_aside() -> Iterator[None]:
    """Wrap a wait for another writer in this. If the thread is a worker, another does its share meanwhile."""
    if not _pool.thread.has_place:
        yield
        return
    _pool.step_aside()
    try:
        yield
    finally:
        _pool.step_back()
