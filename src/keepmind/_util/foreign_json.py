"""Parsing JSON that others wrote, however deeply it is nested.

Python 3.11's parser relies on the recursion limit to stay on the stack. Some libraries raise that limit so far
(eth-account's py_ecc does, on import) that a long run of `[` crashes the process.
"""

import json
import json.scanner
import sys
from collections.abc import Callable
from typing import Any

_SAFE_RECURSION_LIMIT = 5_000
_DEEPEST = 300


class Decoder(json.JSONDecoder):
    """Raises `RecursionError` for nesting that is too deep, whatever the recursion limit is."""

    def raw_decode(self, s: str, idx: int = 0) -> tuple[Any, int]:
        if sys.getrecursionlimit() <= _SAFE_RECURSION_LIMIT:
            return super().raw_decode(s, idx)
        return _counting_decoder(strict=self.strict).raw_decode(s, idx)


def load_json(text: str | bytes | bytearray) -> Any:
    return json.loads(text, cls=Decoder)


def _counting_decoder(*, strict: bool) -> json.JSONDecoder:
    depth = 0

    def counted(parse: Callable[..., Any]) -> Callable[..., Any]:
        def parse_nested(*arguments: Any) -> Any:
            nonlocal depth
            if (depth := depth + 1) > _DEEPEST:
                raise RecursionError("JSON is nested too deeply")
            result = parse(*arguments)
            depth -= 1
            return result

        return parse_nested

    decoder: Any = json.JSONDecoder(strict=strict)
    decoder.parse_array, decoder.parse_object = counted(decoder.parse_array), counted(decoder.parse_object)
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder  # type: ignore[no-any-return]
