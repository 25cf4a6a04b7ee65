"""One turn at a time in a conversation, across processes. A lease that is not renewed runs out."""

from typing import Any, Literal

from sqlalchemy import ColumnElement, Exists, exists, select

from keepmind.conversations import catalog
from keepmind.conversations.tables import conversations
from keepmind.errors import Busy
from keepmind.store.database import Transaction

LEASE_SECONDS = 10.0

_READ = select(*conversations.c["turn_id", "turn_expires", "turn_stopped"]).where(catalog.THIS_ONE)


def running_turn(tx: Transaction, caller: str, conversation_id: str) -> str | None:
    for turn_id, expires, _ in tx.execute(_READ, owner=caller, conversation=conversation_id).all():
        if turn_id is not None and expires > tx.now():
            return str(turn_id)
    return None


def require_idle(tx: Transaction, caller: str, conversation_id: str) -> None:
    if running_turn(tx, caller, conversation_id):
        raise Busy("A turn is running in this conversation. Stop it first, or wait for it to end.")


def acquire(tx: Transaction, caller: str, conversation_id: str, turn_id: str) -> None:
    require_idle(tx, caller, conversation_id)
    catalog.set_columns(
        tx, caller, conversation_id, turn_id=turn_id, turn_expires=_expiry(tx), turn_stopped=0, turn_withheld=0
    )


def status(tx: Transaction, caller: str, conversation_id: str, turn_id: str) -> Literal["held", "stopped", "lost"]:
    for holder, _, stopped in tx.execute(_READ, owner=caller, conversation=conversation_id).all():
        if holder == turn_id:
            return "stopped" if stopped else "held"
    return "lost"


def renew(tx: Transaction, caller: str, conversation_id: str, turn_id: str) -> None:
    if status(tx, caller, conversation_id, turn_id) != "lost":
        catalog.set_columns(tx, caller, conversation_id, turn_expires=_expiry(tx))


def release(tx: Transaction, caller: str, conversation_id: str, turn_id: str) -> None:
    if status(tx, caller, conversation_id, turn_id) != "lost":
        catalog.set_columns(tx, caller, conversation_id, turn_id=None, turn_expires=0)


def request_stop(tx: Transaction, caller: str, conversation_id: str) -> bool:
    """Whether there was a turn to stop."""
    if not running_turn(tx, caller, conversation_id):
        return False
    catalog.set_columns(tx, caller, conversation_id, turn_stopped=1)
    return True


def _expiry(tx: Transaction) -> int:
    return tx.now() + int(LEASE_SECONDS * 1e6)


def withhold_rest(tx: Transaction, caller: str, conversation_id: str) -> None:
    """Whatever the model says in the running turn from now on is withheld."""
    catalog.set_columns(tx, caller, conversation_id, turn_withheld=1)


def is_held(caller: ColumnElement[Any], id: ColumnElement[Any], turn_id: ColumnElement[Any], now: int) -> Exists:
    """A test for another table's query: whether this turn holds this conversation."""
    rows = conversations.c
    return exists().where(rows.caller == caller, rows.id == id, rows.turn_id == turn_id, rows.turn_expires > now)
