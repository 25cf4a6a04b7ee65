"""OpenAI's Chat Completions route. The list of models is the Responses API's."""

from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

from fastapi import Header, Request
from starlette.responses import Response

from keepmind._util.checks import check_id
from keepmind.errors import InvalidInput
from keepmind.server.completions.creation import CONVERSATION_HEADER, answer
from keepmind.server.completions.placing import Placer
from keepmind.server.completions.request import CompletionRequest
from keepmind.server.completions.shapes import ChatCompletion
from keepmind.server.dependencies import OwnCaller, Shared, Who, api_router
from keepmind.server.http.errors import error_response

router = api_router("chat completions")

_PROJECT_HEADER = "X-Keepmind-Project"
_Conversation = Annotated[
    str | None, Header(alias=CONVERSATION_HEADER, description="Percent-encoded. Created on first use.")
]
_Project = Annotated[str | None, Header(alias=_PROJECT_HEADER, description="Percent-encoded.")]
_OR_A_STREAM: dict[int | str, dict[str, Any]] = {
    200: {"description": "The completion, or with `stream` its chunks.", "content": {"text/event-stream": {}}}
}


@router.post("/chat/completions", response_model=ChatCompletion, responses=_OR_A_STREAM)
async def create_chat_completion(
    body: CompletionRequest,
    request: Request,
    services: Shared,
    who: Who,
    caller: OwnCaller,
    conversation: _Conversation = None,
    project: _Project = None,
) -> Response:
    """Run a turn in the conversation that the header names, or else the one that the history belongs to."""
    placer = Placer(caller, who, _decoded(conversation, CONVERSATION_HEADER), _decoded(project, _PROJECT_HEADER))
    try:
        return await answer(services, placer, request, body)
    except InvalidInput as error:
        if error.param != "model":
            raise
        return error_response(error, status=404, code="model_not_found")


def _decoded(value: str | None, header: str) -> str | None:
    """A header that a client's template left empty names nothing."""
    try:
        return check_id(unquote_to_bytes(value.encode("latin-1")).decode(), header) if value else None
    except UnicodeError:
        raise InvalidInput(f"{header} must be percent-encoded UTF-8.", param=header) from None
