"""What SQLite and PostgreSQL do differently."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from sqlalchemy import Engine

from keepmind.errors import StorageError


class DatabaseKind(Protocol):
    """One kind of database: `SQLite` or `Postgres`. In every method, `driver` is a sqlite3 or psycopg connection.

    Attributes:
        engine: The pool of connections.
        location: The path or URL, without any password.
        driver_error: The base class of the driver's errors.
        spellings: This database's SQL for each placeholder in the migrations, such as `{text}`.
        begin_read: The statement that begins a reading transaction.
    """

    engine: Engine
    location: str
    driver_error: type[Exception]
    spellings: dict[str, str]
    begin_read: str

    def queue_for(self, name: str) -> AbstractContextManager[None]:
        """Where a writer of `name` waits for the writers before it, with no connection."""

    def connection_to_write(self) -> AbstractContextManager[None]:
        """Where it then waits if writers have their whole share of the connections."""

    def begin_write(self, name: str) -> str:
        """The statement that begins a writing transaction, and takes the lock of `name` if that is free."""

    def finish_locking(self, driver: Any, begun: Any, name: str) -> bool:
        """See that the transaction has the lock. `begun` is the cursor of `begin_write`.

        Returns False if the writer has to give its connection back, and try again later.
        """

    def lock(self, driver: Any, name: str) -> None:
        """Keep other writers of `name` waiting until this transaction ends."""

    def now(self, driver: Any) -> int:
        """Return the time in microseconds, on a clock that all nodes share."""

    def read_version(self, driver: Any) -> int:
        """Return the store's format, which is 0 for an empty database."""

    def write_version(self, driver: Any, version: int) -> None:
        """Record the format that the migrations have reached, and tune the planner for their tables."""

    def note_growth(self, driver: Any, rows: int) -> None:
        """Keep the planner's statistics fit after a commit that added about this many rows. It never raises."""

    def scrub(self, connected: Callable[[], AbstractContextManager[Any]]) -> None:
        """After a commit that erased something, remove it from the files where that is possible.

        `connected` lends a `Transaction` that has not begun.
        """

    def check(self, driver: Any) -> list[str]:
        """Read the whole store, and return a description of each damage found."""

    def explain(self, error: BaseException) -> StorageError:
        """Turn a driver's error into one for people, which quotes no stored text and no password."""

    def close(self) -> None:
        """Close the idle connections."""

    def after_fork(self) -> None:
        """In the child, abandon the parent's connections without closing them, and its queues."""


def refuse_newer(location: str, version: int, supported: int) -> None:
    """Raise `StorageError` if the format `version` is newer than the `supported` one."""
    if version > supported:
        raise StorageError(
            f"{location} comes from a newer version of keepmind (format {version}; this one reads up to "
            f"{supported}). Upgrade keepmind. Nothing was changed."
        )
