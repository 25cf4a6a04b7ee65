"""Bounds on what imports take of one server: its temporary folder, and its memory and threads."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from starlette.concurrency import run_in_threadpool

from keepmind import limits
from keepmind.server.http.refusals import RateLimited

AT_ONCE = 4
_RETRY_SECONDS = 30
T = TypeVar("T")


class Imports:
    def __init__(self) -> None:
        self._held = 0
        self._slots = asyncio.Semaphore(AT_ONCE)

    @contextmanager
    def room(self) -> Iterator[Callable[[int], None]]:
        """Counts one upload's bytes as they arrive. Together, uploads get as much as a single one may have."""
        taken = 0

        def take(size: int) -> None:
            nonlocal taken
            if self._held + size > limits.IMPORT_BYTES:
                raise RateLimited("Other imports fill the room for uploads. Try again after them.", _RETRY_SECONDS)
            taken += size
            self._held += size

        try:
            yield take
        finally:
            self._held -= taken

    async def run(self, work: Callable[[], T]) -> T:
        """In a thread, once it is this import's turn."""
        async with self._slots:
            return await run_in_threadpool(work)
