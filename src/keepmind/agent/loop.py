"""One turn, from its input to its record."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, cast

from keepmind import limits
from keepmind._util.checks import dump_json, storable
from keepmind._util.clock import new_id
from keepmind.agent import events, intake, spans
from keepmind.agent.prompter import Prompter, RulePrompter
from keepmind.agent.running_tool import ToolContext, running_for
from keepmind.api.conversation import Conversation
from keepmind.api.inside import Target, call_site
from keepmind.errors import Conflict, KeepmindError, LimitExceeded, ModelError, NotFound
from keepmind.facts.values import Event
from keepmind.jobs.pacing import Pace
from keepmind.jobs.threads import start_in_thread
from keepmind.jobs.waiting import settle
from keepmind.messages.content import Json
from keepmind.messages.drafts import Draft, read_message
from keepmind.messages.tool_values import ToolCall
from keepmind.models.values import Sampling
from keepmind.tools import calling
from keepmind.tools.functions import ToolResult
from keepmind.tools.offer import ToolOffer
from keepmind.turns import records
from keepmind.turns.journal import Journal
from keepmind.turns.records import reply_of
from keepmind.turns.values import MemoryMark, Reply, TurnStatus

_ENDINGS = Pace()
_UNFINISHED = ToolResult("The turn ended before this call gave a result. It may or may not have run.", is_error=True)


class Reporter:
    """Passes events on, each kind of notice once, and keeps the notices for the record."""

    def __init__(self, emit: events.Emit) -> None:
        self._emit = emit
        self.notices: dict[str, str] = {}

    def __call__(self, event: events.TurnEvent) -> None:
        if isinstance(event, events.Notice):
            if event.code in self.notices:
                return
            self.notices[event.code] = _without_details(event.message) if "failed" in event.code else event.message
        self._emit(event)


class TurnLoop:
    """Cancelling `play` stops the turn: what was said is stored, and the reply is returned."""

    def __init__(
        self, target: Target, journal: Journal, prompter: Prompter | RulePrompter, offer: ToolOffer, emit: Reporter
    ) -> None:
        self._at, self._journal, self._prompter = call_site(target), journal, prompter
        caller, chat = (target.caller, target) if isinstance(target, Conversation) else (target, None)
        self._tool_context = ToolContext(caller, chat, journal.turn.id, journal.turn.channel)
        self._offer, self._emit = offer, emit
        self._changes: list[Event] = []
        self._said: list[str] = []
        self._said_bytes = 0
        self._message_id = ""
        self._unanswered: list[ToolCall] = []
        self._running: tuple[str, float] | None = None

    async def play(self, sampling: Sampling, most_rounds: int, notices: Sequence[events.Notice]) -> Reply:
        if isinstance(self._prompter, Prompter):
            notices = [*notices, *await self._prompter.check_fit()]
        work = asyncio.ensure_future(self._begin_and_talk(sampling, most_rounds, notices))
        failure = None
        try:
            status = await work
        except (asyncio.CancelledError, Exception) as error:
            if not self._journal.has_begun:
                raise
            status, failure = ("failed", error) if isinstance(error, Exception) else ("stopped", None)
        async with contextlib.AsyncExitStack() as place:
            # A cancellation is too late now: it is ending already.
            with contextlib.suppress(asyncio.CancelledError):
                await place.enter_async_context(_ENDINGS.place_for(self._at.caller))
            ending = start_in_thread(self._end, status, failure)
            while not ending.done():
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.wait([ending])
        if failure:
            ending.exception()
            raise failure
        ending.result()
        return replace(reply_of(self._journal.turn, self._journal.output), memory_changes=tuple(self._changes))

    async def _begin_and_talk(
        self, sampling: Sampling, most_rounds: int, notices: Sequence[events.Notice]
    ) -> TurnStatus:
        await settle(self._journal.begin, cast("asyncio.Task[Any]", asyncio.current_task()))
        self._emit(events.TurnStarted(self._journal.turn))
        for notice in notices:
            self._emit(notice)
        try:
            return await self._talk(sampling, most_rounds)
        except (Conflict, NotFound):
            return "stopped"  # The lease is gone, or the whole conversation. The journal finds out which.

    async def _talk(self, sampling: Sampling, most_rounds: int) -> TurnStatus:
        for number in range(most_rounds + 1):
            if number == most_rounds:
                self._emit(events.Notice("tool_rounds", records.TOOL_ROUNDS_NOTICE.format(most_rounds)))
                sampling = replace(sampling, tool_choice="none")
            self._message_id = new_id("msg")
            response = await self._prompter.ask(sampling, self._hear)
            if response.truncated:
                self._emit(events.Notice("output_limit", "The model's answer was cut short by the provider."))
            if response.truncated or number == most_rounds:
                break
            if not response.tool_calls:
                return "completed"
            taken = {call.id for message in self._journal.messages for call in message.tool_calls}
            calls = intake.tidy_calls(response, taken)
            await settle(self._store_calls, calls, intake.reasoning_to_store(response, calls))
            for call in list(self._unanswered):
                with spans.tool_span(self._offer, call.name):
                    await self._call(call)
            if any(call.name in self._offer.client for call in calls):
                return "requires_action"
            # A forced choice holds for the first round only, or the turn could never end.
            sampling = replace(sampling, tool_choice="none" if sampling.tool_choice == "none" else None)
        return "incomplete"

    def _hear(self, text: str) -> None:
        self._said_bytes += len(dump_json(text).encode()) - len('""')
        if self._said_bytes > limits.MESSAGE_BYTES:
            raise ModelError("The model's answer passed the limit of 1 MB for a message.")
        self._said.append(text)
        self._emit(events.TextDelta(text, self._message_id))

    def _reply_draft(self, calls: Sequence[ToolCall] = (), reasoning: Json | None = None, **notes: Any) -> list[Draft]:
        text = "".join(self._said)
        if not (text.strip() or calls):
            return []
        made = [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in calls]
        message = {"role": "assistant", "content": text or None, "tool_calls": made, **(reasoning or {})}
        # The rules only repeat what memory holds, as it was typed. Recalling their replies would find echoes.
        by_model = isinstance(self._prompter, Prompter)
        if text and not by_model:
            notes["verbatim"] = True
        draft = read_message(message, "The reply", notes=notes, recallable=by_model)
        return [replace(draft, id=self._message_id)]

    def _store_calls(self, calls: Sequence[ToolCall], reasoning: Json) -> None:
        self._journal.note(usage=self._prompter.usage)
        self._journal.add(self._reply_draft(calls, reasoning))
        self._said, self._said_bytes = [], 0
        self._unanswered = [call for call in calls if call.name not in self._offer.client]

    async def _call(self, call: ToolCall) -> None:
        started = datetime.now(UTC)
        self._running = (started.isoformat(), time.monotonic())
        self._emit(events.ToolCallStarted(replace(call, started_at=started, live=self._offer.is_live(call.name))))
        known = len(self._changes)
        try:
            if call.name in self._offer.memory:
                await settle(self._call_memory, call)
            else:
                with running_for(self._tool_context):
                    result = await self._offer.run_own(call)
                await settle(self._store_result, call, result)
        finally:
            if call not in self._unanswered:
                self._emit(events.ToolCallFinished(records.finished(call, self._journal.output[-1])))
            for change in self._changes[known:]:
                self._emit(events.MemoryChanged(change))

    def _call_memory(self, call: ToolCall) -> None:
        """One piece of work, so that a stop cannot come between a change and its result."""
        journal = self._journal
        actor = "model" if isinstance(self._prompter, Prompter) else self._at.caller
        at = replace(self._at, actor=actor, sources=journal.stored_ids)
        result = calling.call(at, call.name, call.arguments, journal.turn.channel)
        self._changes += result.changes
        journal.facts.note_changes(result.changes)
        journal.note(changes=tuple(MemoryMark(change.kind, change.fact_id) for change in self._changes))
        self._store_result(call, result)

    def _store_result(self, call: ToolCall, result: ToolResult) -> None:
        try:
            draft = self._result_draft(call, result)
        except LimitExceeded as error:
            draft = self._result_draft(call, ToolResult(error.message, is_error=True))
        self._journal.add([draft])
        self._unanswered.remove(call)
        self._running = None

    def _result_draft(self, call: ToolCall, result: ToolResult) -> Draft:
        notes: dict[str, Any] = {"tool": call.name, "error": result.is_error}
        if self._running and call is self._unanswered[0]:
            notes.update(started_at=self._running[0], duration=round(time.monotonic() - self._running[1], 4))
        if live := self._offer.is_live(call.name) and not result.is_error:
            notes["live"] = True
        message = {"role": "tool", "tool_call_id": call.id, "content": storable(result.content)}
        return read_message(message, "The tool's result", notes=notes, recallable=not (live or result.is_error))

    def _end(self, status: TurnStatus, failure: Exception | None) -> None:
        try:
            marks = {"stopped": {"stopped": True}, "failed": {"broken_off": True}}.get(status, {})
            drafts = [self._result_draft(call, _UNFINISHED) for call in self._unanswered]
            known = isinstance(failure, KeepmindError)
            self._journal.note(
                status=status,
                finished_at=datetime.now(UTC),
                usage=self._prompter.usage,
                notices=tuple(self._emit.notices.values()),
                notice_codes=tuple(self._emit.notices),
                error=failure and (_without_details(str(failure)) if known else type(failure).__name__),
            )
            self._journal.end(drafts + self._reply_draft((), None, **marks))
        finally:
            self._journal.close()


def _without_details(message: str) -> str:
    """A provider's own words may quote the prompt, and a record holds no copies."""
    return message.partition(": ")[0]
