"""Turns in tasks of their own, so that a dropped connection neither loses one nor leaves its conversation held."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING

from keepmind.agent.events import TurnEvent, TurnFinished, TurnStarted
from keepmind.errors import KeepmindError
from keepmind.server.auth.concealing import shown_error, shown_event
from keepmind.server.http.errors import as_keepmind_error
from keepmind.server.http.refusals import RateLimited, ShuttingDown
from keepmind.turns.values import Reply, Turn, TurnInput, TurnOptions

if TYPE_CHECKING:
    from keepmind.api.caller import Caller
    from keepmind.api.conversation import Conversation
    from keepmind.server.auth.identity import Identity
    from keepmind.server.services import Services

_SETTLING_SECONDS = 3


class RunningTurn:
    """A turn that goes on whether or not anybody reads its events."""

    turn: Turn
    task: asyncio.Task[None]

    def __init__(self) -> None:
        self._events: list[TurnEvent] = []
        self._error: KeepmindError | None = None
        self._over = False
        self._news = asyncio.Event()

    async def events(self) -> AsyncIterator[TurnEvent]:
        """Every event from the first, for any number of readers. Ends with `TurnFinished`, or raises."""
        at = 0
        while at < len(self._events) or not self._over:
            if at == len(self._events):
                await self._news.wait()
            else:
                yield self._events[at]
                at += 1
        if self._error is not None:
            raise self._error

    async def reply(self) -> Reply:
        await asyncio.wait([self.task])
        if self._error is not None:
            raise self._error
        return next(event.reply for event in reversed(self._events) if isinstance(event, TurnFinished))

    async def started(self) -> None:
        while not (self._events or self._over):
            await self._news.wait()
        if not self._events and self._error is not None:
            raise self._error

    def add(self, event: TurnEvent) -> None:
        if isinstance(event, TurnStarted):
            self.turn = event.turn
        self._events.append(event)
        self._announce()

    def end(self, error: KeepmindError | None) -> None:
        self._error, self._over = error, True
        self._announce()

    def _announce(self) -> None:
        self._news.set()
        self._news.clear()


class TurnRunner:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._running: dict[RunningTurn, str] = {}
        self._draining: asyncio.Task[None] | None = None

    async def admit(self, who: Identity) -> None:
        """Refuse work for the model now, if it would be refused. Call it before making a conversation for a turn."""
        daily = self._services.daily_tokens
        if daily.enabled and (left := await asyncio.to_thread(daily.check, who.name)) is not None:
            # Use is known only afterwards. Each running turn counts as a full context, or a burst would pass the cap.
            running = list(self._running.values()).count(who.name)
            if running * self._services.settings.token.max_tokens_per_request >= left:
                raise RateLimited("Your running turns may use up your tokens for today. Wait for them to end.")
        if self._draining is not None:
            raise ShuttingDown("This server is shutting down. Try again.")

    async def start(
        self,
        who: Identity,
        chat: Conversation | Caller,
        text: TurnInput,
        *,
        channel: str | None = None,
        options: TurnOptions | None = None,
    ) -> RunningTurn:
        """Returns once the input is stored. A refusal is raised here, with nothing stored."""
        who.check_input(text)
        if options is not None and options.instructions:
            who.require_full_access("Giving instructions", "instructions")
        await self.admit(who)
        running = RunningTurn()
        events = self._services.agent.stream(chat, text, channel=who.channel(channel), options=options)
        running.task = asyncio.create_task(self._run(who, running, events))
        self._running[running] = who.name
        await running.started()
        return running

    def open(self) -> None:
        self._draining = None

    def drain(self) -> asyncio.Task[None]:
        """Take no new turn, let the running ones end within the grace period, then stop the rest."""
        self._draining = self._draining or asyncio.create_task(self._drain())
        return self._draining

    async def _drain(self) -> None:
        await self._wait(self._services.settings.server.shutdown_seconds)
        await self._services.agent.aclose()
        await self._wait(_SETTLING_SECONDS)
        for running in self._running:
            running.task.cancel()
        await self._wait(_SETTLING_SECONDS)

    async def _wait(self, seconds: float) -> None:
        if self._running:
            await asyncio.wait([running.task for running in self._running], timeout=seconds)

    async def _run(self, who: Identity, running: RunningTurn, events: AsyncGenerator[TurnEvent, None]) -> None:
        metrics, status = self._services.metrics, "refused"
        error: KeepmindError | None = ShuttingDown("The server shut down before the turn ended.")
        try:
            with metrics.running.track_inprogress():
                async with contextlib.aclosing(events):
                    async for event in events:
                        status = event.reply.status if isinstance(event, TurnFinished) else "failed"
                        if shown := shown_event(who, event):
                            running.add(shown)
            error = None
        except Exception as failure:
            error = shown_error(who, as_keepmind_error(failure))
        finally:
            del self._running[running]
            metrics.turns.labels(status).inc()
            running.end(error)
