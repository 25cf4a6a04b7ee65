"""The items of OpenAI's Conversations API: a second view of a conversation's messages."""

from typing import Annotated

from fastapi import Depends, Request
from pydantic import Field

from keepmind.jobs.threads import in_thread
from keepmind.messages.drafts import read_items
from keepmind.server.dependencies import FULL_ACCESS, PathId, Target, Who, api_router
from keepmind.server.http.shapes import Body
from keepmind.server.responses import retries
from keepmind.server.responses.items import Paging, ids_of, items_of, message_of, shown_items
from keepmind.server.responses.request import INCLUDES_NOTHING
from keepmind.server.responses.shapes import Item, ItemList, Json
from keepmind.server.routes.conversations import ConversationState, get_conversation

router = api_router("items", dependencies=[INCLUDES_NOTHING])


class NewItems(Body):
    items: list[Json] = Field(min_length=1)


@router.get("/conversations/{conversation_id}/items")
def list_items(conversation_id: PathId, paging: Annotated[Paging, Depends()], caller: Target, who: Who) -> ItemList:
    return paging.page(shown_items(who, paging.read(caller.conversations.get(conversation_id))))


@router.post("/conversations/{conversation_id}/items", dependencies=FULL_ACCESS)
async def create_items(conversation_id: PathId, body: NewItems, request: Request, caller: Target) -> ItemList:
    """Store items at the conversation's end, in order, all or none. No model is called."""

    def store() -> ItemList:
        read_items(body.items, "items")
        chat = caller.conversations.get(conversation_id)
        earlier = retries.earlier_items(chat, body.items) if retries.may_repeat(request.scope) else None
        return ItemList.of(items_of(earlier or chat.append(body.items)))

    async with retries.one_at_a_time(caller.name, conversation_id, await request.body()):
        return await in_thread(store)


@router.get("/conversations/{conversation_id}/items/{item_id}")
def get_item(conversation_id: PathId, item_id: PathId, caller: Target, who: Who) -> Item:
    message = message_of(caller.conversations.get(conversation_id), item_id)
    return next(item for item in shown_items(who, [message]) if item_id in ids_of(item))


@router.delete("/conversations/{conversation_id}/items/{item_id}")
def delete_item(conversation_id: PathId, item_id: PathId, caller: Target, who: Who) -> ConversationState:
    """Erase the item's message, with any other items that are part of it."""
    chat = caller.conversations.get(conversation_id)
    message = message_of(chat, item_id)
    if message.role == "system":
        who.require_full_access("Deleting a system message")
    chat.delete_message(message.id)
    return get_conversation(who, caller, conversation_id)
