"""Every error that keepmind raises on purpose."""

import math


class KeepmindError(Exception):
    """The base class of keepmind's errors.

    Args:
        message: What went wrong.
        param: The argument or setting at fault, if there is one.

    Attributes:
        code: A stable name for the kind of error. Branch on this or on the class, not on `message`.
        message: What went wrong, for people.
        param: The argument or setting at fault, or `None`.

    Example:
        ```python
        try:
            chat.append({"role": "robot", "content": "Hello"})
        except KeepmindError as error:
            assert (error.code, error.param) == ("invalid_input", "messages[0].role")
        ```
    """

    code = "error"

    def __init__(self, message: str, *, param: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.param = param


class NotFound(KeepmindError):
    """The caller has nothing with that id."""

    code = "not_found"


class Conflict(KeepmindError):
    """The change clashes with what is stored: for example, a name is taken, a revision is stale or memory is off."""

    code = "conflict"


class InvalidInput(KeepmindError):
    """An argument, a setting or a file cannot be used as it is."""

    code = "invalid_input"


class LimitExceeded(KeepmindError):
    """Something is too large, or there would be too many of it: a message, the facts, or a context for its budget."""

    code = "limit_exceeded"


class Busy(KeepmindError):
    """A turn is running in the conversation. Try again when it has ended, or stop it."""

    code = "busy"


class ModelError(KeepmindError):
    """The language model failed or cannot be reached."""

    code = "model_error"


class StorageError(KeepmindError):
    """The database cannot be opened, read or written."""

    code = "storage_error"


class SyncError(KeepmindError):
    """The sync remote cannot be reached, or refused the exchange."""

    code = "sync_error"


class Unreachable(StorageError):
    """No attempt at a call to a server got an answer. If the call may have been carried out, the message says so."""

    code = "unreachable"


class ResultLost(KeepmindError):
    """A call to a server wrote to the store, but its answer was lost and is no longer kept. Do not send it again."""

    code = "result_lost"


class Unauthorized(KeepmindError):
    """The token is missing, expired, revoked or not the server's."""

    code = "unauthorized"


class Forbidden(KeepmindError):
    """The token is good, but its caller may not do this."""

    code = "forbidden"


class TryLater(KeepmindError):
    """The same request to a server can succeed after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 1) -> None:
        super().__init__(message)
        self.retry_after = max(1, math.ceil(retry_after))


class RateLimited(TryLater):
    """The caller has too many requests, turns or uploads on a server. Wait for `retry_after` seconds."""

    code = "rate_limit_exceeded"


class IssuerUnavailable(TryLater):
    """A company's token cannot be checked, because its issuer's keys cannot be fetched."""

    code = "issuer_unavailable"
