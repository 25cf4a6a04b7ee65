"""Input items that only point at an item that keepmind has stored. Vercel's `ai` replays earlier replies so."""

from collections.abc import Sequence

from keepmind.agent import Turns
from keepmind.api.caller import Caller
from keepmind.errors import InvalidInput
from keepmind.messages import withheld
from keepmind.messages.content import has_type
from keepmind.server.responses.items import ids_of, items_of, message_id_in
from keepmind.server.responses.shapes import Json


def is_reference(item: Json) -> bool:
    return isinstance(item.get("id"), str) and (has_type(item, "item_reference") or item.keys() == {"id"})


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
