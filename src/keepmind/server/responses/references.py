"""Input items that only point at an item that keepmind has stored. Vercel's `ai` replays earlier replies so."""

from collections.abc import Sequence

from keepmind.agent import Turns
from keepmind.api.caller import Caller
from keepmind.api.inside import runtime_of
from keepmind.errors import InvalidInput
from keepmind.messages import withheld
from keepmind.messages.content import has_type
from keepmind.messages.histories import History
from keepmind.recording import matching
from keepmind.server.responses.items import ids_of, items_of, message_id_in
from keepmind.server.responses.shapes import Json


def is_reference(item: Json) -> bool:
    return isinstance(item.get("id"), str) and (has_type(item, "item_reference") or item.keys() == {"id"})


def continued(turns: Turns, caller: Caller, given: Sequence[Json], items: list[Json]) -> tuple[str | None, list[Json]]:
    """The conversation that the items replay up to its end, and the items that follow; or `None`, and all of them.

    `items` is `given`, resolved. Otherwise each request would store the whole history again, withheld parts and all.
    """
    references = [message_id_in(item["id"]) for item in given if is_reference(item)]
    replies = [
        at for at, item in enumerate(items) if item.get("role") == "assistant" or has_type(item, "function_call")
    ]
    if not (references and replies and (request := items[replies[-1] + 1 :])):
        return None, items
    (last,) = turns.messages(caller, references[-1:])
    chat = caller.conversations.get(last.conversation_id)
    if not any(turn.metadata.get("own_conversation") for turn in turns.list(caller, chat.id, limit=1)):
        return None, items
    earlier = History(items[: replies[-1] + 1]).messages
    match = matching.match(runtime_of(caller), caller.name, chat.id, earlier)
    if match.is_sure and not (match.adds or match.replaces):
        return chat.id, request
    return None, chat.masked(items)


def resolved(turns: Turns, caller: Caller, items: Sequence[Json]) -> list[Json]:
    """The items, with the caller's stored item in place of each reference. What is withheld of it is masked."""
    wanted = [message_id_in(item["id"]) for item in items if is_reference(item) and item["id"].isprintable()]
    stored = items_of(map(withheld.masked, turns.messages(caller, wanted)))
    by_id = {id: item.model_dump(exclude={"id", "status"}) for item in stored for id in ids_of(item)}
    for index, item in enumerate(items):
        if is_reference(item) and item["id"] not in by_id:
            where = f"input[{index}]"
            raise InvalidInput(f"{where} refers to {item['id']!r:.80}, but there is no such item.", param=where)
    return [by_id[item["id"]] if is_reference(item) else item for item in items]
