"""OpenAI's Responses API, and its list of models."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request
from starlette.responses import Response

from keepmind.agent import Turn, Turns
from keepmind.api.caller import Caller
from keepmind.errors import Busy, InvalidInput
from keepmind.jobs.threads import in_thread
from keepmind.server.dependencies import PathId, Shared, Target, Who, api_router
from keepmind.server.http.errors import error_response
from keepmind.server.http.shapes import Deleted, ListOf
from keepmind.server.responses.creation import ResponseCreation
from keepmind.server.responses.items import Paging, shown_items
from keepmind.server.responses.request import INCLUDES_NOTHING, ResponseRequest
from keepmind.server.responses.shapes import ItemList, ModelObject, ResponseObject
from keepmind.server.responses.views import find_turn, response_of, stored_output

router = api_router("responses", dependencies=[INCLUDES_NOTHING])

_OR_A_STREAM: dict[int | str, dict[str, Any]] = {
    200: {"description": "The response, or with `stream` its events.", "content": {"text/event-stream": {}}}
}


@router.post("/responses", response_model=ResponseObject, responses=_OR_A_STREAM)
async def create_response(body: ResponseRequest, request: Request, services: Shared, who: Who) -> Response:
    """Run a turn, in a conversation of the token's own caller."""
    try:
        return await ResponseCreation(services, who, request, body).answer()
    except InvalidInput as error:
        if error.param != "model":
            raise
        return _no_such_model(error)


@router.get("/responses/{response_id}")
def get_response(
    response_id: PathId,
    services: Shared,
    caller: Target,
    stream: Annotated[bool, Query(description="A stream cannot be resumed, so `true` is refused.")] = False,
) -> ResponseObject:
    """A turn, as the transcript has it today."""
    if stream:
        raise InvalidInput("Resuming a stream is not supported. Retrieve the response instead.", param="stream")
    return _stored(services.agent.turns, caller, find_turn(services.agent.turns, caller, response_id))


@router.post("/responses/{response_id}/cancel")
async def cancel_response(response_id: PathId, services: Shared, caller: Target) -> ResponseObject:
    """Stop the turn, on whichever node it runs. A response that has ended stays as it is."""
    turns = services.agent.turns
    turn = await services.runner.stop(caller, await in_thread(find_turn, turns, caller, response_id))
    return await in_thread(_stored, turns, caller, turn)


@router.delete("/responses/{response_id}")
def delete_response(response_id: PathId, services: Shared, caller: Target) -> Deleted:
    """Remove the response, and its messages too unless the client named their conversation."""
    turns = services.agent.turns
    turn = find_turn(turns, caller, response_id)
    if turn.status == "running":
        raise Busy("The response is still being written. Cancel it first.")
    turns.delete(caller, turn.id, with_messages=bool(turn.metadata.get("own_conversation")))
    return Deleted(id=turn.id, object="response")


@router.get("/responses/{response_id}/input_items")
def list_input_items(
    response_id: PathId, paging: Annotated[Paging, Depends()], services: Shared, caller: Target, who: Who
) -> ItemList:
    """The turn's own input, without the conversation before it."""
    turns = services.agent.turns
    return paging.page(shown_items(who, turns.messages(caller, find_turn(turns, caller, response_id).input_ids)))


@router.get("/models")
def list_models(services: Shared) -> ListOf[ModelObject]:
    """The names that a request's `model` may have."""
    return ListOf[ModelObject].of(ModelObject(id=name) for name in services.agent.model_names())


@router.get("/models/{model}", response_model=ModelObject)
def get_model(model: PathId, services: Shared) -> ModelObject | Response:
    if model in services.agent.model_names():
        return ModelObject(id=model)
    return _no_such_model(InvalidInput(f"There is no model named {model!r:.80}.", param="model"))


def _stored(turns: Turns, caller: Caller, turn: Turn) -> ResponseObject:
    return response_of(turn, stored_output(turns, caller, turn))


def _no_such_model(error: InvalidInput) -> Response:
    return error_response(error, status=404, code="model_not_found")
