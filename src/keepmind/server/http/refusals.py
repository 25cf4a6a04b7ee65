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
    """The request's body is larger than its limit."""


class TryLater(KeepmindError):
    """The same request can succeed after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 1) -> None:
        super().__init__(message)
        self.retry_after = max(1, math.ceil(retry_after))


class RateLimited(TryLater):
    """The caller has too many requests, turns or uploads at the moment."""

    code = "rate_limit_exceeded"


class DailyCapReached(TryLater):
    """A cap in `server.daily_tokens` is used up."""

    code = "daily_token_limit"


class ShuttingDown(TryLater):
    """The server is shutting down, and takes no more turns."""

    code = "shutting_down"
