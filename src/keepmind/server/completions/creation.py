"""`POST /chat/completions`: from a request to a turn, and from the turn's events to the answer."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from urllib.parse import quote

from fastapi import Request
from starlette.responses import JSONResponse, Response

from keepmind.agent import Notice, TextDelta, TurnFinished
from keepmind.errors import KeepmindError
from keepmind.jobs.threads import in_thread
from keepmind.messages.content import Json
from keepmind.server.completions import shapes
from keepmind.server.completions.placing import Placement, Placer
from keepmind.server.completions.request import CompletionRequest
from keepmind.server.completions.shapes import ChatCompletion
from keepmind.server.http.errors import as_keepmind_error, error_body
from keepmind.server.http.sse import EventStream
from keepmind.server.services import Services
from keepmind.server.turns import RunningTurn

CONVERSATION_HEADER = "X-Keepmind-Conversation"


async def answer(services: Services, placer: Placer, request: Request, body: CompletionRequest) -> Response:
    """Run the turn. It stops if the client leaves, which is how a chat interface's stop button works."""
    running, placement = await _begin(services, placer, body)
    pieces = _pieces(running, placement)
    if body.stream:
        response: Response = EventStream(_chunks(running, pieces, body), says_done=True)
    else:
        watch = asyncio.create_task(_stop_if_abandoned(request, running))
        try:
            (completion,) = [piece async for piece in pieces if isinstance(piece, ChatCompletion)]
        finally:
            watch.cancel()
        whole = completion.model_dump()
        message = whole["choices"][0]["message"]
        if message["tool_calls"] is None:
            del message["tool_calls"]  # OpenAI leaves it out, and clients test for the key.
        response = JSONResponse(whole)
    if running.turn.conversation_id is not None:
        response.headers[CONVERSATION_HEADER] = quote(running.turn.conversation_id, safe="")
    return response


async def _begin(services: Services, placer: Placer, body: CompletionRequest) -> tuple[RunningTurn, Placement]:
    who = placer.who
    messages = await in_thread(body.split)
    options = await in_thread(body.options, messages.instructions)
    # Placing writes, so what can be refused before it, is.
    if options.instructions:
        who.require_full_access("Giving instructions", "messages")
    await in_thread(services.agent.check_model, options.model)
    await services.runner.admit(who)
    async with services.runner.starts.place_for(who.name):
        placement = await in_thread(placer.stored if body.store else placer.unstored, messages)
    id = placement.chat.id if placement.chat else None
    try:
        return await services.runner.start(who, id, placement.input, body.channel, options), placement
    except KeepmindError:
        if placement.chat and body.store:
            await in_thread(placement.chat.delete if placement.is_unclaimed else placement.chat.delete_if_empty)
        raise


async def _pieces(running: RunningTurn, placement: Placement) -> AsyncGenerator[str | ChatCompletion, None]:
    """The reply's text as it comes, and then the completion. What was said around a server's tool call is joined."""
    said: list[str] = []
    notices: list[Notice] = []
    message_id = None
    try:
        async for event in running.events():
            if isinstance(event, TextDelta):
                said.append(f"\n\n{event.text}" if message_id not in (None, event.message_id) else event.text)
                message_id = event.message_id
                yield said[-1]
            elif isinstance(event, Notice):
                notices.append(event)
            elif isinstance(event, TurnFinished):
                yield shapes.completion_of(event.reply, "".join(said), notices)
    except KeepmindError:
        if placement.chat and placement.is_unclaimed and not said:
            # With no reply to match, the client's next try would begin another and leave this one behind.
            await in_thread(placement.chat.delete)
        raise
    finally:
        running.task.cancel()


async def _chunks(
    running: RunningTurn, pieces: AsyncGenerator[str | ChatCompletion, None], body: CompletionRequest
) -> AsyncIterator[tuple[None, Json]]:
    turn, with_usage = running.turn, bool(body.stream_options.include_usage)
    try:
        async with aclosing(pieces):
            yield None, shapes.chunk(turn, {"role": "assistant", "content": ""})
            async for piece in pieces:
                if isinstance(piece, str):
                    yield None, shapes.chunk(turn, {"content": piece})
                else:
                    for each in shapes.last_chunks(turn, piece, with_usage=with_usage):
                        yield None, each
    except Exception as failure:
        yield None, error_body(as_keepmind_error(failure))


async def _stop_if_abandoned(request: Request, running: RunningTurn) -> None:
    await request.receive()
    running.task.cancel()
