"""The model tokens used on the current UTC day, by each caller and by all of them together."""

from typing import NamedTuple

from sqlalchemy import delete, insert, select, update

from keepmind.access.tables import daily_tokens as spent
from keepmind.store.database import Database

_DAY_MICROSECONDS = 86_400 * 10**6
# No caller can have either name.
_TOTAL = "*"
_LOCK = "\ndaily tokens"


class DailyUse(NamedTuple):
    """Today's model tokens for one caller and for everyone, and the time until both start again from zero."""

    caller: int
    total: int
    seconds_left: float


def used_today(db: Database, caller: str) -> DailyUse:
    """What has been counted today."""
    with db.read() as tx:
        day, elapsed = divmod(tx.now(), _DAY_MICROSECONDS)
        rows = tx.execute(select(*spent.c).where(spent.c.day == day, spent.c.spender.in_([caller, _TOTAL])))
        used = {row.spender: row.tokens for row in rows}
    return DailyUse(used.get(caller, 0), used.get(_TOTAL, 0), (_DAY_MICROSECONDS - elapsed) / 1e6)


def add(db: Database, caller: str, tokens: int) -> None:
    """Count tokens for the caller and in the total. A day's first count drops the earlier days."""
    with db.write(_LOCK) as tx:
        day = tx.now() // _DAY_MICROSECONDS
        for spender in (caller, _TOTAL):
            row = (spent.c.day == day) & (spent.c.spender == spender)
            if not tx.execute(update(spent).where(row).values(tokens=spent.c.tokens + tokens)).rowcount:
                tx.execute(delete(spent).where(spent.c.day < day))
                tx.execute(insert(spent).values(day=day, spender=spender, tokens=tokens))
