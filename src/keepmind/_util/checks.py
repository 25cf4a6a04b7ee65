"""Checks of input, so that both databases accept and refuse the same values.

Each check returns the value to use. It raises `InvalidInput` for a wrong value and `LimitExceeded` for one that is too
large, and the error names the argument `param`.
"""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from keepmind import limits
from keepmind.errors import InvalidInput, LimitExceeded

OWNER = "owner"
EVERYONE = "*"
COMMON_KEY = " common"
"""Stands for the common facts in tables and locks. No caller's name begins with a space."""
ADDRESS = re.compile(r"0x[0-9a-f]{40}", re.IGNORECASE | re.ASCII)

_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def check_text(value: object, param: str, limit: int) -> str:
    """Accept text of up to `limit` characters that is not blank. Return it without its outer white space."""
    if not isinstance(value, str):
        raise InvalidInput(f"{param} must be text, not {type(value).__name__}.", param=param)
    text = value.strip()
    if len(text) > limit:
        raise LimitExceeded(f"{param} has {len(text):,} characters; the limit is {limit:,}.", param=param)
    if not text:
        raise InvalidInput(f"{param} is empty.", param=param)
    if "\0" in text:
        raise InvalidInput(f"{param} holds a NUL character, which cannot be stored.", param=param)
    _refuse_surrogates(text, param)
    return text


def check_line(value: object, param: str, limit: int = limits.NAME_CHARS) -> str:
    """Like `check_text`, for a single line such as a name."""
    text = check_text(value, param, limit)
    if found := _CONTROL.search(text):
        raise InvalidInput(f"{param} holds the control character {found.group()!r}; it must be one line.", param=param)
    return text


def check_id(value: object, param: str = "id", limit: int = limits.ID_CHARS) -> str:
    """Like `check_line`, but refuse outer white space: trimming it would turn two ids into one."""
    text = check_line(value, param, limit)
    if text != value:
        raise InvalidInput(f"{param} begins or ends with white space.", param=param)
    return text


def check_caller(value: object) -> str:
    """Accept a caller's name. A wallet's address is returned in lower case, so that it is always one caller."""
    name = check_id(value, "caller", limits.NAME_CHARS)
    if name == EVERYONE:
        raise InvalidInput(f"The caller name {EVERYONE} is reserved.", param="caller")
    return name.lower() if ADDRESS.fullmatch(name) else name


def check_count(value: object, param: str) -> int:
    """Accept a whole number of 1 or more. A huge one is lowered to fit the databases' integers."""
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise InvalidInput(f"{param} must be a whole number of 1 or more, not {value!r:.40}.", param=param)
    return min(value, 2**31 - 2)


def check_flag(value: object, param: str) -> bool:
    """Accept only `True` and `False`."""
    if not isinstance(value, bool):
        raise InvalidInput(f"{param} must be true or false, not {value!r:.40}.", param=param)
    return value


def check_query(value: object, param: str = "query") -> str:
    """Accept a search query. Characters that cannot be stored are replaced, not refused."""
    if not isinstance(value, str):
        raise InvalidInput(f"{param} must be text, not {type(value).__name__}.", param=param)
    if len(value) > limits.QUERY_CHARS:
        raise LimitExceeded(f"{param} has {len(value):,} characters; the limit is {limits.QUERY_CHARS:,}.", param=param)
    return storable(value).replace("\0", " ")


def storable(text: str) -> str:
    """Replace lone surrogates with U+FFFD, in text that must not be refused, such as a model's reply."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def check_json(value: object, param: str, limit: int) -> str:
    """Accept a JSON value of up to `limit` bytes and `limits.JSON_DEPTH` levels. Return its compact text."""
    text = dump_json(_as_json_value(value, param, limits.JSON_DEPTH))
    _refuse_surrogates(text, param)
    if (size := len(text) if text.isascii() else len(text.encode())) > limit:
        named = f"{limit // 1024**2} MB" if limit >= 1024**2 else f"{limit // 1024} KB"
        raise LimitExceeded(f"{param} has {size:,} bytes; the limit is {named}.", param=param)
    return text


def check_metadata(value: object, param: str = "metadata") -> dict[str, Any]:
    """Accept a JSON object of up to `limits.METADATA_BYTES`. Return a copy."""
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{param} must be an object.", param=param)
    return dict(json.loads(check_json(value, param, limits.METADATA_BYTES)))


dump_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def _as_json_value(value: object, param: str, levels_left: int) -> Any:
    """Copy `value` into dicts and lists, and refuse what JSON cannot carry.

    A Python value has no text for `foreign_json.depths` to measure, and may even contain itself. So the copying
    stops when it has no levels left.
    """
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int | float):
        if not (value.bit_length() < 4000 if isinstance(value, int) else math.isfinite(value)):
            raise InvalidInput(f"{param} holds a number that JSON cannot carry.", param=param)
        return value
    if levels_left == 0:
        raise LimitExceeded(f"{param} is nested deeper than the limit of {limits.JSON_DEPTH} levels.", param=param)
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise InvalidInput(f"{param} has a key that is not text.", param=param)
        return {key: _as_json_value(item, param, levels_left - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json_value(item, param, levels_left - 1) for item in value]
    raise InvalidInput(f"{param} holds a {type(value).__name__}, which is not JSON.", param=param)


def _refuse_surrogates(text: str, param: str) -> None:
    if not text.isascii() and (found := _SURROGATE.search(text)):
        raise InvalidInput(
            f"{param} holds a lone surrogate (U+{ord(found.group()):04X}), which is not valid Unicode.", param=param
        )
