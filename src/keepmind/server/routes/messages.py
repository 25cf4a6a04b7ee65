"""Reading and preloading a transcript."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import Field, WithJsonSchema

from keepmind import limits
from keepmind._util.checks import check_id
from keepmind.api.inside import backend_of
from keepmind.errors import InvalidInput
from keepmind.messages import message as stored
from keepmind.server.auth.concealing import shown_message
from keepmind.server.auth.identity import Identity
from keepmind.server.dependencies import FULL_ACCESS, PageSize, PathId, Target, Who, api_router
from keepmind.server.http.shapes import Body, Deleted, ListOf, Shape
from keepmind.server.markdown import to_html, verbatim_html

router = api_router("messages")

# The library checks each message, and names the one at fault.
_NEW_MESSAGE = {
    "type": "object",
    "description": "A Chat Completions message or a Responses item, with its time.",
    "required": ["timestamp"],
    "properties": {
        "role": {"enum": ["user", "assistant", "system", "developer", "tool"]},
        "content": {"type": ["string", "array", "null"]},
        "timestamp": {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "number"}]},
        "name": {"type": ["string", "null"]},
        "metadata": {"type": ["object", "null"]},
    },
}
_Html = Annotated[bool, Query(description="Also render the assistant's Markdown.")]


class NewMessages(Body):
    messages: list[Annotated[dict[str, Any], WithJsonSchema(_NEW_MESSAGE)]] = Field(
        min_length=1, max_length=limits.REQUEST_MESSAGES
    )
    preloaded: bool = Field(default=False, description="They are instructions, which forgetting takes on no guess.")


class History(Body):
    history: list[dict[str, Any]] = Field(
        max_length=limits.HISTORY_MESSAGES,
        description="All of it: Chat Completions, Responses, Anthropic, LangChain or pydantic-ai messages, as JSON.",
    )


class HistoryToRecord(History):
    rewind: bool = Field(default=False, description="If it stops short of the transcript's end, replace the rest now.")
    dry_run: bool = Field(default=False, description="Change nothing.")


class MessageToolCall(Shape):
    id: str
    name: str
    arguments: str


class Message(Shape):
    object: Literal["message"] = "message"
    id: str
    conversation_id: str
    position: int = Field(description="Gives the order.")
    role: stored.Role
    content: str | list[Any] | None
    text: str = Field(description="The content without images and other parts.")
    html: str | None = None
    name: str | None
    timestamp: datetime
    metadata: dict[str, Any]
    tool_calls: list[MessageToolCall]
    tool_call_id: str | None
    turn_id: str | None
    archive_id: str | None
    withheld: bool = Field(description="Some or all of it told of something forgotten, and no model is given that.")
    withheld_parts: dict[str, list[tuple[int, int]]] = Field(
        description="Starts and ends in code points, in `text` or at another path. Empty if all of it is withheld."
    )
    preloaded: bool
    extra: dict[str, Any] = Field(description="Keys of the message that keepmind does not use.")
    notes: dict[str, Any] = Field(description="What keepmind noted, such as a tool's duration.")


class MessageList(ListOf[Message]):
    has_older: bool
    has_newer: bool


class Inserted(Shape):
    inserted: list[Message]


class MaskedHistory(Shape):
    history: list[dict[str, Any]] = Field(description="The history as a model may see it.")


class Recorded(Inserted, MaskedHistory):
    replaced: int = Field(description="How many messages moved to the archive `replaced`.")
    left_out: int = Field(description="How many of the history's messages were erased or cleared, or have no place.")
    first_id: str | None = Field(description="The stored message from which the history runs unbroken to its end.")
    request_id: str | None = Field(description="The history's newest user message.")


def shaped(who: Identity, messages: Iterable[stored.Message], *, html: bool = False) -> list[Message]:
    result = [Message.model_validate(shown_message(who, message)) for message in messages]
    for message in result:
        if html and message.role == "assistant":
            message.html = (verbatim_html if message.notes.get("verbatim") else to_html)(message.text)
    return result


@router.get("/conversations/{conversation_id}/messages")
def list_messages(
    who: Who,
    caller: Target,
    conversation_id: PathId,
    before: str | None = None,
    after: str | None = None,
    around: str | None = None,
    from_start: bool = False,
    archive: str | None = None,
    limit: PageSize = 50,
    html: _Html = False,
) -> MessageList:
    """The newest messages, or those `before`, `after` or `around` one. A page is oldest first."""
    chat = caller.conversations.get(conversation_id)
    if around is not None:
        if before is not None or after is not None or from_start:
            raise InvalidInput("around cannot be joined with before, after or from_start.", param="around")
        found = chat.messages_around(around, limit, max_chars=limits.REQUEST_BYTES)
        older, newer = found.has_older, found.has_newer
        return MessageList.of(shaped(who, found, html=html), older or newer, has_older=older, has_newer=newer)
    forwards = from_start or (after is not None and before is None)
    page = chat.messages(
        before, limit, after=after, from_start=forwards, archive=archive, max_chars=limits.REQUEST_BYTES
    )
    older = after is not None or (page.has_more and not forwards)
    newer = before is not None or (page.has_more and forwards)
    return MessageList.of(shaped(who, page, html=html), page.has_more, has_older=older, has_newer=newer)


@router.get("/conversations/{conversation_id}/archives/{archive_id}")
def read_archive(
    who: Who,
    caller: Target,
    conversation_id: PathId,
    archive_id: PathId,
    before: str | None = None,
    limit: PageSize = 50,
    html: _Html = False,
) -> MessageList:
    """An archive's messages, paged as the conversation's are."""
    return list_messages(who, caller, conversation_id, before, archive=archive_id, limit=limit, html=html)


@router.post("/conversations/{conversation_id}/messages", status_code=201, dependencies=FULL_ACCESS)
def preload_messages(who: Who, caller: Target, conversation_id: PathId, body: NewMessages) -> Inserted:
    """Store messages in timestamp order, ties as given, without running the agent. All are stored, or none."""
    try:
        # Not through a handle, which would cost a read. The write finds out itself whether the conversation exists.
        inserted = backend_of(caller).messages.preload(
            caller.name, check_id(conversation_id), body.messages, body.preloaded
        )
    except InvalidInput:
        caller.conversations.get(conversation_id)  # If it is missing too, say that.
        raise
    return Inserted(inserted=shaped(who, inserted))


@router.post("/conversations/{conversation_id}/record", dependencies=FULL_ACCESS)
def record_history(who: Who, caller: Target, conversation_id: PathId, body: HistoryToRecord) -> Recorded:
    """Store what is new in a client's whole history. Sending it again changes nothing."""
    recorded = caller.conversations.get(conversation_id).record(body.history, rewind=body.rewind, dry_run=body.dry_run)
    return Recorded(inserted=shaped(who, recorded), **vars(recorded))


@router.post("/conversations/{conversation_id}/masked", dependencies=FULL_ACCESS)
def mask_history(caller: Target, conversation_id: PathId, body: History) -> MaskedHistory:
    """A client's history with a marker for what is withheld or erased. Nothing is stored."""
    return MaskedHistory(history=caller.conversations.get(conversation_id).masked(body.history))


@router.get("/conversations/{conversation_id}/messages/{message_id}")
def get_message(who: Who, caller: Target, conversation_id: PathId, message_id: PathId, html: _Html = False) -> Message:
    return shaped(who, [caller.conversations.get(conversation_id).message(message_id)], html=html)[0]


@router.delete("/conversations/{conversation_id}/messages/{message_id}")
def delete_message(who: Who, caller: Target, conversation_id: PathId, message_id: PathId) -> Deleted:
    """Erase one message, and the summaries that covered it."""
    chat = caller.conversations.get(conversation_id)
    if chat.message(message_id).role == "system":
        who.require_full_access("Deleting a system message")
    chat.delete_message(message_id)
    return Deleted(id=message_id, object="message.deleted")
