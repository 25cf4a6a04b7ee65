"""Printing. Stored text is never read as markup, and cannot send the terminal commands."""

import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING, Any

from keepmind._util.clock import LOCAL, in_zone, parse_time, zone_of
from keepmind._util.foreign_json import load_json
from keepmind.errors import InvalidInput
from keepmind.values import to_json

if TYPE_CHECKING:
    from keepmind.facts.values import Event, FieldChange

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NARROWEST_TEXT = 30
_zone: ContextVar[tzinfo | None] = ContextVar("zone", default=None)


def prepare_streams() -> None:
    """Use UTF-8 wherever a stream is no terminal. On Windows a pipe would get a code page that loses most scripts."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal that cannot show a character must not fail a command whose work is done.
            errors = stream.errors if stream is sys.stdin else "backslashreplace"
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors=errors)


def safe(text: str) -> str:
    """Return the text with its control characters escaped. Line breaks and tabs stay."""
    return _CONTROLS.sub(lambda found: ascii(found.group())[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Like `safe`, with each run of white space turned into one space."""
    return " ".join(safe(text).split())


def use_timezone(name: str) -> None:
    """Print and read times in this zone from now on. Until then they are local."""
    _zone.set(None if name.lower() == LOCAL else zone_of(name))


def when(moment: datetime) -> str:
    """Format a time to the minute, in the command's zone."""
    return f"{in_zone(moment, _zone.get()):%Y-%m-%d %H:%M}"


def changes_of(event: "Event") -> list[str]:
    """Put into words what an event changed besides the text."""

    def shown(value: object) -> str:
        return "none" if value is None else when(value) if isinstance(value, datetime) else str(value)

    def described(change: "FieldChange") -> str:
        if change.name == "pinned":
            return "pinned" if change.after else "unpinned"
        if change.name == "metadata":
            return "new metadata"
        name = "expiry" if change.name == "expires_at" else change.name
        return f"{name}: {shown(change.before)} -> {shown(change.after)}"

    return list(map(described, event.changed))


def without_empty(
    headers: Sequence[str], rows: Sequence[Sequence[str]], *optional: str
) -> tuple[list[str], list[list[str]]]:
    """Return the headers and rows of a table, without those of the optional columns that no row fills."""
    kept = [at for at, header in enumerate(headers) if header not in optional or any(row[at] for row in rows)]
    return [headers[at] for at in kept], [[row[at] for at in kept] for row in rows]


def read_time(text: str | None, option: str, *, end_of_day: bool = False) -> datetime | None:
    """Read the time given to an option. Without a zone it is in the command's, like the times that are printed."""
    zone = _zone.get()
    return None if text is None else parse_time(text, option, end_of_day=end_of_day, local=not zone, zone=zone or UTC)


def read_metadata(given: Iterable[str] | None) -> dict[str, Any]:
    """Read each `--metadata`: `KEY=VALUE`, where a value that is not JSON is text, or else a whole JSON object."""
    metadata: dict[str, Any] = {}
    for text in given or ():
        key, equals, value = text.partition("=")
        values = _json_or_text(text) if text.lstrip().startswith("{") else {key: _json_or_text(value)}
        if not isinstance(values, dict) or (key in values and not (key and equals)):
            raise InvalidInput(f"--metadata takes KEY=VALUE or a JSON object, not {text!r:.60}.", param="metadata")
        if twice := metadata.keys() & values.keys():
            raise InvalidInput(f"--metadata gives the key {min(twice)!r:.60} twice.", param="metadata")
        metadata |= values
    return metadata


def _json_or_text(text: str) -> Any:
    try:
        value = load_json(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    return value


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 fact" or "2,000 facts"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def say(text: str) -> None:
    """Print a result to standard output."""
    print(safe(text))


def note(text: str) -> None:
    """Print a remark to standard error, so that it stays out of a pipe."""
    print(safe(text), file=sys.stderr)


def print_json(value: object) -> None:
    """Print a value as JSON to standard output."""
    print(json.dumps(to_json(value), indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, wrapped: str) -> None:
    """Print a table. In a pipe, no line is wrapped.

    Args:
        headings: The columns' headings.
        rows: The cells of each row.
        wrapped: The heading of the column to wrap on a narrow terminal. On a very narrow one it goes below the others.
    """
    from rich.cells import cell_len
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else 100_000)
    cells, at = [[safe(cell) for cell in row] for row in rows], headings.index(wrapped)
    widths = [max(map(cell_len, column)) for column in zip(headings, *cells, strict=True)]
    room = console.width - sum(width + 2 for index, width in enumerate(widths) if index != at)
    with console.capture() as captured:
        if room >= min(widths[at], _NARROWEST_TEXT):
            columns = (Column(heading, no_wrap=heading != wrapped, overflow="fold") for heading in headings)
            table = Table(*columns, box=None, pad_edge=False, header_style="bold")
            for row in cells:
                table.add_row(*map(Text, row))
            console.print(table)
        else:
            for row in cells:
                console.print(Text("  ".join(filter(None, row[:at] + row[at + 1 :])), "bold"))
                if row[at]:
                    console.print(Padding(Text(row[at]), (0, 0, 0, 2)))
    print("\n".join(line.rstrip() for line in captured.get().rstrip("\n").split("\n")))
