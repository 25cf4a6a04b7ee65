"""Writing the protocol's values as JSON.

What JSON has stays as it is. Anything else is an object `{"$": TAG, "v": VALUE}`, in which the tag of a record or an
enum is its class's name. `decoding.py` reads them back.
"""

import base64
import dataclasses
import enum
import json
import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any

from keepmind import limits
from keepmind.backend.remote.operations import ARGUMENT_CLASSES, RESULT_CLASSES, values_of
from keepmind.errors import LimitExceeded
from keepmind.messages.prompt import ReplayedMessage

TAG, VALUE = "$", "v"
FOREIGN = "foreign"
"""The tag of an argument that cannot travel. Its description does, so the backend can refuse it in its own words."""

_MOST_BITS = 4000
_DESCRIBED_CHARS = 80


def encode_argument(value: object, param: str) -> Any:
    return _encode(_materialised(value), ARGUMENT_CLASSES, param, limits.JSON_DEPTH)


def encode_result(value: object) -> Any:
    return _encode(value, RESULT_CLASSES, "The result", 2 * limits.JSON_DEPTH)


def to_bytes(encoded: Any) -> bytes:
    """A lone surrogate becomes a JSON escape, so the other end gets it, and decides what to do with it."""
    return json.dumps(encoded, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _encode(value: Any, classes: Mapping[str, type], param: str, levels_left: int) -> Any:
    def inner(each: object, param: str = param) -> Any:
        return _encode(each, classes, param, levels_left - 1)

    kind = type(value)
    is_ours = classes.get(kind.__name__) is kind
    if is_ours and isinstance(value, enum.Enum):
        return _tagged(kind.__name__, value.name)
    if value is None or isinstance(value, str | float) or (isinstance(value, int) and value.bit_length() < _MOST_BITS):
        return value
    if levels_left < 0:
        raise LimitExceeded(f"{param} is nested deeper than the limit of {limits.JSON_DEPTH} levels.", param=param)
    if is_ours:
        return _tagged(kind.__name__, {name: inner(_materialised(each), name) for name, each in _given_fields(value)})
    if isinstance(value, Mapping):
        if TAG in value or not all(isinstance(key, str) for key in value):
            encoded = _tagged("pairs", [[inner(key), inner(each)] for key, each in value.items()])
        else:
            encoded = {key: inner(each) for key, each in value.items()}
        return _tagged("replayed", encoded) if isinstance(value, ReplayedMessage) else encoded
    if isinstance(value, list):
        return [inner(each) for each in value]
    for collection in (tuple, set, frozenset):
        if isinstance(value, collection):
            return _tagged(collection.__name__, [inner(each) for each in value])
    if isinstance(value, date):
        return _tagged("datetime" if isinstance(value, datetime) else "date", value.isoformat())
    if isinstance(value, bytes):
        return _tagged("bytes", base64.b64encode(value).decode())
    if classes is RESULT_CLASSES:
        raise TypeError(f"A result holds a {kind.__name__}, which the protocol's annotations do not name.")
    return _tagged(FOREIGN, [kind.__name__, "…" if isinstance(value, int) else repr(value)[:_DESCRIBED_CHARS]])


def _tagged(tag: str, value: Any) -> dict[str, Any]:
    return {TAG: tag, VALUE: value}


def _given_fields(record: Any) -> Iterable[tuple[str, Any]]:
    """Fields at their defaults stay behind, so that one which the other end does not know yet is no obstacle."""
    defaults = {each.name: each.default for each in dataclasses.fields(record)} if not isinstance(record, tuple) else {}
    values = values_of(record).items()
    return ((name, value) for name, value in values if value is not defaults.get(name, dataclasses.MISSING))


def _materialised(value: object) -> object:
    """An argument or a field may be a path, a generator or a view. Inside JSON values these stay foreign."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    is_plain = isinstance(value, str | bytes | Mapping | list | tuple | set | frozenset)
    return list(value) if isinstance(value, Iterable) and not (is_plain or dataclasses.is_dataclass(value)) else value
