"""Limits on the imports that run at once, which share the temporary folder, memory and threads."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from keepmind import limits
from keepmind.jobs.threads import in_thread
from keepmind.server.http.refusals import RateLimited

_MOST_AT_ONCE = 4
_RETRY_SECONDS = 30
T = TypeVar("T")


class ImportLimits:
    """Counts the bytes of the uploads on disk, and the imports that are running."""

    def __init__(self) -> None:
        self._bytes_on_disk = 0
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)

    @contextmanager
    def upload_room(self) -> Iterator[Callable[[int], None]]:
        """Yield a function that reserves room for more bytes of one upload. The room is freed when the block ends.

        That function raises `RateLimited` if all uploads together would pass `limits.IMPORT_BYTES`.
        """
        taken = 0

        def take(size: int) -> None:
            nonlocal taken
            if self._bytes_on_disk + size > limits.IMPORT_BYTES:
                raise RateLimited("Other imports fill the room for uploads. Try again after them.", _RETRY_SECONDS)
            taken += size
            self._bytes_on_disk += size

        try:
            yield take
        finally:
            self._bytes_on_disk -= taken

    async def run(self, work: Callable[[], T]) -> T:
        """Run an import in a thread, after waiting if too many are running."""
        async with self._slots:
            return await in_thread(work)
