"""Items as clients send them."""

from collections.abc import Iterator, Sequence

from keepmind import limits
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.messages.content import is_text_part
from keepmind.messages.drafts import Draft, read_message
from keepmind.server.responses.shapes import Json

_FOR_A_MODEL = (None, "message", "function_call", "function_call_output", "reasoning")


def read_items(items: Sequence[Json], param: str) -> list[Draft]:
    """Check items for storing. An error names the item."""
    if len(items) > limits.REQUEST_MESSAGES:
        raise LimitExceeded(f"{param} has {len(items):,} items; the limit is {limits.REQUEST_MESSAGES:,}.", param=param)
    for index, item in enumerate(items):
        if item.get("type") == "item_reference" or item.keys() <= {"id", "type"}:
            where = f"{param}[{index}]"
            raise InvalidInput(f"{where} is empty or refers to another item. Send the item itself.", param=where)
    return [read_message(item, f"{param}[{index}]") for index, item in enumerate(items)]


def refuse_unreadable(items: Sequence[Json], param: str) -> None:
    """A turn's input must be something that its model will really be shown."""
    for index, item in enumerate(items):
        where = f"{param}[{index}]"
        if item.get("type") not in _FOR_A_MODEL:
            raise InvalidInput(f"{where} has the type {item['type']!r:.60}, which is not supported.", param=where)
        for place, part in _parts(item, where):
            if not (is_text_part(part) or _is_refusal(part) or (item.get("role") == "user" and _is_image(part))):
                raise InvalidInput(f"{place} is not supported. Send text, or a user's image by image_url.", param=place)


def _parts(item: Json, where: str) -> Iterator[tuple[str, object]]:
    key = "output" if item.get("type") == "function_call_output" else "content"
    if item.get("type") != "reasoning" and isinstance(item.get(key), list):
        yield from ((f"{where}.{key}[{index}]", part) for index, part in enumerate(item[key]))


def _is_refusal(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") == "refusal"


def _is_image(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") == "input_image" and isinstance(part.get("image_url"), str)
