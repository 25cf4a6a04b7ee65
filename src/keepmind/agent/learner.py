"""Having a model read one conversation's messages for facts, batch by batch."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any

from keepmind._util.clock import new_id
from keepmind.backend.protocol import Backend
from keepmind.conversations.catalog import ConversationInfo
from keepmind.errors import Busy, Conflict, LimitExceeded, StorageError
from keepmind.jobs.threads import in_thread
from keepmind.jobs.waiting import settle
from keepmind.learning import applying, batches, expiry, leases, prompt
from keepmind.learning.batches import Batch
from keepmind.learning.values import Learnt, Mode, Rights
from keepmind.messages.tokens import estimate_tokens
from keepmind.models.metering import OVERFLOW_RETRIES, MeteredModel
from keepmind.models.protocol import ContextOverflow, ModelRequest
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction
from keepmind.tools.switches import read_policy

SAVING_TOOLS = ("remember_fact", "update_fact")

# Models overlook facts in a long input, so a batch is far smaller than a window.
_MOST_ROOM, _LEAST_ROOM = 6000, 200
# Reasoning counts as output.
_ANSWER_TOKENS = 8000
_MOST_OUTDATED = 5
_POLL_SECONDS = 0.25


def count_unread(runtime: Runtime, caller: str, conversation_id: str) -> int:
    """How many messages a run would send. Raises `Conflict` if memory is off."""
    with runtime.db.read(caller) as tx:
        _chat(runtime, tx, caller, conversation_id)
        return sum(1 for _ in batches.read(runtime, tx, caller, batches.unread(tx, caller, conversation_id)))


def _chat(runtime: Runtime, tx: Transaction, caller: str, conversation_id: str) -> ConversationInfo:
    if (chat := batches.open_chat(runtime, tx, caller, conversation_id)) is None:
        raise Conflict("Memory is off for this caller or this conversation, so nothing is learnt from it.")
    return chat


class Learner:
    """One run over one conversation. Each batch is stored whole or not at all, so a later run goes on from there."""

    def __init__(
        self,
        runtime: Runtime,
        backend: Backend,
        caller: str,
        conversation_id: str,
        meter: MeteredModel,
        mode: Mode,
        channel: str | None,
    ) -> None:
        self._runtime, self._backend, self._meter = runtime, backend, meter
        self._caller, self._conversation_id = caller, conversation_id
        self._mode, self._channel = mode, channel
        self._holder = new_id("learner")
        self._answer_tokens = min(_ANSWER_TOKENS, (meter.calibrated.model.context_window or 4 * _ANSWER_TOKENS) // 4)
        self._budget = meter.calibrated.budget(self._answer_tokens)

    def unread(self) -> list[str]:
        """Raises `Conflict` if nothing may be learnt here."""
        self._rights()
        with self._runtime.db.read(self._caller) as tx:
            _chat(self._runtime, tx, self._caller, self._conversation_id)
            return batches.unread(tx, self._caller, self._conversation_id)

    async def run(self, ids: Sequence[str], *, waits: bool, max_batches: int | None = None) -> Learnt:
        """Read these messages.

        Raises:
            Busy: Another node is learning for this caller, and `waits` is false.
            Conflict: Memory is off, or both tools that save facts are.
            ModelError: The model failed.
        """
        learnt, requests, outdated = Learnt(), 0, 0
        async with self._lease(waits=waits):
            while ids and requests != max_batches:
                try:
                    batch, outcome = await self._next_batch(ids)
                except applying.Outdated:
                    if (outdated := outdated + 1) > _MOST_OUTDATED:
                        raise Busy("The conversation kept changing while it was read. Try again.") from None
                    continue
                learnt, ids, requests = learnt + outcome, ids[len(batch.ids) :], requests + bool(batch.said)
        return replace(learnt, usage=self._meter.usage, remaining=len(ids))

    async def _next_batch(self, ids: Sequence[str]) -> tuple[Batch, Learnt]:
        overflows, answers = 0, list[Any]()
        while True:
            batch, requests = await in_thread(self._plan, ids)
            try:
                for request in requests:
                    answer, _ = await self._meter.ask(request, enough=prompt.ANSWER_CHARS)
                    answers += prompt.proposals_in(answer)
            except ContextOverflow as overflow:
                if (overflows := overflows + 1) > OVERFLOW_RETRIES:
                    raise
                estimate = sum(estimate_tokens(message["content"]) for message in request.messages)
                self._budget, answers = self._meter.calibrated.shrunk(self._budget, estimate, overflow), []
            else:
                return batch, await settle(self._store, batch, answers)

    def _plan(self, ids: Sequence[str]) -> tuple[Batch, list[ModelRequest]]:
        runtime, rights = self._runtime, self._rights()
        if (room := min((self._budget.room - prompt.INSTRUCTION_TOKENS) // 2, _MOST_ROOM)) < _LEAST_ROOM:
            raise LimitExceeded("The model's window, or token.max_tokens_per_request, is too small to learn with.")
        expiry.catch_up(runtime, self._caller)
        with runtime.db.read(self._caller) as tx:
            chat = _chat(runtime, tx, self._caller, self._conversation_id)
            if not leases.is_held_by(tx, self._caller, self._holder):
                raise Busy("Another process has taken over the learning for this caller.")
            batch = batches.next_batch(runtime, tx, chat, ids, room)
        return batch, prompt.requests(runtime, batch, rights, room, self._answer_tokens) if batch.said else []

    def _store(self, batch: Batch, answers: list[Any]) -> Learnt:
        return applying.apply(self._runtime, batch, answers, self._rights(), self._holder)

    def _rights(self) -> Rights:
        policy = read_policy(self._backend, self._channel)
        may_add, may_update = (policy.allows(tool, self._channel) for tool in SAVING_TOOLS)
        if not (may_add or may_update):
            raise Conflict("The tools remember_fact and update_fact are both off here, so nothing is learnt.")
        return Rights(may_add, may_update, saves=self._mode == "save")

    @contextlib.asynccontextmanager
    async def _lease(self, *, waits: bool) -> AsyncIterator[None]:
        key = (self._runtime.db, self._caller, self._holder)

        async def keep() -> None:
            while True:
                await asyncio.sleep(leases.RENEW_SECONDS)
                with contextlib.suppress(StorageError):
                    await settle(leases.renew, *key)

        keeper = asyncio.ensure_future(keep())
        try:
            while not await settle(leases.acquire, *key):
                if not waits:
                    raise Busy("Another process is learning for this caller.")
                await asyncio.sleep(_POLL_SECONDS)
            yield
        finally:
            keeper.cancel()
            await settle(leases.release, *key)
