"""How much each caller has talked, and when last."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from keepmind._util.clock import from_micros
from keepmind.conversations.tables import conversations
from keepmind.store.database import Transaction
from keepmind.store.statement import among

_ROWS = conversations.c
_BY_CALLER = (
    select(_ROWS.caller, func.count(), func.max(_ROWS.updated_at))
    .where(among(_ROWS.caller, "names"))
    .group_by(_ROWS.caller)
)


class Activity(NamedTuple):
    conversations: int = 0
    last_active_at: datetime | None = None


def of_callers(tx: Transaction, names: list[str]) -> dict[str, Activity]:
    found = {name: Activity(count, from_micros(at)) for name, count, at in tx.execute(_BY_CALLER, names=names)}
    return {name: found.get(name, Activity()) for name in names}
