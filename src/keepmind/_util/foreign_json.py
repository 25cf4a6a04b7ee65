"""Reading JSON that others wrote, however deeply it is nested.

Python 3.11's parser relies on the recursion limit to stay on the stack. Some libraries raise that limit so far
(eth-account's py_ecc does, on import) that a long run of `[` crashes the process. So depth is measured before parsing.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

PARSER_DEPTH = 1_000
"""The parser can safely go this deep: it is Python's default recursion limit."""

# Everything up to the next bracket that is outside a string.
_NEXT_BRACKET = re.compile(r'(?:[^][{}"]++|"(?:[^"\\]++|\\.)*+"?)*+([][{}]|\Z)', re.DOTALL)
_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1, "": 0}


def depths(text: str, start: int = 0) -> Iterator[int]:
    """Yield the depth after each bracket of the first array or object from `start` on. The JSON need not be valid."""
    depth = 0
    for found in _NEXT_BRACKET.finditer(text, start):
        depth += _STEPS[found[1]]
        if depth <= 0:
            return
        yield depth


def load_json(text: str | bytes | bytearray, *, strict: bool = True) -> Any:
    """Parse like `json.loads`, which raises `RecursionError` for deep nesting, whatever the recursion limit is."""
    decoded = text if isinstance(text, str) else text.decode(json.detect_encoding(text), "surrogatepass")
    if len(decoded) > PARSER_DEPTH and PARSER_DEPTH + 1 in depths(decoded):
        raise RecursionError("JSON is nested too deeply")
    return json.loads(decoded, strict=strict)
