"""Conversations, and their archives and summaries. These routes also serve OpenAI's Conversations API."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Request
from pydantic import Field

from keepmind import limits
from keepmind.api.conversation import Conversation as Chat
from keepmind.api.inside import backend_of, runtime_of
from keepmind.api.memory import Memory
from keepmind.conversations import catalog
from keepmind.conversations.catalog import ConversationInfo
from keepmind.conversations.openings import openings_of
from keepmind.errors import InvalidInput
from keepmind.messages.drafts import read_items
from keepmind.server.auth.identity import Identity
from keepmind.server.dependencies import (
    FULL_ACCESS,
    PageSize,
    PathId,
    Shared,
    Target,
    TargetOrEveryone,
    Who,
    api_router,
)
from keepmind.server.http.shapes import Body, Deleted, ListOf, Shape
from keepmind.server.responses import retries
from keepmind.store.steps import NO_CONVERSATION
from keepmind.values import KEEP

router = api_router("conversations")


class ConversationChanges(Body):
    name: str | None = Field(default=None, description="At most 128 characters, and not that of another of yours.")
    memory_enabled: bool | None = None
    model: str | None = Field(default=None, description="A name from `GET /api/models`; null is the default.")
    metadata: dict[str, Any] | None = None
    project: str | None = Field(default=None, description="At most 256 characters; null is general.")
    keep: bool | None = Field(default=None, description="Keep it from retention. This needs full access.")


class NewConversation(ConversationChanges):
    id: str | None = Field(default=None, description="At most 256 characters. One is made up if it is left out.")
    items: list[dict[str, Any]] | None = Field(
        default=None, max_length=limits.REQUEST_MESSAGES, description="Responses items to begin with."
    )


class Conversation(Shape):
    object: Literal["conversation"] = "conversation"
    id: str
    caller: str
    name: str | None
    memory_enabled: bool
    model: str | None
    metadata: dict[str, Any]
    project: str | None
    opening: str | None = Field(description="If it has no name, how it begins. Another's needs `openings`.")
    keep: bool = Field(description="Whether it is kept from retention.")
    message_count: int
    created_at: int = Field(description="Unix seconds.")
    updated_at: int = Field(description="Unix seconds.")


class ConversationState(Conversation):
    running_turn: str | None = Field(description="The id of the turn that is running, on any node.")


class ConversationList(ListOf[Conversation]):
    next_cursor: str | None = Field(description="Pass it as `after`. It holds even if conversations move meanwhile.")


class ProjectList(Shape):
    object: Literal["list"] = "list"
    data: list[str]


class Archive(Shape):
    object: Literal["archive"] = "archive"
    id: str
    conversation_id: str
    created_at: datetime
    message_count: int


class Cleared(Shape):
    object: Literal["conversation.cleared"] = "conversation.cleared"
    archive: Archive | None = Field(description="Null if the conversation was empty.")


class Restored(Shape):
    object: Literal["archive.restored"] = "archive.restored"
    restored: int


class Summary(Shape):
    object: Literal["summary"] = "summary"
    id: str
    text: str
    through: int = Field(description="The position of the last message that it covers.")
    created_at: datetime


@router.get("/conversations")
def list_conversations(
    services: Shared,
    who: Who,
    caller: TargetOrEveryone,
    query: Annotated[str | None, Query(description="Part of a name or an id; 8 characters for a random id.")] = None,
    after: Annotated[str | None, Query(description="A `next_cursor`, or an id.")] = None,
    limit: PageSize = 100,
    project: Annotated[str | None, Query(description="Only this project's.")] = None,
    general: Annotated[bool, Query(description="Only those that are in no project.")] = False,
    openings: Annotated[bool, Query(description="With one `caller`, give the `opening` of theirs too.")] = False,
) -> ConversationList:
    """The most recently active first."""
    if general and project is not None:
        raise InvalidInput("general cannot be joined with project.", param="general")
    projects = (project,) if general or project is not None else None
    page = backend_of(services.memory).conversations.page(
        caller.name if caller else None, after, limit, query, projects
    )
    quoted = caller.name if caller and openings else who.name
    return ConversationList.of(_fields(quoted, services.memory, page), page.has_more, next_cursor=page.cursor)


@router.get("/conversation_projects")
def list_conversation_projects(services: Shared, caller: TargetOrEveryone) -> ProjectList:
    """The projects that have a conversation, in alphabetical order."""
    name = caller.name if caller else None
    with runtime_of(services.memory).db.read(name, within=NO_CONVERSATION) as tx:
        return ProjectList(data=catalog.project_names(tx, name))


@router.post("/conversations", status_code=201)
def create_conversation(
    request: Request, who: Who, caller: Target, body: NewConversation | None = None
) -> ConversationState:
    """409 if the caller has that name or id already."""
    body = body or NewConversation()
    _check_keep(who, body)
    if body.items:
        who.require_full_access("Preloading", "items")
        read_items(body.items, "items")
        may_repeat = retries.may_repeat(request.scope) and not body.id
        if (
            may_repeat
            and (earlier := retries.earlier_conversation(caller, body.items, body.metadata))
            and earlier.seen.project == body.project
        ):
            return _state(who, earlier)
    enabled = body.memory_enabled is not False
    chat = caller.conversations.create(
        body.id,
        body.name,
        messages=body.items or (),
        memory_enabled=enabled,
        model=body.model,
        metadata=body.metadata,
        project=body.project,
        keep=body.keep,
    )
    return ConversationState(**_fields(who.name, chat, [chat.seen])[0], running_turn=None)


@router.get("/conversations/{conversation_id}")
def get_conversation(who: Who, caller: Target, conversation_id: PathId) -> ConversationState:
    return _state(who, caller.conversations.get(conversation_id))


@router.post("/conversations/{conversation_id}")
@router.patch("/conversations/{conversation_id}", name="patch_conversation")
def update_conversation(
    who: Who, caller: Target, conversation_id: PathId, body: ConversationChanges
) -> ConversationState:
    """Change what is given. `metadata` is replaced whole."""
    _check_keep(who, body)
    chat, given = caller.conversations.get(conversation_id), body.model_fields_set
    model = body.model if "model" in given else KEEP
    metadata = (body.metadata or {}) if "metadata" in given else None
    project = body.project if "project" in given else KEEP
    chat.update(
        name=body.name,
        memory_enabled=body.memory_enabled,
        model=model,
        metadata=metadata,
        project=project,
        keep=body.keep,
    )
    return _state(who, chat)


@router.delete("/conversations/{conversation_id}")
def delete_conversation(caller: Target, conversation_id: PathId) -> Deleted:
    """Erase the conversation with its archives and summaries. Facts stay."""
    caller.conversations.get(conversation_id).delete()
    return Deleted(id=conversation_id, object="conversation.deleted")


@router.post("/conversations/{conversation_id}/clear")
def clear_conversation(caller: Target, conversation_id: PathId) -> Cleared:
    """Move the messages to an archive. Facts stay. 409 `busy` during a turn."""
    return Cleared.model_validate({"archive": caller.conversations.get(conversation_id).clear()})


@router.get("/conversations/{conversation_id}/archives")
def list_archives(caller: Target, conversation_id: PathId) -> ListOf[Archive]:
    """Oldest first."""
    return ListOf[Archive].of(caller.conversations.get(conversation_id).archives())


@router.post("/conversations/{conversation_id}/archives/{archive_id}/restore")
def restore_archive(caller: Target, conversation_id: PathId, archive_id: PathId) -> Restored:
    """Put the archive's messages back, ahead of any written since."""
    return Restored(restored=caller.conversations.get(conversation_id).restore(archive_id))


@router.get("/conversations/{conversation_id}/summaries", dependencies=FULL_ACCESS)
def list_summaries(caller: Target, conversation_id: PathId, archive: str | None = None) -> ListOf[Summary]:
    """One for each compaction, oldest first. The last is the one in use."""
    return ListOf[Summary].of(caller.conversations.get(conversation_id).summaries(archive))


def _check_keep(who: Identity, body: ConversationChanges) -> None:
    if body.keep is not None:
        who.require_full_access("Keeping a conversation from retention", "keep")


def _state(who: Identity, chat: Chat) -> ConversationState:
    return ConversationState(**_fields(who.name, chat, [chat.seen])[0], running_turn=chat.running_turn())


def _fields(quoted: str, store: Memory | Chat, infos: Sequence[ConversationInfo]) -> list[dict[str, Any]]:
    # The owner's list is always on the screen, so it quotes one caller alone.
    unnamed = [info.id for info in infos if info.caller == quoted and info.name is None and info.message_count]
    openings = openings_of(runtime_of(store).db, quoted, unnamed)
    return [
        vars(info)
        | {
            "opening": openings.get(info.id) if info.caller == quoted else None,
            "created_at": int(info.created_at.timestamp()),
            "updated_at": int(info.updated_at.timestamp()),
        }
        for info in infos
    ]
