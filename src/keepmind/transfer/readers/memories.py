"""Facts kept by other memory systems: mem0 and the MCP reference memory server."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.fields import first_of, id_of, items_of, label_of, storable_json
from keepmind.transfer.readers.records import BrokenEntry, ReadFact, Record, Skipped


def read_mem0(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the fact in one of mem0's memories."""
    if not isinstance(entry["memory"], str):
        raise BrokenEntry("its memory is not text")
    text, id = storable_json(entry["memory"]).strip(), id_of(entry, "id")
    categories = entry.get("categories")
    topic = label_of(categories[0]) if isinstance(categories, list) and categories else None
    at = dates.read(first_of(entry, "created_at", "updated_at"), where)
    end = dates.read(entry.get("expiration_date"), where)
    if end and end.year < 9999 and not re.search(r":|\d{9}", str(entry["expiration_date"])):
        # A date without a time is the last day on which it holds.
        end += timedelta(days=1)
    user = label_of(entry.get("user_id"))
    yield ReadFact("mem0", where, text, id=id, topic=topic, created_at=at, user=user, expires_at=end)


def read_entity(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield a fact for each observation of an MCP entity, or for its type if it has none."""
    name = label_of(entry.get("name"))
    if name is None:
        raise BrokenEntry("the entity has no name")
    observations = items_of(entry.get("observations"), "its observations")
    for number, observation in enumerate(observations, 1):
        if isinstance(observation, str) and observation.strip():
            yield ReadFact("mcp", where, f"{name}: {storable_json(observation).strip()}", topic=name)
        else:
            yield Skipped(f"{where}, observation {number}", "It holds no text.")
    if not observations:
        kind = label_of(entry.get("entitytype"))
        yield ReadFact("mcp", where, f"{name}: {kind}", topic=name) if kind else Skipped(where, "It says nothing.")


def read_relation(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield an MCP relation as a fact."""
    source, relation, target = (label_of(entry.get(key)) for key in ("from", "relationtype", "to"))
    if not (source and relation and target):
        raise BrokenEntry("a relation needs from, to and relationType")
    yield _sentence("mcp", where, source, relation, target)


def read_mem0_relation(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield a relation of mem0's graph as a fact."""
    source, relation = label_of(entry["source"]), label_of(entry["relationship"])
    if not (source and relation and (target := label_of(first_of(entry, "target", "destination")))):
        raise BrokenEntry("a relation needs source, relationship and target")
    yield _sentence("mem0", where, source, relation, target)


def _sentence(format: str, where: str, source: str, relation: str, target: str) -> ReadFact:
    return ReadFact(format, where, f"{source} {relation.replace('_', ' ')} {target}", topic=source)
