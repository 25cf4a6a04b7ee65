"""The queues in which one process's writers wait, first come, first served."""

import contextlib
import threading
from collections import deque
from collections.abc import Iterator

from keepmind.jobs.threads import stepping_aside


class _ThisThread(threading.local):
    goes_first = False


_thread = _ThisThread()


@contextlib.contextmanager
def going_first() -> Iterator[None]:
    """In this block, the thread joins each queue at its head. It is for a small, rare write that has a deadline."""
    _thread.goes_first = True
    try:
        yield
    finally:
        _thread.goes_first = False


class Queue:
    """A lock that up to `places` threads hold at once.

    A thread that leaves hands its place to the one that has waited longest. With `threading.Lock` it could take the
    place again before that one had woken.
    """

    def __init__(self, places: int = 1) -> None:
        self._guard = threading.Lock()
        self._free = places
        self._waiting: deque[threading.Lock] = deque()

    def __enter__(self) -> None:
        with self._guard:
            if self._free:
                self._free -= 1
                return
            called = threading.Lock()
            called.acquire()
            self._waiting.insert(0 if _thread.goes_first else len(self._waiting), called)
        try:
            with stepping_aside():
                called.acquire()
        except BaseException:
            with self._guard:
                if called in self._waiting:
                    self._waiting.remove(called)
                    raise
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        with self._guard:
            if self._waiting:
                self._waiting.popleft().release()
            else:
                self._free += 1


class QueuesByName:
    """A `Queue` for each name, kept only while it is in use."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._queues: dict[str, tuple[Queue, int]] = {}

    @contextlib.contextmanager
    def turn(self, name: str) -> Iterator[None]:
        with self._guard:
            queue, users = self._queues.get(name) or (Queue(), 0)
            self._queues[name] = queue, users + 1
        try:
            with queue:
                yield
        finally:
            with self._guard:
                if users := self._queues.pop(name)[1] - 1:
                    self._queues[name] = queue, users
