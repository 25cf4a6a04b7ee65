"""Letting a burst of coroutines through a costly stretch a few at a time.

A thousand that went together would each take a thread, and make each round of the event loop last for seconds. Every
other request would wait for that, and connections that are being opened would time out.
"""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncIterator

_AT_ONCE, _OF_ONE_CALLER = 16, 4
# One that takes longer is waiting for something, such as its caller's lock, and must not hold up the others.
_LONGEST_SECONDS = 1.0


class Pace:
    """One stretch. Each event loop has its own places in it."""

    def __init__(self) -> None:
        self._places: weakref.WeakValueDictionary[object, asyncio.Semaphore] = weakref.WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def place_for(self, caller: str) -> AsyncIterator[None]:
        """Wait for a place, first come, first served. It is given up when the block ends, or after a second."""
        loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as held:
            for whose, count in ((caller, _OF_ONE_CALLER), (None, _AT_ONCE)):
                if (places := self._places.get((id(loop), whose))) is None:
                    places = self._places[id(loop), whose] = asyncio.Semaphore(count)
                await places.acquire()
                held.callback(places.release)
            held.callback(loop.call_later(_LONGEST_SECONDS, held.close).cancel)
            yield
