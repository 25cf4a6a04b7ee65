"""Running and stopping turns, and their records."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import Field
from starlette.responses import Response

from keepmind.agent import TurnEvent, TurnFinished, TurnOptions, TurnStarted
from keepmind.api.caller import Caller
from keepmind.errors import InvalidInput, KeepmindError
from keepmind.jobs.threads import in_thread
from keepmind.messages.tool_values import ToolCall
from keepmind.server.auth.concealing import shown_error
from keepmind.server.auth.identity import Identity
from keepmind.server.dependencies import OwnCaller, PageSize, PathId, Shared, Target, Who, api_router
from keepmind.server.http.errors import error_body
from keepmind.server.http.shapes import Body, ListOf, Shape
from keepmind.server.http.sse import EventStream
from keepmind.server.routes.facts import Event
from keepmind.server.routes.messages import Message, shaped
from keepmind.server.services import Services
from keepmind.server.turns import RunningTurn
from keepmind.turns import values
from keepmind.values import to_json

router = api_router("turns")

_OR_A_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}
_TurnId = Annotated[str | None, Query(description="A turn's id.")]


class NewTurn(Body):
    input: str
    stream: bool = Field(default=False, description="Answer with server-sent events.")
    channel: str | None = Field(default=None, description="The token's channel wins.")
    model: str | None = None
    instructions: str | None = None


class Usage(Shape):
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    total_tokens: int


class Turn(Shape):
    object: Literal["turn"] = "turn"
    id: str
    conversation_id: str
    status: values.TurnStatus
    model: str
    channel: str | None
    started_at: datetime
    finished_at: datetime | None
    usage: Usage
    input_ids: list[str]
    output_ids: list[str]
    context: values.ContextRecord | None = Field(description="Null for one who may only chat.")
    changes: list[values.MemoryMark]
    notices: list[str]
    notice_codes: list[str] = Field(description="The code of each notice. Older records have none.")
    error: str | None


class Reply(Shape):
    object: Literal["reply"] = "reply"
    text: str
    status: values.TurnStatus
    usage: Usage
    memory_changes: list[Event]
    tool_calls: list[ToolCall]
    turn: Turn
    messages: list[Message] = Field(description="The turn's input and output, as stored, with `html`.")


class Stopped(Shape):
    stopped: bool = Field(description="Whether a turn was running.")


class Compacted(Shape):
    object: Literal["compaction"] = "compaction"
    summary_id: str | None = Field(description="Null when there was nothing to summarise.")
    messages: int
    usage: Usage


@router.post("/conversations/{conversation_id}/turns", response_model=Reply, responses=_OR_A_STREAM)
async def run_turn(
    services: Shared, who: Who, caller: OwnCaller, conversation_id: PathId, body: NewTurn
) -> Reply | Response:
    """Run a turn in the token's own conversation of this id, which is made if need be. It outlives the connection."""
    options = TurnOptions(instructions=body.instructions, model=body.model)
    if not body.input.strip():
        raise InvalidInput("input is empty.", param="input")
    running = await services.runner.start(who, conversation_id, body.input, body.channel, options)
    if body.stream:
        return EventStream(_stream_events(services, who, caller, running))
    return await in_thread(_reply_shape, services, who, caller, await running.reply())


@router.post("/conversations/{conversation_id}/stop")
def stop_turn(caller: Target, conversation_id: PathId) -> Stopped:
    """Ask the running turn to stop, on whichever node it is. What it has said so far is kept."""
    return Stopped(stopped=caller.conversations.get(conversation_id).stop())


@router.post("/conversations/{conversation_id}/compact")
async def compact_conversation(services: Shared, who: Who, caller: Target, conversation_id: PathId) -> Compacted:
    """Summarise all but the latest messages now. The transcript stays whole."""
    if services.settings.context.overflow == "drop":
        who.require_full_access("Having a summary made")
    chat = await in_thread(caller.conversations.get, conversation_id)
    await services.runner.admit(who)
    try:
        return Compacted.model_validate(await services.agent.compact(chat))
    except KeepmindError as error:
        raise shown_error(who, error) from None


@router.get("/conversations/{conversation_id}/turns")
def list_turns(
    services: Shared, who: Who, caller: Target, conversation_id: PathId, before: _TurnId = None, limit: PageSize = 50
) -> ListOf[Turn]:
    """Newest first."""
    page = services.agent.turns.list(caller, caller.conversations.get(conversation_id).id, before=before, limit=limit)
    return ListOf[Turn].of((_turn_shape(who, turn) for turn in page), page.has_more)


@router.get("/turns/{turn_id}")
def get_turn(services: Shared, who: Who, caller: Target, turn_id: PathId) -> Turn:
    return _turn_shape(who, services.agent.turns.get(caller, turn_id))


def _turn_shape(who: Identity, turn: values.Turn) -> Turn:
    return Turn.model_validate(turn if who.full_access else vars(turn) | {"context": None, "changes": []})


def _reply_shape(services: Services, who: Identity, caller: Caller, reply: values.Reply) -> Reply:
    stored = services.agent.turns.messages(caller, reply.turn.input_ids + reply.turn.output_ids)
    more = {"turn": _turn_shape(who, reply.turn), "messages": shaped(who, stored, html=True)}
    return Reply.model_validate(vars(reply) | more)


async def _stream_events(
    services: Services, who: Identity, caller: Caller, running: RunningTurn
) -> AsyncIterator[tuple[str, object]]:
    async def data_of(event: TurnEvent) -> Any:
        if isinstance(event, TurnStarted):
            return {"turn": _turn_shape(who, event.turn).model_dump(mode="json")}
        if isinstance(event, TurnFinished):
            reply = await in_thread(_reply_shape, services, who, caller, event.reply)
            return {"reply": reply.model_dump(mode="json")}
        return to_json(event)

    try:
        async for event in running.events():
            yield event.type, {"type": event.type, **await data_of(event)}
    except KeepmindError as error:
        yield "error", {"type": "error", **error_body(error, for_owner=who.is_owner)}
