"""The errors that only a server raises. Those that a remote handle passes on are defined in `keepmind.errors`."""

from keepmind.errors import Forbidden as Forbidden
from keepmind.errors import IssuerUnavailable as IssuerUnavailable
from keepmind.errors import LimitExceeded
from keepmind.errors import RateLimited as RateLimited
from keepmind.errors import TryLater as TryLater
from keepmind.errors import Unauthorized as Unauthorized


class BodyTooLarge(LimitExceeded):
    """The request's body is larger than its limit."""


class DailyCapReached(TryLater):
    """A cap in `server.daily_tokens` is used up."""

    code = "daily_token_limit"


class ShuttingDown(TryLater):
    """The server is shutting down, and takes no more turns."""

    code = "shutting_down"


class CallRunning(TryLater):
    """An earlier attempt at a remote call has written, and has not ended."""

    code = "call_running"
