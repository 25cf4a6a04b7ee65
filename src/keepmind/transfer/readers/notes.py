"""Markdown and plain text memory files."""

import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from keepmind import limits
from keepmind.memory_md.syntax import MAX_LINES, Bullet, Document, parse
from keepmind.transfer.readers.fields import storable_json
from keepmind.transfer.readers.note_shapes import one_rule, plain_labels, split_front_matter, take_reasons, unfence
from keepmind.transfer.readers.records import ReadFact, Record, Skipped

_LINK_TO_NOTE = re.compile(r"\**\[[^]]*\]\((?!\w+://)[^)]*\.md\)|[*`]*[a-z\d]+_[\w-]+\.md[*`]*(?::| [-–—]) ")
_ONLY_A_LABEL = re.compile(r"[^\n:：]{1,80}[:：][*_]{0,3}")
_STATED = re.compile(r"(?:\A|(?<=: ))\[stated\]\s*", re.IGNORECASE)


def read(text: str, name: str, format: str = "markdown", version: str | None = None) -> Iterator[Record]:
    """Yield the facts in `text`, and a `Skipped` for each title, empty heading and line of an index.

    `version` tells this state of this file from all others, without its text. With it, each fact has an id.
    """
    stem = version and hashlib.sha256(version.encode(errors="replace")).hexdigest()[:24]
    document, topic = _document(storable_json(text))
    for title in document.titles:
        yield Skipped(f"{name}, line {title.line}", "It was taken for a title. Make it a bullet if it is a fact.")
    empty = "It is a heading with nothing under it. Make it a bullet if it is a fact."
    for heading in document.empty_headings:
        yield Skipped(f"{name}, line {heading.line}", empty)
    links = 0
    above_json = {one.line for one, below in pairwise(document.entries) if below.text.startswith("{")}
    for entry in document.entries:
        where = f"{name}, line {entry.line}"
        if not entry.marker and name.lower().endswith("memory.md") and _LINK_TO_NOTE.match(entry.text):
            links += 1
        elif not entry.marker and entry.line not in above_json and _ONLY_A_LABEL.fullmatch(entry.text):
            yield Skipped(where, "It is a label with nothing under it. Leave out the colon if it is a fact.")
        else:
            fact = ReadFact(format, where, "", None, entry.topic or topic, entry.pinned, marker=entry.marker)
            for number, piece in enumerate(_pieces(entry.text if entry.marker else _STATED.sub("", entry.text))):
                yield replace(fact, text=piece, project=entry.project, id=stem and f"{stem} {entry.line} {number}")
    if links:
        yield Skipped(
            name, f"Its links to notes ({links:,}) are an index. The notes are read when you import the folder."
        )


def _document(text: str) -> tuple[Document, str | None]:
    """Return what the file says, and the topic that its front matter gives."""
    if text.count("\n") > MAX_LINES or "<!-- keepmind:" in text:
        return parse(text), None
    fields, lines = split_front_matter(text)
    unfence(lines)
    description = fields.get("description", "")
    topic = fields.get("name") if description else None
    if fields and (rule := one_rule(lines, description)):
        line = next(number for number, each in enumerate(lines, 1) if each.strip())
        return Document((Bullet(rule, line=line),), None, (), ()), topic
    reasons = take_reasons(lines)
    first = min(reasons, default=0)
    if description and not any(map(str.strip, lines[: first - 1] if first else lines)):
        lines[0] = f"- {description}"
    plain_labels(lines)
    document = parse("\n".join(lines))
    return (_with_reasons(document, reasons) if reasons else document), topic


def _with_reasons(document: Document, reasons: dict[int, str]) -> Document:
    """Join each reason to the rule above it, which may be written as a heading."""
    above = {each.line: each for each in (*document.titles, *document.empty_headings, *document.entries)}
    entries, starts = {each.line: each for each in document.entries}, sorted(above)
    for line, reason in reasons.items():
        if at := bisect_left(starts, line):
            rule = entries.get(starts[at - 1]) or above[starts[at - 1]]
            entries[rule.line] = replace(rule, text=f"{rule.text}\n{reason}")
        else:
            entries[line] = Bullet(reason, line=line)
    titles, empty = (
        tuple(each for each in found if each.line not in entries)
        for found in (document.titles, document.empty_headings)
    )
    return Document(tuple(entries[line] for line in sorted(entries)), document.base, titles, empty)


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
