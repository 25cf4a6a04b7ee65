"""Every error that keepmind raises on purpose."""


class KeepmindError(Exception):
    """The root of the tree. `code` is stable; `param` names the argument at fault, if there is one."""

    code = "error"

    def __init__(self, message: str, *, param: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.param = param


class NotFound(KeepmindError):
    """The caller has nothing with that id."""

    code = "not_found"


class Conflict(KeepmindError):
    """The change clashes with what is stored: a taken name, a stale revision, memory turned off."""

    code = "conflict"


class InvalidInput(KeepmindError):
    """An argument, a setting or a file cannot be used as it is."""

    code = "invalid_input"


class LimitExceeded(KeepmindError):
    """A limit would be passed, so nothing was stored."""

    code = "limit_exceeded"


class Busy(KeepmindError):
    """A turn is running in the conversation."""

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
