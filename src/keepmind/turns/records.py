"""The records of turns. What was said stays in the transcript; a record points to it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Select, bindparam, case, delete, func, select, tuple_, update

from keepmind._util.checks import check_id, dump_json
from keepmind._util.clock import parse_time, to_micros
from keepmind.contexts.wording import QuoteRecord, Wording
from keepmind.conversations import leases
from keepmind.errors import Conflict, NotFound
from keepmind.messages.message import Message
from keepmind.messages.tool_values import ToolCall
from keepmind.models.values import Usage
from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, Statement, define
from keepmind.turns.values import ContextRecord, MemoryMark, Reply, Turn
from keepmind.values import Page, to_json

Status = str | Sequence[str] | None
# Records and exports keep a notice's sentence without its code, so this one is part of the stored format.
TOOL_ROUNDS_NOTICE = "The turn reached its limit of {} tool rounds."

_turns = define("turns", "caller id conversation_id status started_at changed_at record")
_NEWEST_FIRST = (_turns.c.started_at.desc(), _turns.c.id.desc())
_OWN = _turns.c.caller == bindparam("owner")
_HAS_ID = Statement(select(_turns.c.id).where(_OWN, _turns.c.id == bindparam("id")))
_NEWEST = Statement(
    select(*_turns.c["status", "record"])
    .where(_OWN, _turns.c.conversation_id == bindparam("conversation"))
    .order_by(*_NEWEST_FIRST)
    .limit(1)
)
_INSERT = Insert(_turns)


@dataclass(frozen=True)
class TurnFilter:
    """`since` is compared with a turn's end, or with its start if it has none."""

    conversation: str | None = None
    status: Status = None
    since: datetime | None = None


def page(
    tx: Transaction, caller: str, wanted: TurnFilter, before: str | None, limit: int, kept: Sequence[str] = ()
) -> Page[Turn]:
    """Newest first. `before` is a turn's id."""
    query = _query(tx, caller, wanted, kept)
    if before is not None:
        started = to_micros(get(tx, caller, before).started_at)
        query = query.where(tuple_(_turns.c.started_at, _turns.c.id) < (started, before))
    found = [_decode(row) for row in tx.execute(query.order_by(*_NEWEST_FIRST).limit(limit + 1))]
    return Page(tuple(found[:limit]), found[limit - 1].id if len(found) > limit else None)


def count(tx: Transaction, caller: str, wanted: TurnFilter, kept: Sequence[str] = ()) -> int:
    return int(tx.execute(_query(tx, caller, wanted, kept).with_only_columns(func.count())).scalar_one())


def remove(tx: Transaction, caller: str, turn_id: str) -> None:
    tx.execute(delete(_turns).where(_this(caller, turn_id)))


def latest_if_failed(tx: Transaction, caller: str, conversation_id: str) -> Turn | None:
    """For an idle conversation, in which a turn that says it is running has died."""
    rows = tx.run(_NEWEST, owner=caller, conversation=conversation_id)
    return next((_decode(("failed", record)) for status, record in rows if status in ("running", "failed")), None)


def require_unused(tx: Transaction, caller: str, turn_id: str) -> None:
    if tx.run(_HAS_ID, owner=caller, id=turn_id):
        raise Conflict(f"There already is a turn with the id {turn_id!r}.", param="id")


def create(tx: Transaction, caller: str, turn: Turn) -> None:
    require_unused(tx, caller, turn.id)
    add(tx, caller, turn)


def add(tx: Transaction, caller: str, turn: Turn) -> None:
    """`create`, after `require_unused`."""
    place = {"caller": caller, "id": turn.id, "conversation_id": turn.conversation_id}
    tx.run_many(_INSERT, [{**place, "started_at": to_micros(turn.started_at), **_encode(turn)}])


def save(tx: Transaction, caller: str, turn: Turn) -> bool:
    """Whether the record still exists."""
    return bool(tx.execute(update(_turns).where(_this(caller, turn.id)).values(**_encode(turn))).rowcount)


def _this(caller: str, turn_id: str) -> ColumnElement[bool]:
    return (_turns.c.caller == caller) & (_turns.c.id == turn_id)


def _query(tx: Transaction, caller: str, wanted: TurnFilter, kept: Sequence[str] = ()) -> Select[Any, Any]:
    """A turn that says it is running, but holds no lease, died with its process. Those in `kept` run in this one."""
    conversation, status, since = wanted.conversation, wanted.status, wanted.since
    held: ColumnElement[bool] = leases.is_held(_turns.c.caller, _turns.c.conversation_id, _turns.c.id, tx.now())
    if kept:
        held |= _turns.c.id.in_(kept)
    true_status = case(((_turns.c.status == "running") & ~held, "failed"), else_=_turns.c.status)
    query = select(true_status, _turns.c.record).select_from(_turns).where(_turns.c.caller == caller)
    if conversation is not None:
        query = query.where(_turns.c.conversation_id == check_id(conversation, "conversation"))
    if since is not None:
        query = query.where(_turns.c.changed_at >= to_micros(parse_time(since, "since")))
    if status is not None:
        names = [status] if isinstance(status, str) else status
        query = query.where(true_status.in_([check_id(name, "status") for name in names]))
    return query


def get(tx: Transaction, caller: str, turn_id: str, kept: Sequence[str] = ()) -> Turn:
    row = tx.execute(_query(tx, caller, TurnFilter(), kept).where(_turns.c.id == check_id(turn_id))).first()
    if row is None:
        raise NotFound(f"There is no turn with the id {turn_id!r}.", param="turn")
    return _decode(row)


def _encode(turn: Turn) -> dict[str, Any]:
    changed_at = to_micros(turn.finished_at or turn.started_at)
    return {"status": turn.status, "changed_at": changed_at, "record": dump_json(to_json(turn))}


def _decode(row: Any) -> Turn:
    status, record = row
    fields = _with_tuples(json.loads(record))
    if fields["status"] != status:
        fields.update(status=status, error="The process that ran this turn ended before the turn did.")
    fields.update(
        started_at=_time(fields["started_at"]),
        finished_at=_time(fields["finished_at"]),
        usage=Usage(**fields["usage"]),
        context=_context(fields["context"]),
        changes=tuple(MemoryMark(**mark) for mark in fields["changes"]),
    )
    return Turn(**fields)


def _context(fields: dict[str, Any]) -> ContextRecord:
    if wording := fields.get("wording"):
        quotes = tuple(QuoteRecord(**_with_tuples(quote)) for quote in wording["quotes"])
        revisions = tuple(map(tuple, wording["revisions"]))
        fields["wording"] = Wording(**wording | {"quotes": quotes, "revisions": revisions})
    return ContextRecord(**_with_tuples(fields))


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def limit_reached(turn: Turn) -> Literal["tool_rounds", "output_limit"]:
    """The code of the notice that says why an `incomplete` turn ended."""
    pattern = TOOL_ROUNDS_NOTICE.format(r"\d+")
    return "tool_rounds" if any(re.fullmatch(pattern, notice) for notice in turn.notices) else "output_limit"


def reply_of(turn: Turn, output: Sequence[Message]) -> Reply:
    results = {message.tool_call_id: message for message in output if message.role == "tool"}
    calls = tuple(
        finished(ToolCall(call.id, call.name, call.arguments), results.get(call.id))
        for message in output
        for call in message.tool_calls
    )
    pending = tuple(call for call in calls if call.result is None) if turn.status == "requires_action" else ()
    text = "\n\n".join(message.text for message in output if message.role == "assistant" and message.text)
    return Reply(text, turn.status, turn.usage, turn, tool_calls=calls, pending_calls=pending)


def finished(call: ToolCall, result: Message | None) -> ToolCall:
    if result is None:
        return call
    notes = result.notes
    return replace(
        call,
        result=result.text,
        is_error=notes.get("error", False),
        live=notes.get("live", False),
        started_at=datetime.fromisoformat(notes["started_at"]) if notes.get("started_at") else None,
        duration=notes.get("duration"),
    )
