"""pydantic-ai's requests and responses, as objects or as their JSON. A request is one message for each of its parts."""

import base64
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from keepmind._util.checks import dump_json
from keepmind._util.clock import parse_time, to_micros
from keepmind.errors import InvalidInput
from keepmind.messages.content import Json
from keepmind.messages.masks import Mask

# pydantic-ai's own records of its instructions and settings. Nobody said them.
_BOOKKEEPING = {"instruction-delta", "instruction-digest", "instruction-baseline"}
_BOOKKEEPING |= {"tool-availability-delta", "capability-load-delta", "model-settings-delta"}
_TEXT_KEYS = {"text": "content", "speech": "transcript"}
_KEPT_AS_PARTS = ("builtin-tool-call", "builtin-tool-return", "compaction")


def claims(item: object) -> bool:
    return _get(item, "kind") in ("request", "response") and isinstance(_get(item, "parts"), list | tuple)


def read(item: Any, where: str) -> list[Json]:
    """The request or the response as Chat Completions messages."""
    if _get(item, "kind") == "response":
        return [_read_response(item, where)]
    parts = enumerate(_get(item, "parts"))
    return [_read_request_part(part, f"{where}.parts[{at}]") for at, part in parts if not _is_bookkeeping(part)]


def masked(item: Any, masks: Sequence[Mask | None]) -> Any:
    """A masked copy, in the form that it came in. There is a mask, or `None`, for each message that `read` gave."""
    parts = _get(item, "parts")
    if _get(item, "kind") == "response":
        return _with(item, parts=list(_masked_response(parts, masks[0] or Mask())))
    left = iter(masks)
    changed = [part if _is_bookkeeping(part) else _masked_request_part(part, next(left)) for part in parts]
    return _with(item, parts=[part for part in changed if part is not None])


def _read_request_part(part: Any, where: str) -> Json:
    kind, content = _get(part, "part_kind"), _get(part, "content")
    if kind == "system-prompt":
        message = {"role": "system", "content": content}
    elif kind == "user-prompt":
        is_list = isinstance(content, list | tuple)
        parts = (
            [_read_content(each, where) for each in content if _get(each, "kind") != "cache-point"] if is_list else 0
        )
        message = {"role": "user", "content": parts if is_list else content}
    elif kind == "speech":
        message = {"role": "user", "content": _get(part, "transcript") or [{"type": "audio"}]}
    elif kind == "tool-return" or (kind == "retry-prompt" and _get(part, "tool_name")):
        message = {"role": "tool", "tool_call_id": _get(part, "tool_call_id"), "content": _output(part)}
    elif kind in ("retry-prompt", "retry-feedback"):
        message = {"role": "system", "event": True, "content": _output(part)}
    else:
        raise _unreadable(kind, where)
    return {**message, **_time_and_id(part, where)}


def _read_response(item: Any, where: str) -> Json:
    content: list[Json] = []
    calls = []
    for at, part in enumerate(_get(item, "parts")):
        kind = _get(part, "part_kind")
        if kind == "tool-call":
            name, arguments = _get(part, "tool_name"), _get(part, "args")
            calls.append({"id": _get(part, "tool_call_id"), "name": name, "arguments": arguments})
        elif kind in ("text", "speech"):
            content.append({"type": "text", "text": _get(part, _TEXT_KEYS[kind]) or ""})
        elif kind == "thinking":
            # Without its signature, which holds for one provider alone.
            content.append({"type": "thinking", "thinking": _get(part, "content")})
        elif kind == "file":
            content.append(_read_content(_get(part, "content"), where))
        elif kind in _KEPT_AS_PARTS:
            content.append({"type": kind, "name": _get(part, "tool_name"), "content": _output(part)})
        else:
            raise _unreadable(kind, f"{where}.parts[{at}]")
    is_plain = all(part["type"] == "text" for part in content) and len(content) < 2
    shown = "".join(part["text"] for part in content) if is_plain else content
    return {"role": "assistant", "content": shown or (None if calls else ""), "tool_calls": calls} | _time_and_id(
        item, where
    )


def _read_content(given: Any, where: str) -> Json:
    kind = _get(given, "kind")
    if isinstance(given, str) or kind in ("text-content", "structured-content"):
        return {"type": "text", "text": given if isinstance(given, str) else _get(given, "content")}
    if kind == "binary":
        data, media_type = _get(given, "data"), str(_get(given, "media_type"))
        # Its JSON has the data in base64 for URLs.
        text = base64.b64encode(data).decode() if isinstance(data, bytes) else str(data)
        url = f"data:{media_type};base64,{text.replace('-', '+').replace('_', '/')}"
        return _image(url) if media_type.startswith("image/") else {"type": "file", "file": {"file_data": url}}
    if kind == "image-url":
        return _image(_get(given, "url"))
    if kind in ("audio-url", "video-url", "document-url", "uploaded-file"):
        return {"type": kind, "source": _get(given, "url") or _get(given, "file_id")}
    raise _unreadable(kind or type(given).__name__, where)


def _image(url: object) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def _output(part: Any) -> str:
    """A result, or a built-in tool's arguments, as text."""
    if hasattr(part, "model_response_str"):
        return str(part.model_response_str(wrap_if_error=False))
    from pydantic_core import to_jsonable_python

    value = _get(part, "content") if _get(part, "args") is None else _get(part, "args")
    if value is None or isinstance(value, str):
        return value or ""
    return dump_json(to_jsonable_python(value, fallback=str, bytes_mode="base64"))


def _time_and_id(item: Any, where: str) -> Json:
    """These messages have no ids. Each has its time to the microsecond, which tells it from its like as well."""
    if (given := _get(item, "timestamp")) is None:
        return {}
    at = parse_time(given, f"{where}.timestamp")
    return {"timestamp": at.isoformat(), "id": f"pai_{to_micros(at):x}"}


def _masked_request_part(part: Any, mask: Mask | None) -> Any:
    if mask is None:
        return part
    kind, content = _get(part, "part_kind"), _get(part, "content")
    if kind == "speech":
        return _with(part, transcript=_get(part, "transcript") if mask.text is None else mask.text, audio=None)
    if kind == "user-prompt" and not isinstance(content, str):
        said = [each for each in content if isinstance(each, str) or _get(each, "content") is not None]
        rest = [] if mask.bare else [each for each in content if not any(each is text for text in said)]
        return _with(part, content=[*(said if mask.text is None else filter(None, [mask.text])), *rest])
    if mask.text is None:
        return part
    return _with(part, content=mask.text) if mask.text or kind == "tool-return" else None


def _masked_response(parts: Sequence[Any], mask: Mask) -> Iterator[Any]:
    text = mask.text
    for part in parts:
        kind = _get(part, "part_kind")
        if kind == "tool-call":
            changed = _with(part, args=mask.arguments_of(_get(part, "tool_call_id"), _get(part, "args")))
            # A provider takes an item's id only together with the reasoning that led to it.
            yield _with(changed, id=None) if mask.bare else changed
        elif kind in _TEXT_KEYS and (mask.text is None or text):
            said = {_TEXT_KEYS[kind]: text} if text else {}
            yield _with(part, **said, id=None, **({"citations": None} if kind == "text" else {"audio": None}))
            text = None
        elif kind not in _TEXT_KEYS and not mask.bare:
            yield part


def _is_bookkeeping(part: Any) -> bool:
    return str(_get(part, "part_kind")) in _BOOKKEEPING


def _unreadable(kind: object, where: str) -> InvalidInput:
    return InvalidInput(f"{where} is pydantic-ai's {kind!r:.60}, which keepmind cannot read.", param=where)


def _get(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, dict) else getattr(item, name, None)


def _with(item: Any, **changes: Any) -> Any:
    return {**item, **changes} if isinstance(item, Mapping) else dataclasses.replace(item, **changes)
