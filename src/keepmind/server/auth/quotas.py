"""The request rate, which each process counts, and daily model tokens, which the database counts."""

import time
from collections import OrderedDict

from sqlalchemy import delete, insert, select, update

from keepmind.server.http.refusals import DailyCapReached, RateLimited
from keepmind.settings import DailyTokenSettings
from keepmind.store.database import Database, Transaction
from keepmind.store.tables import define

_DAY = 86_400
# No caller can have either name.
_TOTAL = "*"
_LOCK = "\ndaily tokens"
_spent = define("daily_tokens", "day spender tokens")


class RateLimiter:
    """A bucket for each key, which holds `burst` requests and refills at `rate` a second."""

    def __init__(self, rate: float, burst: int, limit_name: str) -> None:
        self._rate, self._burst, self._limit_name = rate, burst, limit_name
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def take(self, key: str) -> None:
        if not self._rate:
            return
        now = time.monotonic()
        # A bucket that has filled up again is the same as none.
        while self._buckets and now - next(iter(self._buckets.values()))[1] > self._burst / self._rate:
            self._buckets.popitem(last=False)
        left, then = self._buckets.pop(key, (self._burst, now))
        left = min(self._burst, left + (now - then) * self._rate)
        self._buckets[key] = (left - 1 if left >= 1 else left, now)
        if left < 1:
            raise RateLimited(f"Too many requests: the limit is {self._limit_name}.", (1 - left) / self._rate)


class DailyTokens:
    """Counted only while a cap is set. Days are UTC. A turn that begins under a cap runs to its end."""

    def __init__(self, db: Database, caps: DailyTokenSettings) -> None:
        self._db = db
        self._caps = caps
        self.capped = bool(caps.caller or caps.total)

    def check(self, caller: str) -> int | None:
        """Refuse a caller who is at a cap. Returns what is left of their own, if they have one."""
        with self._db.read() as tx:
            (own, total), seconds_left = _used(tx, caller), _DAY - tx.now() / 1e6 % _DAY
        for whose, key, used in (("Your", "caller", own), ("This server's", "total", total)):
            if 0 < (cap := getattr(self._caps, key)) <= used:
                raise DailyCapReached(
                    f"{whose} limit of {cap:,} model tokens a day (server.daily_tokens.{key}) is used up. "
                    "It starts again at midnight UTC.",
                    seconds_left,
                )
        return self._caps.caller - own if self._caps.caller else None

    def add(self, caller: str, tokens: int) -> None:
        if not (self.capped and tokens):
            return
        with self._db.write(_LOCK) as tx:
            day = _today(tx)
            for spender in (caller, _TOTAL):
                row = (_spent.c.day == day) & (_spent.c.spender == spender)
                if not tx.execute(update(_spent).where(row).values(tokens=_spent.c.tokens + tokens)).rowcount:
                    tx.execute(delete(_spent).where(_spent.c.day < day))
                    tx.execute(insert(_spent).values(day=day, spender=spender, tokens=tokens))


def _today(tx: Transaction) -> int:
    return tx.now() // (_DAY * 10**6)


def _used(tx: Transaction, caller: str) -> tuple[int, int]:
    today = select(_spent.c.spender, _spent.c.tokens).where(_spent.c.day == _today(tx))
    found = {row.spender: row.tokens for row in tx.execute(today.where(_spent.c.spender.in_([caller, _TOTAL])))}
    return found.get(caller, 0), found.get(_TOTAL, 0)
