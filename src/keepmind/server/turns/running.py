"""One running turn, as the requests that follow it see it."""

import asyncio
from collections.abc import AsyncIterator

from keepmind.agent.events import TurnEvent, TurnFinished, TurnStarted
from keepmind.errors import KeepmindError
from keepmind.turns.values import Reply, Turn


class RunningTurn:
    """Keeps a turn's events for any number of readers. The turn goes on whether or not anybody reads them.

    Attributes:
        turn: The turn's record as it was when the turn started.
        task: The task that runs the turn.
    """

    turn: Turn
    task: asyncio.Task[None]

    def __init__(self) -> None:
        self._events: list[TurnEvent] = []
        self._error: KeepmindError | None = None
        self._ended = False
        self._changed = asyncio.Event()

    async def events(self) -> AsyncIterator[TurnEvent]:
        """Yield every event from the first. Ends with `TurnFinished`, or raises the turn's error."""
        at = 0
        while at < len(self._events) or not self._ended:
            if at == len(self._events):
                await self._changed.wait()
            else:
                yield self._events[at]
                at += 1
        if self._error is not None:
            raise self._error

    async def reply(self) -> Reply:
        """Wait for the turn's end. Returns its reply, or raises its error."""
        await asyncio.wait([self.task])
        if self._error is not None:
            raise self._error
        return next(event.reply for event in reversed(self._events) if isinstance(event, TurnFinished))

    async def wait_until_started(self) -> None:
        """Wait for the first event. Raises the error of a turn that was refused before it."""
        while not (self._events or self._ended):
            await self._changed.wait()
        if not self._events and self._error is not None:
            raise self._error

    def add(self, event: TurnEvent) -> None:
        """Pass an event on to the readers."""
        if isinstance(event, TurnStarted):
            self.turn = event.turn
        self._events.append(event)
        self._wake_readers()

    def end(self, error: KeepmindError | None) -> None:
        """Tell the readers that no more events will come, and why if the turn failed."""
        self._error, self._ended = error, True
        self._wake_readers()

    def _wake_readers(self) -> None:
        self._changed.set()
        self._changed.clear()
