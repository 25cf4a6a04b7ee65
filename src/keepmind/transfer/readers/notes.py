"""Markdown and plain text memory files."""

from collections.abc import Iterator

from keepmind import limits
from keepmind.memory_md.syntax import parse
from keepmind.transfer.readers.fields import storable_json
from keepmind.transfer.readers.records import ReadFact, Record, Skipped


def read(text: str, name: str, format: str = "markdown") -> Iterator[Record]:
    """Yield the facts in `text`, and a `Skipped` for each title and empty heading."""
    document = parse(storable_json(text))
    for title in document.titles:
        yield Skipped(f"{name}, line {title.line}", "It was taken for a title. Make it a bullet if it is a fact.")
    for heading in document.empty_headings:
        reason = "It is a heading with nothing under it. Make it a bullet if it is a fact."
        yield Skipped(f"{name}, line {heading.line}", reason)
    for entry in document.entries:
        where = f"{name}, line {entry.line}"
        for piece in _pieces(entry.text):
            yield ReadFact(
                format, where, piece, topic=entry.topic, pinned=entry.pinned, marker=entry.marker, project=entry.project
            )


def _pieces(text: str) -> Iterator[str]:
    """Split text that is too long for one fact between sentences. An overlong sentence stays whole."""
    start = 0
    while len(text) - start > limits.FACT_CHARS:
        end = max(text.rfind(stop, start, start + limits.FACT_CHARS) for stop in (". ", "! ", "? ", "。", "\n"))
        if end <= start:
            break
        yield text[start : end + 1].strip()
        start = end + 1
    yield text[start:].strip()
