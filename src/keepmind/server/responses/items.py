"""A transcript as Responses items. One message can be several: its text, and each of its tool calls."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Query

from keepmind._util.checks import check_id
from keepmind.api.conversation import Conversation
from keepmind.errors import NotFound
from keepmind.messages.message import Message
from keepmind.messages.responses import whole_item, write_content
from keepmind.server.auth.concealing import shown_message
from keepmind.server.auth.identity import Identity
from keepmind.server.responses.shapes import (
    CallItem,
    CallOutputItem,
    Item,
    ItemList,
    ItemStatus,
    MessageItem,
    OtherItem,
)

# Clients pass these items on to OpenAI, which refuses a call or a result whose id lacks its prefix.
_CALL_PREFIX = re.compile(r"fc_\d+_|fco_")
_PROVIDERS_ID = re.compile(r"(?!msg_|fco?_)[\w-]{1,256}", re.ASCII)


@dataclass(frozen=True)
class Paging:
    """The query of a list of items."""

    after: Annotated[str | None, Query(description="The id of the item that the page follows.")] = None
    limit: Annotated[int, Query(ge=1, le=100)] = 20
    order: Literal["asc", "desc"] = "desc"

    def read(self, chat: Conversation) -> list[Message]:
        """The message that holds the item `after`, and enough beyond it to fill a page and tell if there is more."""
        start = [] if self.after is None else [message_of(chat, self.after, "after")]
        cursor = start[0] if start else None
        if self.order == "desc":
            return [*chat.messages(before=cursor, limit=self.limit + 1), *start]
        return [*start, *chat.messages(after=cursor, limit=self.limit + 1, from_start=True)]

    def page(self, items: list[Item]) -> ItemList:
        """The page that was asked for, out of items that are oldest first."""
        ordered = items[::-1] if self.order == "desc" else items
        if self.after is not None:
            start = next((at for at, item in enumerate(ordered) if self.after in ids_of(item)), None)
            if start is None:
                raise NotFound(f"There is no item with the id {self.after!r} in this list.", param="after")
            ordered = ordered[start + 1 :]
        page = ItemList.of(ordered[: self.limit], has_more=len(ordered) > self.limit)
        if page.data:
            # Clients page by `last_id`, so it must be unique. A provider's id may have been stored twice.
            page.last_id = ids_of(page.data[-1])[-1]
        return page


def ids_of(item: Item) -> tuple[str, ...]:
    """The ids that name an item. The last is keepmind's own."""
    return (item.id, item._message_id) if isinstance(item, OtherItem) else (item.id,)


def shown_items(who: Identity, messages: Iterable[Message]) -> list[Item]:
    return items_of(shown_message(who, message) for message in messages)


def items_of(messages: Iterable[Message]) -> list[Item]:
    return [item for message in messages for item in _items(message)]


def message_id_in(item_id: str) -> str:
    """The id of the message that an item with one of keepmind's own ids is part of."""
    prefix = _CALL_PREFIX.match(item_id)
    return item_id[prefix.end() if prefix else 0 :] or item_id


def message_of(chat: Conversation, item_id: str, param: str = "item_id") -> Message:
    """The message that an item is part of."""
    candidates: Iterable[Message]
    try:
        candidates = [chat.message(message_id_in(check_id(item_id, param)))]
    except NotFound:
        candidates = filter(whole_item, _newest_first(chat)) if _PROVIDERS_ID.fullmatch(item_id) else ()
    for message in candidates:
        if message.archive_id is None and any(item_id in ids_of(item) for item in _items(message)):
            return message
    raise NotFound(f"This conversation has no item with the id {item_id!r}.", param=param)


def _newest_first(chat: Conversation) -> Iterator[Message]:
    page = chat.messages()
    yield from reversed(page)
    while page.has_more:
        page = chat.messages(before=page.cursor)
        yield from reversed(page)


def _items(message: Message) -> Iterator[Item]:
    """At least one item for every message, which `Paging.read` relies on."""
    content = message.content
    if message.role == "tool":
        output = content if isinstance(content, str) else write_content(message)
        yield CallOutputItem(id=f"fco_{message.id}", call_id=message.tool_call_id or "", output=output)
        return
    if whole := whole_item(message):
        given = whole.get("id")
        usable = isinstance(given, str) and _PROVIDERS_ID.fullmatch(given)
        item = OtherItem.model_validate({**whole, "id": given if usable else message.id})
        item._message_id = message.id
        yield item
    elif content or not message.tool_calls:
        cut = message.notes.get("stopped") or message.notes.get("broken_off")
        status: ItemStatus = "incomplete" if cut else "completed"
        yield MessageItem(id=message.id, role=message.role, status=status, content=write_content(message))
    for number, call in enumerate(message.tool_calls):
        yield CallItem(id=f"fc_{number}_{message.id}", call_id=call.id, name=call.name, arguments=call.arguments)
