"""Items as JSON, and the checks on those that come from another store or from a file."""

import dataclasses
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from keepmind import limits
from keepmind._util.checks import check_flag, check_line, check_metadata, check_text
from keepmind._util.clock import to_micros
from keepmind._util.projects import check_project
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.facts.items import OPTIONAL_FIELDS, Alias, Item, Revision, Tombstone

_KINDS: dict[str, type[Item]] = {"revision": Revision, "tombstone": Tombstone, "alias": Alias}
_OPTIONAL = {*OPTIONAL_FIELDS, "expired"}
_MOST_PARENTS = 10_000
# A day inside the calendar, so that every time zone can show them.
_TIMES = range(to_micros(datetime(1, 1, 2, tzinfo=UTC)), to_micros(datetime(9999, 12, 30, tzinfo=UTC)))
_ID_TAIL = re.compile("[0-9A-Za-z]{1,64}")


def item_to_json(item: Item) -> dict[str, Any]:
    """Optional fields that are not set are left out, so a plain item reads as it does in the first version of sync."""
    unset = {name for name in _OPTIONAL if (value := getattr(item, name, None)) is False or value in (None, {})}
    return {"kind": type(item).__name__.lower(), **{key: each for key, each in vars(item).items() if key not in unset}}


def item_from_json(value: object, where: str = "item") -> Item:
    kind = _KINDS.get(str(value.get("kind"))) if isinstance(value, dict) else None
    if kind is None or not isinstance(value, dict):
        raise InvalidInput(f"{where} must be an object whose kind is revision, tombstone or alias.", param=where)
    names = kind.__dataclass_fields__.keys() - (_OPTIONAL - value.keys())
    if odd := names ^ (value.keys() - {"kind"}):
        problem = "lacks the field" if min(odd) in names else "has the unknown field"
        raise InvalidInput(f"{where} {problem} {min(odd)!r:.40}.", param=where)
    return check_item(kind(**{name: value[name] for name in names}), where)


def check_item(item: Item, where: str = "item") -> Item:
    """The item as it is stored. No message quotes a value, which may be the text of a fact."""
    fields: dict[str, Any] = {
        name: _CHECKS[name](value, f"{where}.{name}") for name, value in vars(item).items() if name != "id"
    }
    if isinstance(item, Revision):
        _revision_id(item.id, f"{where}.id")
    elif isinstance(item, Alias) and item.id != f"{item.revision_id}+{item.other_revision_id}":
        raise InvalidInput(f"{where}.id must be the two revisions' ids, joined by +.", param=f"{where}.id")
    return dataclasses.replace(item, **fields)


def _id_with(prefix: str) -> Callable[[object, str], str]:
    """The prefix keeps a revision's text apart from the messages and summaries in the same table."""

    def check(value: object, param: str) -> str:
        if not (isinstance(value, str) and value.startswith(prefix) and _ID_TAIL.fullmatch(value, len(prefix))):
            raise InvalidInput(f"{param} must be {prefix} and up to 64 letters or digits.", param=param)
        return value

    return check


_fact_id, _revision_id = _id_with("fact_"), _id_with("rev_")


def _parents(value: object, param: str) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        raise InvalidInput(f"{param} must be a list of revision ids.", param=param)
    if len(value) > _MOST_PARENTS:
        raise LimitExceeded(f"{param} has {len(value):,} ids; the limit is {_MOST_PARENTS:,}.", param=param)
    return tuple(dict.fromkeys(_revision_id(each, param) for each in value))


def check_micros(value: object, param: str) -> int:
    if type(value) is not int or value not in _TIMES:
        raise InvalidInput(f"{param} must be a time in the years 1 to 9999, in microseconds since 1970.", param=param)
    return value


_CHECKS: dict[str, Callable[[object, str], object]] = {
    "fact_id": _fact_id,
    "other_fact_id": _fact_id,
    "revision_id": _revision_id,
    "other_revision_id": _revision_id,
    "parents": _parents,
    "text": lambda value, param: check_text(value, param, limits.FACT_CHARS),
    "topic": lambda value, param: None if value is None else check_line(value, param),
    "pinned": check_flag,
    "reason": lambda value, param: None if value is None else check_text(value, param, limits.REASON_CHARS),
    "actor": check_line,
    "author": check_line,
    "at": check_micros,
    "project": check_project,
    "metadata": check_metadata,
    "expires_at": lambda value, param: None if value is None else check_micros(value, param),
    "expired": check_flag,
}
