"""Conversations' own rows: ids, names and options."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypedDict

from sqlalchemy import bindparam, func, insert, select, tuple_, update

from keepmind import limits
from keepmind._util.checks import check_json
from keepmind._util.clock import from_micros, now_micros
from keepmind._util.projects import Projects
from keepmind.conversations.keeping import Keeping
from keepmind.conversations.reading import LIVE
from keepmind.conversations.tables import conversations
from keepmind.errors import Conflict, InvalidInput, NotFound
from keepmind.recall.values import LeftOut
from keepmind.store import callers, steps
from keepmind.store.database import Database, Transaction
from keepmind.store.statement import Statement, among
from keepmind.values import Page


@dataclass(frozen=True)
class ConversationInfo:
    """A conversation as it was when it was read.

    Attributes:
        caller: Whose it is.
        id: Unique among that caller's conversations.
        name: Also unique among them, or `None` until it gets one.
        named_by_model: Whether a model chose the name, in which case forgetting may remove it.
        memory_enabled: Whether it gets facts, and can be recalled from other conversations.
        model: A name under `models` in the settings, or `None` for the default.
        metadata: Your own JSON values.
        created_at: When it was made.
        updated_at: When it was last written to.
        message_count: Its messages, without the archived ones.
        version: Changes whenever messages are withheld, erased, archived or restored.
        project: The project that it belongs to, or `None` if it is general.
        keep: Whether it is kept from retention.
    """

    caller: str
    id: str
    name: str | None
    named_by_model: bool
    memory_enabled: bool
    model: str | None
    metadata: Mapping[str, Any]
    created_at: datetime
    updated_at: datetime
    message_count: int
    version: int
    project: str | None = None
    keep: bool = False


class Options(TypedDict, total=False):
    """Checked options of a conversation. `metadata` comes from `encode_metadata`."""

    memory_enabled: bool
    model: str | None
    metadata: str
    project: str | None
    keep: int
    """A `Keeping`."""


THIS_ONE = (conversations.c.caller == bindparam("owner")) & (conversations.c.id == bindparam("conversation"))
_COLUMNS = conversations.c[tuple(ConversationInfo.__dataclass_fields__)]
_FIND = Statement(select(*_COLUMNS).where(THIS_ONE))
_MEMORY_OFF = select(conversations.c.id).where(
    conversations.c.caller == bindparam("owner"), conversations.c.memory_enabled == 0
)
_IN_PROJECTS = Statement(
    select(conversations.c.id, conversations.c.project).where(
        conversations.c.caller == bindparam("owner"), conversations.c.project.is_not(None)
    )
)
_NAMES = Statement(
    select(*conversations.c["id", "name"]).where(
        conversations.c.caller == bindparam("owner"), among(conversations.c.id, "ids")
    )
)
_NAMED_BY_MODEL = select(conversations.c.id, conversations.c.name).where(
    conversations.c.caller == bindparam("owner"), conversations.c.named_by_model == 1
)
_LAST_POSITION = Statement(select(conversations.c.last_position).where(THIS_ONE))
# keepmind's own ids, UUIDs, and long hexadecimal numbers.
_RANDOM = re.compile(
    r"conv_[0-9a-f]{24,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{20,}", re.IGNORECASE
)
_LEAST_FOR_RANDOM_IDS = 8


def _decode(row: Any) -> ConversationInfo:
    caller, id, name, by_model, enabled, model, metadata, created, updated, count, version, project, keep = row
    times = from_micros(created), from_micros(updated)
    flags, is_kept = (bool(by_model), bool(enabled)), keep == Keeping.KEPT
    return ConversationInfo(
        caller, id, name, *flags, model, json.loads(metadata), *times, count, version, project, is_kept
    )


def missing(id: str) -> NotFound:
    return NotFound(f"There is no conversation with the id {id!r}.", param="conversation")


def find(tx: Transaction, caller: str, id: str) -> ConversationInfo | None:
    rows = tx.run(_FIND, owner=caller, conversation=id)
    return _decode(rows[0]) if rows else None


def get(tx: Transaction, caller: str, id: str) -> ConversationInfo:
    if info := find(tx, caller, id):
        return info
    raise missing(id)


def create(tx: Transaction, caller: str, id: str, name: str | None, *, at: int | None = None) -> ConversationInfo:
    callers.ensure(tx, caller)
    if name is not None:
        refuse_taken_name(tx, caller, id, name)
    at = now_micros() if at is None else at
    row: dict[str, Any] = dict.fromkeys(conversations.c.keys(), 0)
    row.update(caller=caller, id=id, name=name, memory_enabled=1, model=None, metadata="{}", turn_id=None, project=None)
    row.update(created_at=at, updated_at=at, written_at=now_micros(), version=callers.new_epoch())
    tx.execute(insert(conversations), [row])
    return get(tx, caller, id)


def last_position(tx: Transaction, caller: str, id: str) -> int:
    """The highest position that a message has had, erased ones included."""
    return int(tx.run(_LAST_POSITION, owner=caller, conversation=id)[0][0])


def names_of(db: Database, caller: str, ids: set[str]) -> dict[str, str | None]:
    """The name of each of these conversations that exists."""
    return dict(db.read_once(_NAMES, owner=caller, ids=list(ids))) if ids else {}


def with_memory_off(tx: Transaction, caller: str) -> set[str]:
    return {row[0] for row in tx.execute(_MEMORY_OFF, owner=caller)}


def left_out_of_searches(tx: Transaction, caller: str) -> LeftOut:
    unsettled = steps.on_conversations(tx, caller)
    returning = {work.id for work in unsettled if work.details.get("to") == LIVE}
    return LeftOut(with_memory_off(tx, caller), {work.id for work in unsettled}, returning)


def projects(tx: Transaction, caller: str) -> dict[str, str]:
    """The project of each conversation that has one, by id."""
    return dict(tx.run(_IN_PROJECTS, owner=caller))


def project_names(tx: Transaction, caller: str | None) -> list[str]:
    """The projects that have a conversation, in order; every caller's when `caller` is `None`."""
    statement = select(conversations.c.project).where(conversations.c.project.is_not(None)).distinct()
    found = tx.execute(statement if caller is None else statement.where(conversations.c.caller == caller)).scalars()
    return sorted(found, key=lambda project: (project.casefold(), project))


def outside(tx: Transaction, caller: str, seen: Projects | None) -> set[str]:
    """The conversations of other projects than these. The general ones are never among them."""
    return set() if seen is None else {id for id, project in projects(tx, caller).items() if project not in seen}


def with_metadata(tx: Transaction, caller: str) -> dict[str, Mapping[str, Any]]:
    """The metadata of the conversations that have any, by id."""
    rows = conversations.c
    found = tx.execute(select(rows.id, rows.metadata).where(rows.caller == caller, rows.metadata != "{}"))
    return {id: json.loads(metadata) for id, metadata in found}


def ids_oldest_first(tx: Transaction, caller: str) -> list[str]:
    rows = conversations.c
    return list(tx.execute(select(rows.id).where(rows.caller == caller).order_by(rows.created_at, rows.id)).scalars())


def model_given_names(tx: Transaction, caller: str) -> dict[str, str]:
    """By conversation id."""
    return {id: name for id, name in tx.execute(_NAMED_BY_MODEL, owner=caller) if name}


def set_name(tx: Transaction, caller: str, id: str, name: str | None, *, by_model: bool = False) -> None:
    if name is not None:
        refuse_taken_name(tx, caller, id, name)
    set_columns(tx, caller, id, name=name, named_by_model=int(by_model))


def set_options(tx: Transaction, caller: str, id: str, options: Options) -> None:
    if options.get("memory_enabled") not in (None, get(tx, caller, id).memory_enabled):
        callers.invalidate_index(tx, caller)
    if options:
        set_columns(tx, caller, id, **{key: int(new) if type(new) is bool else new for key, new in options.items()})


def keeping(tx: Transaction, caller: str, id: str) -> Keeping:
    return Keeping(tx.execute(select(conversations.c.keep).where(THIS_ONE), owner=caller, conversation=id).scalar_one())


def keep_by_default(tx: Transaction, caller: str, id: str) -> None:
    """Keep it from retention, unless someone has said that it is not to be."""
    if keeping(tx, caller, id) in (Keeping.DEFAULT, Keeping.UNCONFIRMED):
        set_columns(tx, caller, id, keep=int(Keeping.KEPT))


def set_updated_at(tx: Transaction, caller: str, id: str, at: int) -> None:
    set_columns(tx, caller, id, updated_at=at)


def skip_to_position(tx: Transaction, caller: str, id: str, position: int) -> None:
    """Leave a gap, as erased messages do: the next message follows this position."""
    set_columns(tx, caller, id, last_position=position)


def outdate(tx: Transaction, caller: str, id: str) -> None:
    """Give the conversation a new `version`, so that a summary or a name that is being written is not stored."""
    set_columns(tx, caller, id, version=callers.new_epoch())


def set_columns(tx: Transaction, caller: str, id: str, **values: Any) -> None:
    """For this package's own modules. Others call the named operations."""
    this = (conversations.c.caller == caller) & (conversations.c.id == id)
    if not tx.execute(update(conversations).where(this).values(**values)).rowcount:
        raise missing(id)


def encode_metadata(metadata: object) -> str:
    if not isinstance(metadata, Mapping):
        raise InvalidInput("metadata must be an object.", param="metadata")
    return check_json(metadata, "metadata", limits.METADATA_BYTES)


def id_named(tx: Transaction, caller: str, name: str) -> str | None:
    named = (conversations.c.caller == caller) & (conversations.c.name == name)
    return tx.execute(select(conversations.c.id).where(named)).scalar()


def refuse_taken_name(tx: Transaction, caller: str, id: str, name: str) -> None:
    if id_named(tx, caller, name) not in (None, id):
        raise Conflict(f"You already have a conversation named {name!r}.", param="name")


def free_name(tx: Transaction, caller: str, name: str) -> str:
    """The name, or else the first of "name 2", "name 3"… that is not taken."""
    if id_named(tx, caller, name) is None:
        return name
    stem = name[: limits.NAME_CHARS - 8].rstrip()
    numbered = conversations.c.name.between(f"{stem} 0", f"{stem} :")
    taken = set(tx.execute(select(conversations.c.name).where(conversations.c.caller == caller, numbered)).scalars())
    return next(free for number in range(2, len(taken) + 3) if (free := f"{stem} {number}") not in taken)


def page(
    tx: Transaction,
    caller: str | None,
    *,
    after: str | None,
    limit: int | None,
    query: str | None,
    projects: Projects | None = None,
) -> Page[ConversationInfo]:
    """The most recently active first; every caller's when `caller` is `None`. `after` is a cursor or an id."""
    order = conversations.c["updated_at", "caller", "id"]
    statement = select(*_COLUMNS).order_by(*(column.desc() for column in order))
    if caller is not None:
        statement = statement.where(conversations.c.caller == caller)
    if projects is not None:
        statement = statement.where(func.coalesce(conversations.c.project, "").in_([each or "" for each in projects]))
    if after is not None:
        statement = statement.where(tuple_(*order) < _read_cursor(tx, caller, after))
    if query:
        # Neither database folds case beyond ASCII under this collation, so names are matched here.
        wanted = query.casefold()
        rows = [row for row in tx.execute(statement) if _matches(wanted, row.name, row.id)]
    else:
        rows = list(tx.execute(statement.limit(limit + 1 if limit else None)))
    last = rows[limit - 1] if limit and len(rows) > limit else None
    cursor = f"{last.updated_at}\t{last.caller}\t{last.id}" if last else None
    return Page(tuple(map(_decode, rows[:limit])), cursor)


def _matches(wanted: str, name: str | None, id: str) -> bool:
    """A short query such as "42" is in most random ids by chance, so it skips their random parts."""
    searched = id if len(wanted) >= _LEAST_FOR_RANDOM_IDS else _RANDOM.sub("\n", id)
    return wanted in f"{name or ''}\n{searched}".casefold()


def _read_cursor(tx: Transaction, caller: str | None, after: str) -> tuple[int, str, str]:
    parts = after.split("\t")
    if len(parts) == 3 and parts[0].removeprefix("-").isdecimal() and len(parts[0]) < 19:
        return int(parts[0]), parts[1], parts[2]
    statement = select(func.max(conversations.c.updated_at), func.max(conversations.c.caller))
    statement = statement.where(conversations.c.id == after)
    at, owner = tx.execute(statement if caller is None else statement.where(conversations.c.caller == caller)).one()
    if at is None:
        raise missing(after)
    return at, owner, after
