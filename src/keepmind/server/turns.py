"""Starting, following and stopping turns.

Each turn runs in a task of its own, so that a dropped connection neither loses it nor leaves its conversation busy.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

from keepmind.agent import Agent
from keepmind.agent.events import TurnEvent, TurnFinished, TurnStarted
from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation
from keepmind.api.inside import runtime_of, unread_conversation
from keepmind.api.memory import Memory
from keepmind.conversations.leases import Lease
from keepmind.errors import KeepmindError, NotFound
from keepmind.jobs.pacing import Pace
from keepmind.jobs.threads import in_thread
from keepmind.server.auth.concealing import shown_error, shown_event
from keepmind.server.auth.identity import Identity
from keepmind.server.auth.quotas import DailyTokenCaps
from keepmind.server.http.errors import as_keepmind_error
from keepmind.server.http.metrics import Metrics
from keepmind.server.http.refusals import RateLimited, ShuttingDown
from keepmind.turns.values import Reply, Turn, TurnInput, TurnOptions

_STOPPING_SECONDS = 15
_SETTLING_SECONDS = 3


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


class TurnRunner:
    """Runs the turns of one application. It can also wait for, or stop, a turn that runs on another node."""

    def __init__(self, memory: Memory, agent: Agent, daily_caps: DailyTokenCaps, metrics: Metrics) -> None:
        self._memory, self._agent, self._daily_caps, self._metrics = memory, agent, daily_caps, metrics
        self._running: dict[RunningTurn, str] = {}
        """The name of each running turn's caller."""
        self._draining: asyncio.Task[None] | None = None
        self.starts = Pace()

    async def admit(self, who: Identity) -> None:
        """Check that this caller may use the model now.

        Raises:
            DailyCapReached: A daily cap on model tokens is used up.
            RateLimited: The caller's running turns could use up the rest of their cap.
            ShuttingDown: The server takes no more turns.
        """
        caps = self._daily_caps
        if caps.enabled and (left := await in_thread(caps.check, who.name)) is not None:
            # A turn's use is known only at its end, so each running one counts as a full context until then.
            running = list(self._running.values()).count(who.name)
            if running * self._memory.settings.token.max_tokens_per_request >= left:
                raise RateLimited("Your running turns may use up your tokens for today. Wait for them to end.")
        if self._draining is not None:
            raise ShuttingDown("This server is shutting down. Try again.")

    async def start(
        self, who: Identity, conversation_id: str | None, text: TurnInput, channel: str | None, options: TurnOptions
    ) -> RunningTurn:
        """Start a turn in the caller's conversation of that id, which is created if it does not exist.

        Returns once the input is stored. A refusal is raised here, and leaves no message or new conversation behind.
        """
        async with self.starts.place_for(who.name):
            return await self._start(who, conversation_id, text, channel, options)

    async def _start(
        self, who: Identity, conversation_id: str | None, text: TurnInput, channel: str | None, options: TurnOptions
    ) -> RunningTurn:
        await self.admit(who)
        caller = self._memory.caller(who.name)
        if conversation_id is not None:
            with contextlib.suppress(NotFound):
                return await self._start_in(unread_conversation(caller, conversation_id), who, text, channel, options)
        if not options.store:
            return await self._start_in(caller, who, text, channel, options)
        chat = await in_thread(caller.conversations.open, conversation_id)
        try:
            return await self._start_in(chat, who, text, channel, options)
        except KeepmindError:
            await in_thread(chat.delete_if_empty)
            raise

    async def wait_for_end(self, caller: Caller, turn: Turn) -> Turn:
        """Return the turn's final record. A turn whose node has died ends when its lease runs out."""
        while turn.status == "running" and turn.conversation_id is not None:
            await runtime_of(self._memory).leases.wait_for_end(Lease(caller.name, turn.conversation_id, turn.id))
            turn = await in_thread(self._agent.turns.get, caller, turn.id)
        return turn

    async def stop(self, caller: Caller, turn: Turn) -> Turn:
        """Stop this turn, and never a later one. Returns its final record, or `turn` if it is slow to end."""
        if turn.status == "running" and turn.conversation_id is not None:
            chat = await in_thread(caller.conversations.get, turn.conversation_id)
            await in_thread(chat.stop, turn.id)
        try:
            return await asyncio.wait_for(self.wait_for_end(caller, turn), _STOPPING_SECONDS)
        except TimeoutError:
            return turn

    def accept_turns(self) -> None:
        """Take turns again after a `drain`, for an application that is started a second time."""
        self._draining = None

    def drain(self) -> asyncio.Task[None]:
        """Take no new turn, give the running ones `server.shutdown_seconds` to end, and then stop the rest."""
        self._draining = self._draining or asyncio.create_task(self._drain())
        return self._draining

    async def _start_in(
        self, chat: Conversation | Caller, who: Identity, text: TurnInput, channel: str | None, options: TurnOptions
    ) -> RunningTurn:
        who.check_input(text)
        if options.instructions:
            who.require_full_access("Giving instructions", "instructions")
        # Again, because other turns may have started while the conversation was being opened.
        await self.admit(who)
        running = RunningTurn()
        events = self._agent.stream(chat, text, channel=who.channel(channel), options=options)
        running.task = asyncio.create_task(self._run(who, running, events))
        self._running[running] = who.name
        await running.wait_until_started()
        return running

    async def _run(self, who: Identity, running: RunningTurn, events: AsyncGenerator[TurnEvent, None]) -> None:
        status = "refused"
        error: KeepmindError | None = ShuttingDown("The server shut down before the turn ended.")
        try:
            with self._metrics.running.track_inprogress():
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
            if not (status == "refused" and isinstance(error, NotFound)):  # Then `start` makes the conversation.
                self._metrics.turns.labels(status).inc()
            running.end(error)

    async def _drain(self) -> None:
        await self._wait_for_all(self._memory.settings.server.shutdown_seconds)
        await self._agent.aclose()
        await self._wait_for_all(_SETTLING_SECONDS)
        for running in self._running:
            running.task.cancel()
        await self._wait_for_all(_SETTLING_SECONDS)

    async def _wait_for_all(self, seconds: float) -> None:
        if self._running:
            await asyncio.wait([running.task for running in self._running], timeout=seconds)
