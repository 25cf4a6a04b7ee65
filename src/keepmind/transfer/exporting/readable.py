"""An export as Markdown, for people to read."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from keepmind._util.checks import EVERYONE
from keepmind._util.clock import now_micros
from keepmind.facts.items import records_of
from keepmind.memory_md.syntax import Bullet, bullet, escape
from keepmind.messages.content import is_text_part, text_of
from keepmind.transfer.readers.records import READING_COPY
from keepmind.transfer.restoring.schema import item_of
from keepmind.values import to_json

_LEDGER = ("revision", "tombstone", "alias")
Fields = dict[str, Any]


def render(records: Iterable[Fields]) -> Iterator[str]:
    """Yield the Markdown for the records of an export."""
    for (kind, caller), group in groupby(records, _part_of):
        if kind == "export":
            yield f"{READING_COPY}\n\n# Memory, exported {_when(next(group)['exported_at'])}\n"
        elif kind == "caller":
            yield f"\n# Caller: {escape(caller)}\n"
        elif kind == "ledger":
            yield from _facts(list(group), "Shared facts" if caller == EVERYONE else "Facts")
        elif kind == "common":
            yield from _facts(list(group), "Common facts")
        elif kind == "fact":
            yield "\n## Shared facts\n\n"
            yield from (f"{_fact(row)}\n" for row in group)
        elif kind == "suggestion":
            yield "\n## Suggestions\n\n"
            yield from (f"{_fact(row | {'pinned': False})}\n" for row in group)
        elif kind == "conversation":
            yield from _conversations(group)


def _part_of(record: Fields) -> tuple[str, str]:
    kind = "common" if record.get("common") else "ledger" if record["record"] in _LEDGER else record["record"]
    return "conversation" if "conversation_id" in record else kind, record.get("caller", "")


def _when(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def _fact(row: Fields) -> str:
    project, end = row.get("project"), row.get("expires_at")
    labels = ", ".join(filter(None, [row["topic"], project and f"project {project}", end and f"until {_when(end)}"]))
    return bullet(Bullet(f"{row['text']} ({labels})" if labels else row["text"], pinned=row["pinned"]))


def _facts(rows: list[Fields], title: str) -> Iterator[str]:
    yield f"\n## {title}\n\n"
    for record in records_of(map(item_of, rows)):
        if not record.has_expired(now_micros()):
            yield f"{_fact(to_json(record.fact))}\n"
    yield "\n### History\n\n"
    for row in (row for row in rows if row["record"] != "alias"):
        removed = "erased" if row.get("expired") else "forgot"
        verb = removed if row["record"] == "tombstone" else "changed" if row["parents"] else "saved"
        text = f": {row['text']}" if "text" in row else ""
        text += f" [project {row['project']}]" if "project" in row else ""
        reason = f" ({row['reason']})" if row["reason"] else ""
        yield "- " + escape(f"{_when(row['at'])}, {row['actor']} {verb} {row['fact_id']}{text}{reason}") + "\n"


def _conversations(rows: Iterable[Fields]) -> Iterator[str]:
    archives: dict[str, str] = {}
    archive_id = None
    for row in rows:
        if row["record"] == "conversation":
            archives, archive_id = row["archives"], None
            project = f" in the project {escape(row['project'])}" if "project" in row else ""
            yield f"\n## {escape(row['name'] or row['id'])}\n\nStarted {_when(row['created_at'])}{project}.\n"
        elif row["record"] == "summary":
            yield f"\n**Summary**, {_when(row['created_at'])}\n\n{_quoted(row['text'])}"
        elif row["record"] == "message":
            if row["archive_id"] != archive_id:
                archive_id = row["archive_id"]
                yield f"\n### Archived {_when(archives[archive_id])}\n" if archive_id else "\n### Current\n"
            yield _message(row["message"], withheld=row["withheld"], partly="withheld_parts" in row)


def _message(message: Fields, *, withheld: bool, partly: bool) -> str:
    content = message["content"]
    parts = [text_of(content)]
    if isinstance(content, list):
        others = (part for part in content if isinstance(part, dict) and not is_text_part(part))
        parts += [f"[{part.get('type', 'part')}]" for part in others]
    parts += ["[calls {name} with {arguments}]".format(**call["function"]) for call in message.get("tool_calls", ())]
    speaker = escape(message.get("name") or message["role"].capitalize())
    note = f", {'partly ' if partly else ''}withheld from models" if withheld else ""
    return f"\n**{speaker}**, {_when(message['timestamp'])}{note}\n\n" + _quoted("\n".join(filter(None, parts)))


def _quoted(text: str) -> str:
    """Quote the text, so that its headings and unclosed code blocks cannot affect what follows."""
    return "".join(f"> {escape(line)}\n" if line else ">\n" for line in text.splitlines())
