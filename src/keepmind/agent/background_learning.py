"""Reading queued turns for facts, on the agent's own event loop."""

import asyncio
import contextlib
import contextvars
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import cast

from keepmind.agent.learner import SAVING_TOOLS, Learner
from keepmind.backend.protocol import Backend
from keepmind.conversations import places
from keepmind.errors import Busy, Conflict, InvalidInput, KeepmindError, StorageError
from keepmind.jobs.event_loop import BackgroundLoop
from keepmind.jobs.threads import in_thread
from keepmind.jobs.waiting import settle
from keepmind.learning import batches, queue, switch
from keepmind.learning.queue import Source, Waiting
from keepmind.models.catalog import DEFAULT, ModelCatalog
from keepmind.models.metering import CalibratedModel, MeteredModel
from keepmind.models.protocol import Model
from keepmind.models.values import Usage
from keepmind.runtime import Runtime
from keepmind.settings import LearningMode
from keepmind.store import overrides
from keepmind.store.database import Transaction
from keepmind.tools.memory_tools import CallSite
from keepmind.tools.offer import ToolOffer
from keepmind.turns.values import Turn

_log = logging.getLogger("keepmind")
# This many of a conversation's messages are read without waiting for `facts.learn_delay`.
_FULL_BATCH = 10
_CALLERS_AT_ONCE = 4
_NAP_SECONDS, _RETRY_SECONDS = 0.1, 2.0


class BackgroundLearning:
    """Works while the store's queue has turns of this agent's models, whichever node ran them."""

    def __init__(
        self,
        runtime: Runtime,
        backend: Backend,
        catalog: ModelCatalog,
        loop: BackgroundLoop,
        on_usage: Callable[[str, Usage], None],
    ) -> None:
        self._runtime, self._backend, self._catalog = runtime, backend, catalog
        self._loop, self._on_usage = loop, on_usage
        self._settings = runtime.settings.facts
        self._working_in: asyncio.AbstractEventLoop | None = None
        self._is_woken = False

    def mode(self, tx: Transaction) -> LearningMode:
        return overrides.learning_mode(tx, self._runtime.settings) if self._runtime.learns_in_background else "off"

    def queue_for(
        self, at: CallSite, offer: ToolOffer, model: str | None
    ) -> Callable[[Transaction, Turn], None] | None:
        """What a turn calls as it ends, if it may be learnt from. A tool that saves is on offer only with memory on."""
        if offer.memory.keys().isdisjoint(SAVING_TOOLS):
            return None
        return partial(self._queue, at.caller, model or DEFAULT)

    def resume(self, agent: object) -> None:
        """Go on with what another process left. If the store is away now, the next turn does that."""
        with contextlib.suppress(StorageError), self._runtime.db.read() as tx:
            if self.mode(tx) != "off":
                self.wake(agent)

    def wake(self, agent: object) -> None:
        """The work holds on to `agent`, whose loop would end with it."""
        # It goes on to serve other callers, so it must not inherit this turn's span.
        contextvars.Context().run(self._loop.send_errand, self._work(agent))

    def _queue(self, caller: str, model_key: str, tx: Transaction, turn: Turn) -> None:
        if (
            turn.status != "failed"
            and turn.conversation_id
            and batches.open_chat(self._runtime, tx, caller, turn.conversation_id)
        ):
            ids = [place.id for place in places.locate(tx, caller, turn.input_ids) if place.role == "user"]
            source = Source(caller, turn.conversation_id, model_key, turn.model, turn.channel or "")
            queue.add(tx, source, ids, self._settings.learn_delay)

    async def _work(self, agent: object) -> None:
        self._is_woken, here = True, asyncio.get_running_loop()
        if self._working_in is here:
            return
        self._working_in = here
        try:
            while True:
                self._is_woken, is_closing = False, self._loop.is_closing
                wait = await self._round(is_closing=is_closing)
                if (wait is None or is_closing) and not self._is_woken:
                    return
                until = time.monotonic() + (wait or 0)
                while not (self._is_woken or self._loop.is_closing) and time.monotonic() < until:
                    await asyncio.sleep(_NAP_SECONDS)
        finally:
            if self._working_in is here:
                self._working_in = None

    async def _round(self, *, is_closing: bool) -> float | None:
        """Read what is due. Returns the seconds until the next round, or `None` if nothing waits."""
        try:
            waiting = await in_thread(self._waiting)
            due: dict[str, list[Source]] = {}
            for each in waiting:
                if each.due_in <= 0 or each.untried >= (1 if is_closing else _FULL_BATCH):
                    due.setdefault(each.source.caller, []).append(each.source)
            if not due:
                return min((each.due_in for each in waiting), default=None)
            slots = asyncio.Semaphore(_CALLERS_AT_ONCE)
            were_free = await asyncio.gather(*(self._for_caller(sources, slots) for sources in due.values()))
        except StorageError as error:
            _log.warning("Learning waits for the database. %s", error.message)
            return max(self._settings.learn_delay, _RETRY_SECONDS)
        return 0 if all(were_free) else _RETRY_SECONDS

    def _waiting(self) -> list[Waiting]:
        with self._runtime.db.read() as tx:
            found = [] if self.mode(tx) == "off" else queue.waiting(tx)
        return [each for each in found if self._model_of(each.source)]

    def _model_of(self, source: Source) -> Model | None:
        """The turn's own model. Another agent's default may be another provider, which must not get the text."""
        try:
            model = self._catalog.get(source.model_key)
        except InvalidInput:
            return None
        return model if model and model.name == source.model_name else None

    async def _for_caller(self, sources: list[Source], slots: asyncio.Semaphore) -> bool:
        """Returns whether the caller was free: no other node was learning for them."""
        async with slots:
            try:
                for source in sources:
                    await self._read(source)
            except Busy:
                return False
        return True

    async def _read(self, source: Source) -> None:
        model = cast(Model, self._model_of(source))
        calibrated = CalibratedModel(model, self._runtime.settings.token.max_tokens_per_request)
        meter = MeteredModel(calibrated, partial(self._on_usage, source.caller))
        # The owner may have switched since the round began.
        if (mode := await in_thread(switch.mode, self._runtime)) == "off":
            return
        learner = Learner(
            self._runtime, self._backend, source.caller, source.conversation_id, meter, mode, source.channel or None
        )
        ids = await in_thread(self._message_ids, source)
        try:
            learnt = await learner.run(ids, waits=False)
        except (Conflict, InvalidInput):
            # Memory, the tools or the channel have been turned off since the turn.
            await settle(self._give_up, source, ids)
        except Busy:
            raise
        except Exception as error:  # A developer's own model may raise anything, and nobody waits for this.
            await settle(self._put_off, source, error)
        else:
            for why in learnt.dropped:
                _log.info("Learning dropped a proposal. %s", why)

    def _message_ids(self, source: Source) -> list[str]:
        with self._runtime.db.read() as tx:
            return queue.message_ids(tx, source)

    def _give_up(self, source: Source, ids: list[str]) -> None:
        with self._runtime.db.write(source.caller) as tx:
            queue.remove(tx, source.caller, ids)

    def _put_off(self, source: Source, error: Exception) -> None:
        with self._runtime.db.write(source.caller) as tx:
            given_up = queue.put_off(tx, source, self._settings.learn_delay)
        # A provider's own words may quote the prompt.
        cause = (
            error.message.partition(": ")[0].rstrip(".") if isinstance(error, KeepmindError) else type(error).__name__
        )
        then = "`keepmind learn` reads what was given up" if given_up else "It will be tried again"
        _log.warning("Learning failed: %s. %s.", cause, then)
