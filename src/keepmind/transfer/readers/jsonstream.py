"""The entries of a JSON or JSON Lines file, one at a time, in bounded memory.

The standard decoder reads each entry from a sliding window. An event parser would have to hold a string of any
length, and could not go on after a broken line.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from keepmind import limits
from keepmind._util.foreign_json import PARSER_DEPTH, depths, load_json
from keepmind._util.textfile import Truncated
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.transfer.readers.records import Skipped

ENTRY_CHARS = 32 * 1024**2
ENTRY_VALUES = 3_000_000
_CHUNK_CHARS = 1024**2
_WRAPPER_KEYS = frozenset({"conversations", "results", "memories", "entities", "relations", "data"})
# Also skipped: byte-order marks, DOS's end-of-file mark, and the backticks of a Markdown fence.
_SPACE = re.compile(r"[\s\ufeff\x1a`]*")
_DECODER = json.JSONDecoder(strict=False)


class JsonStream:
    """Reads the entries of one file.

    Args:
        read: Returns about that many more characters, and "" at the end.
        name: The file's name, for error messages.
        head: The text that has been read already.
        first_line: The number of the line on which `head` begins.
    """

    def __init__(self, read: Callable[[int], str], name: str, head: str, first_line: int = 1) -> None:
        self._read, self._name = read, name
        self._text, self._at = head, 0
        self._line, self._counted_to = first_line, 0
        self._ended = False
        self.skips_large_lines = False
        """Whether a line of JSON Lines that passes a limit costs only itself."""

    def entries(self) -> Iterator[tuple[int, Any] | Skipped]:
        """Yield each entry with its line number, and a `Skipped` for each broken line of JSON Lines.

        Raises:
            InvalidInput: The file is truncated, or is not valid JSON.
            LimitExceeded: An entry is too large or too deeply nested.
        """
        if _is_json_lines(self._text):
            yield from self._lines()
            return
        while start := self._peek():
            if start == "[":
                yield from self._list(1)
            elif start == "{":
                yield from self._object()
            else:
                raise self._invalid("there is more text after the end of the data", self._at)

    def _lines(self) -> Iterator[tuple[int, Any] | Skipped]:
        while self._peek():
            line = self._line_at(self._at)
            try:
                yield line, self._decode(self._next_line(), 0, 0, whole=True)[0]
            except LimitExceeded:
                if not self.skips_large_lines:
                    raise
                self._drop_rest_of_line()
                yield Skipped(f"{self._name}, line {line}", "It is too large or too deeply nested to be read.")
            except json.JSONDecodeError as error:
                if _ended_early(error) and not self._peek():
                    raise self._truncated() from None
                yield Skipped(f"{self._name}, line {line}", f"It is not valid JSON: {_problem(error)}.")

    def _next_line(self) -> str:
        while (end := self._text.find("\n", self._at)) < 0 and self._read_more():
            pass
        start, self._at = self._at, end if end >= 0 else len(self._text)
        return self._text[start : self._at].rstrip().removesuffix(",")

    def _drop_rest_of_line(self) -> None:
        while (end := self._text.find("\n", self._at)) < 0:
            self._at = len(self._text)
            if not self._read_more():
                return
        self._at = end

    def _list(self, depth: int) -> Iterator[tuple[int, Any]]:
        """The items of a list that is `depth` levels down."""
        self._at += 1
        while self._expect("") != "]":
            yield self._line_at(self._at), self._value(depth)
            self._pass_comma("]")
        self._at += 1

    def _object(self) -> Iterator[tuple[int, Any]]:
        """The items of the lists in a wrapper such as `{"conversations": [...]}`, or else the object itself."""
        line, fields, wrapper, size = self._line_at(self._at), {}, False, 0
        turns = []
        self._at += 1
        while self._expect('"}') != "}":
            key = self._value(1)
            self._expect(":")
            self._at += 1
            if self._expect("") == "[" and key.strip().lower() in _WRAPPER_KEYS:
                wrapper = True
                for item in self._list(2):
                    # In ShareGPT this key holds the messages of one conversation.
                    if key.strip().lower() == "conversations" and isinstance(item[1], dict) and "value" in item[1]:
                        turns.append(item[1])
                        size += len(str(item[1]))
                        if size > ENTRY_CHARS:
                            raise self._too_large()
                    else:
                        yield item
            else:
                fields[key] = self._value(1)
                size += len(key) + len(str(fields[key])) + 100
                if size > ENTRY_CHARS:
                    raise self._too_large()
            self._pass_comma("}")
        self._at += 1
        if turns:
            yield line, fields | {"conversations": turns}
        elif not wrapper or "messages" in fields:
            yield line, fields

    def _value(self, depth: int) -> Any:
        while True:
            try:
                value, end = self._decode(self._text, self._at, depth)
            except json.JSONDecodeError as error:
                if not _ended_early(error):
                    raise self._invalid(_problem(error), error.pos) from None
                if not self._read_more():
                    raise self._truncated() from None
                continue
            # A number at the end of the window may have more digits after it.
            if isinstance(value, int | float) and len(self._text) - end < 3 and self._read_more():
                continue
            self._at = end
            return value

    def _decode(self, text: str, at: int, depth: int, *, whole: bool = False) -> tuple[Any, int]:
        """Return the value at `at`, which lies `depth` levels down in its file, and where it ends."""
        deepest = 0
        for level in depths(text, at) if text.startswith(("[", "{"), at) else ():
            if level > deepest and (deepest := level) > PARSER_DEPTH:
                raise self._too_deep()
        try:
            value, end = (_DECODER.decode(text), len(text)) if whole else _DECODER.raw_decode(text, at)
        except RecursionError:
            raise self._too_deep() from None
        except json.JSONDecodeError:
            raise
        except ValueError:
            raise self._invalid("a number is too long", self._at) from None
        if depth + deepest > limits.JSON_DEPTH + _extra_levels(value):
            raise self._too_deep()
        return value, end

    def _peek(self) -> str:
        """Skip white space, and return the next character, or "" at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _expect(self, allowed: str) -> str:
        found = self._peek()
        if not found:
            raise self._truncated()
        if allowed and found not in allowed:
            raise self._invalid("expected " + " or ".join(allowed), self._at)
        return found

    def _pass_comma(self, closer: str) -> None:
        if self._expect("," + closer) == ",":
            self._at += 1

    def _read_more(self) -> bool:
        """Drop the text that has been used and read more. Return whether there was any.

        An entry is parsed again after each read, so the window doubles to keep the total work linear.
        """
        held = len(self._text) - self._at
        if self._ended:
            return False
        if held >= ENTRY_CHARS:
            raise self._too_large()
        more = self._read(min(max(_CHUNK_CHARS, held), ENTRY_CHARS - held))
        if not more:
            self._ended = True
            return False
        self._line_at(self._at)
        self._text, self._at, self._counted_to = self._text[self._at :] + more, 0, 0
        if len(self._text) > ENTRY_VALUES and sum(map(self._text.count, ",[{")) > ENTRY_VALUES:
            raise self._too_large()
        return True

    def _line_at(self, position: int) -> int:
        self._line += self._text.count("\n", self._counted_to, position)
        self._counted_to = max(position, self._counted_to)
        return self._line

    def _invalid(self, problem: str, position: int) -> InvalidInput:
        return InvalidInput(f"{self._name} is not valid JSON at line {self._line_at(position)}: {problem}.")

    def _truncated(self) -> Truncated:
        return Truncated(
            f"{self._name} is truncated: it ends at line {self._line_at(len(self._text))}, in the middle of its JSON. "
            "Download or copy it again."
        )

    def _too_deep(self) -> LimitExceeded:
        return LimitExceeded(
            f"{self._name}, line {self._line}: JSON nesting is past the limit of {limits.JSON_DEPTH} levels."
        )

    def _too_large(self) -> LimitExceeded:
        return LimitExceeded(
            f"{self._name}, line {self._line}: one entry is past the limit of {ENTRY_CHARS // 1024**2} MB or "
            f"{ENTRY_VALUES:,} values. A longer conversation can be given as JSON Lines, one message a line."
        )


def _extra_levels(entry: Any) -> int:
    """Return the extra levels that an entry may have. keepmind's export wraps values that may be at the limit."""
    return 4 if isinstance(entry, dict) and "record" in entry else 0


def _ended_early(error: json.JSONDecodeError) -> bool:
    """Tell whether the text ended too early, as opposed to being wrong."""
    # If the window ends inside `true` or an escape, the error points at its start, a few characters before the end.
    rest = error.doc[error.pos : error.pos + 13]
    return error.msg.startswith("Unterminated") or (len(rest) < 13 and not any(mark in rest for mark in "]}"))


def _problem(error: json.JSONDecodeError) -> str:
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")


def _is_json_lines(head: str) -> bool:
    """Whether the first line is a whole entry with more below it, or a broken entry above a whole one."""
    lines = [line for line in head.lstrip().split("\n", 20)[:20] if line.strip().strip("`")][:2]
    if len(lines) < 2:
        return False
    unfinished = lines[0].rstrip().endswith(("[", ",", ":"))
    return _is_whole(lines[0]) or (lines[0].startswith('{"') and not unfinished and _is_whole(lines[1]))


def _is_whole(line: str) -> bool:
    try:
        return isinstance(load_json(line.rstrip().removesuffix(","), strict=False), dict | list)
    except (ValueError, RecursionError):
        return False
