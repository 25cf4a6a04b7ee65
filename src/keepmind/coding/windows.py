"""What each session's window holds of memory, so that it is not sent twice. There are only ids and numbers here."""

import json
from dataclasses import asdict, dataclass, field

from sqlalchemy import bindparam, delete, select

from keepmind._util.clock import now_micros
from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, Statement, define

_windows = define("windows", "caller conversation_id contents used_at")
_CALLERS = _windows.c.caller == bindparam("caller")
_THIS_ONE = _windows.c.conversation_id == bindparam("session")
_READ = Statement(select(_windows.c.contents).where(_CALLERS, _THIS_ONE))
_DROP = Statement(delete(_windows).where(_CALLERS, _THIS_ONE | (_windows.c.used_at < bindparam("oldest"))))
_INSERT = Insert(_windows)
_KEPT_MICROS = 90 * 86_400_000_000


@dataclass
class Window:
    """One session's window.

    Attributes:
        facts: The revision of each fact that it was sent.
        spans: By message, the spans that it was sent.
        starts: By conversation, the position of the first of its own messages that it holds since it was emptied.
        counters: The index's epoch and the fact log's position at the session's last event.
        is_asked: Whether a prompt waits for its reply.
        is_excluded: Whether the session has been in an excluded folder.
    """

    facts: dict[str, int] = field(default_factory=dict)
    spans: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    starts: dict[str, int] = field(default_factory=dict)
    counters: list[int] = field(default_factory=list)
    is_asked: bool = False
    is_excluded: bool = False


def read(tx: Transaction, caller: str, session: str) -> Window:
    rows = tx.run(_READ, caller=caller, session=session)
    return Window(**json.loads(rows[0][0])) if rows else Window()


def write(tx: Transaction, caller: str, session: str, window: Window) -> None:
    """Store the window, and drop those of sessions that ended long ago."""
    now = now_micros()
    tx.run(_DROP, caller=caller, session=session, oldest=now - _KEPT_MICROS)
    row = {"caller": caller, "conversation_id": session, "contents": json.dumps(asdict(window)), "used_at": now}
    tx.run_many(_INSERT, [row])
