"""The errors that only a server raises."""

import math

from keepmind.errors import KeepmindError, LimitExceeded


class Unauthorized(KeepmindError):
    """The token is missing, expired, revoked or not ours."""

    code = "unauthorized"


class Forbidden(KeepmindError):
    """The token is good, but its caller may not do this."""

    code = "forbidden"


class BodyTooLarge(LimitExceeded):
    """The request's body passes its limit."""


class TryLater(KeepmindError):
    """The same request can succeed after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 1) -> None:
        super().__init__(message)
        self.retry_after = max(1, math.ceil(retry_after))


class RateLimited(TryLater):
    code = "rate_limit_exceeded"


class DailyCapReached(TryLater):
    code = "daily_token_limit"


class ShuttingDown(TryLater):
    code = "shutting_down"
