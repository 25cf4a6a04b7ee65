"""Asking the database about many requests' tokens with one statement."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Generic, TypeVar

_Found = TypeVar("_Found")


class SharedLookUps(threading.local, Generic[_Found]):
    """Requests that arrive while one look-up is running share the next one. Each thread's event loop has its own."""

    def __init__(self, find: Callable[[set[str]], _Found], thread: Executor) -> None:
        self._find, self._thread = find, thread
        self._waiting: set[str] | None = None
        self._latest: asyncio.Task[_Found] | None = None

    async def including(self, id: str) -> _Found:
        """The result of a look-up that begins after this call, and has `id` among its ids."""
        if self._waiting is None or self._latest is None or self._latest.done():
            self._waiting = set()
            self._latest = asyncio.create_task(self._look_up(self._waiting, self._latest))
        self._waiting.add(id)
        return await asyncio.shield(self._latest)

    async def _look_up(self, ids: set[str], previous: asyncio.Task[_Found] | None) -> _Found:
        if previous is not None and not previous.done():
            await asyncio.wait([previous])
        # Or, under steady load, the chain of earlier tasks would never be freed.
        del previous
        self._waiting = None
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._find, ids)
