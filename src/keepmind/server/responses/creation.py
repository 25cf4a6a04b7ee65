"""`POST /responses`: from a request to a turn, and from the turn's events to the response's."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial

from fastapi import Request
from starlette.responses import JSONResponse, Response

from keepmind._util.checks import check_id
from keepmind.agent import Reply, TextDelta, ToolCallStarted, Turn, TurnFinished
from keepmind.errors import InvalidInput, KeepmindError
from keepmind.jobs.threads import in_thread
from keepmind.server.auth.identity import Identity
from keepmind.server.http.errors import as_keepmind_error, error_body
from keepmind.server.http.sse import EventStream
from keepmind.server.responses import references, retries
from keepmind.server.responses.events import ResponseEvents
from keepmind.server.responses.request import ResponseRequest
from keepmind.server.responses.shapes import CallItem, Json, OutputItem
from keepmind.server.responses.views import find_turn, response_of, stored_output
from keepmind.server.services import Services
from keepmind.server.turns import RunningTurn


class ResponseCreation:
    """Serves one `POST /responses`."""

    def __init__(self, services: Services, who: Identity, request: Request, body: ResponseRequest) -> None:
        self._services, self._who, self._request, self._body = services, who, request, body
        self._caller = services.memory.caller(who.name)
        self._turns = services.agent.turns
        self._events = ResponseEvents()

    async def answer(self) -> Response:
        """Start the turn. Answer with a stream, at once for a background response, or else when the turn ends."""
        begun = await self._begin()
        turn = begun.turn if isinstance(begun, RunningTurn) else begun
        events = self._live_events(begun) if isinstance(begun, RunningTurn) else self._stored_events(turn)
        if self._body.stream:
            return EventStream(self._streamed(turn, events), says_done=True)
        if self._body.background and turn.status == "running":
            return JSONResponse(response_of(turn, [], self._body.unstored()).model_dump())
        watch = asyncio.create_task(self._stop_if_abandoned(begun))
        try:
            (response,) = [event["response"] async for event in events if "response" in event]
        finally:
            watch.cancel()
        return JSONResponse(response)

    async def _begin(self) -> RunningTurn | Turn:
        """Start a turn. For a client's retry, return the turn that its earlier attempt started."""
        body, sent = self._body, await self._request.body()
        items = await in_thread(body.checked_input, partial(references.resolved, self._turns, self._caller))
        conversation_id, named = await self._conversation()
        if conversation_id is None and isinstance(body.input, list) and any(map(references.is_reference, body.input)):
            conversation_id, items = await in_thread(references.continued, self._turns, self._caller, body.input, items)
        options = await in_thread(body.options, own_conversation=not named, request_bytes=len(sent))

        async def start(conversation_id: str | None) -> RunningTurn:
            return await self._services.runner.start(self._who, conversation_id, items, body.channel, options)

        async with retries.one_at_a_time(self._who.name, sent):
            earlier = None
            if body.store and retries.may_repeat(self._request.scope):
                earlier = await in_thread(
                    retries.earlier_turn, self._turns, self._caller, conversation_id, items, options.metadata
                )
            if earlier is None:
                return await start(conversation_id)
        if body.stream or not body.background:
            earlier = await self._services.runner.wait_for_end(self._caller, earlier)
        # A new turn takes over the stored input of one that failed.
        return await start(earlier.conversation_id) if earlier.status == "failed" else earlier

    async def _conversation(self) -> tuple[str | None, bool]:
        """The conversation's id, and whether the client named it, in this request or earlier in the chain."""
        named = None if self._body.conversation_id is None else check_id(self._body.conversation_id, "conversation")
        if (previous_id := self._body.previous_response_id) is None:
            return named, named is not None
        previous = await in_thread(find_turn, self._turns, self._caller, previous_id, "previous_response_id")
        if named not in (None, previous.conversation_id):
            raise InvalidInput("previous_response_id is in another conversation.", param="previous_response_id")
        return previous.conversation_id, named is not None or not previous.metadata.get("own_conversation")

    async def _live_events(self, running: RunningTurn) -> AsyncIterator[Json]:
        out = self._events
        try:
            async for event in running.events():
                if isinstance(event, TextDelta):
                    to_send = list(out.text(event.message_id, event.text))
                elif isinstance(event, ToolCallStarted):
                    to_send = list(out.end_text())
                elif isinstance(event, TurnFinished):
                    to_send = list(out.end_text("incomplete" if event.reply.status == "stopped" else "completed"))
                    to_send += self._last_events(event.reply.turn, await self._pending_calls(event.reply))
                else:
                    continue
                for each in to_send:
                    yield each
        finally:
            if not self._body.store:
                running.task.cancel()

    async def _stored_events(self, turn: Turn) -> AsyncIterator[Json]:
        for event in self._last_events(turn, await in_thread(stored_output, self._turns, self._caller, turn)):
            yield event

    def _last_events(self, turn: Turn, last_items: list[OutputItem]) -> list[Json]:
        to_send = [event for item in last_items for event in self._events.whole(item)]
        return [*to_send, self._events.end(response_of(turn, self._events.output, self._body.unstored()))]

    async def _pending_calls(self, reply: Reply) -> list[OutputItem]:
        if reply.pending_calls and self._body.store:
            output = await in_thread(stored_output, self._turns, self._caller, reply.turn)
            return [item for item in output if isinstance(item, CallItem)]
        return [
            CallItem(id=f"fc_{number}_{reply.turn.id}", call_id=call.id, name=call.name, arguments=call.arguments)
            for number, call in enumerate(reply.pending_calls)
        ]

    async def _streamed(self, turn: Turn, events: AsyncIterator[Json]) -> AsyncIterator[tuple[str, Json]]:
        for event in self._events.begin(response_of(replace(turn, status="running"), [], self._body.unstored())):
            yield event["type"], event
        try:
            async for event in events:
                yield event["type"], event
        except Exception as failure:
            for event in self._failure_events(turn, as_keepmind_error(failure)):
                yield event["type"], event

    def _failure_events(self, turn: Turn, error: KeepmindError) -> list[Json]:
        detail = error_body(error)["error"]
        to_send = [*self._events.end_text("incomplete"), self._events.error(detail)]
        return to_send + self._last_events(replace(turn, status="failed", error=detail["message"]), [])

    async def _stop_if_abandoned(self, begun: RunningTurn | Turn) -> None:
        """Stop a response that is not stored when its client leaves, because nobody could read the rest."""
        if isinstance(begun, RunningTurn) and not self._body.store:
            await self._request.receive()
            begun.task.cancel()
