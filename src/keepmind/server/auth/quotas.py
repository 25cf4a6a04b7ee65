"""Limits on use. Each process counts requests for itself, and the database counts model tokens for all of them."""

import time
from collections import OrderedDict

from keepmind.access import daily_tokens
from keepmind.api.memory import Memory
from keepmind.server.http.refusals import DailyCapReached, RateLimited


class RateLimiter:
    """A bucket for each key, which holds `burst` requests and refills at `rate` a second."""

    def __init__(self, rate: float, burst: int, limit_name: str) -> None:
        self._rate, self._burst, self._limit_name = rate, burst, limit_name
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def take(self, key: str) -> None:
        """Count one request. Raises `RateLimited` if the key's bucket is empty. A rate of 0 is no limit."""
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


class DailyTokenCaps:
    """Enforces `server.daily_tokens`. Days are UTC. A turn that begins below a cap runs to its end."""

    def __init__(self, memory: Memory) -> None:
        self._db = memory.db
        self._caps = memory.settings.server.daily_tokens
        self.enabled = bool(self._caps.caller or self._caps.total)

    def check(self, caller: str) -> int | None:
        """Return the tokens that the caller has left today, or None if callers have no cap of their own.

        Raises:
            DailyCapReached: The caller's cap or the whole server's is used up.
        """
        today = daily_tokens.used_today(self._db, caller)
        for whose, key, used in (("Your", "caller", today.caller), ("This server's", "total", today.total)):
            if 0 < (cap := getattr(self._caps, key)) <= used:
                raise DailyCapReached(
                    f"{whose} limit of {cap:,} model tokens a day (server.daily_tokens.{key}) is used up. "
                    "It starts again at midnight UTC.",
                    today.seconds_left,
                )
        return self._caps.caller - today.caller if self._caps.caller else None

    def add(self, caller: str, tokens: int) -> None:
        """Count tokens that a model has used. Nothing is counted while no cap is set."""
        if self.enabled and tokens:
            daily_tokens.add(self._db, caller, tokens)
