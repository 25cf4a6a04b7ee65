"""What SQLite and PostgreSQL do differently."""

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
        begin_write: The statement that begins a writing transaction.
    """

    engine: Engine
    location: str
    driver_error: type[Exception]
    spellings: dict[str, str]
    begin_read: str
    begin_write: str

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

    def scrub(self, driver: Any) -> None:
        """After a commit that erased something, remove it from the files where that is possible."""

    def check(self, driver: Any) -> list[str]:
        """Read the whole store, and return a description of each damage found."""

    def explain(self, error: BaseException) -> StorageError:
        """Turn a driver's error into one for people, which quotes no stored text and no password."""

    def close(self) -> None:
        """Close the idle connections."""


def refuse_newer(location: str, version: int, supported: int) -> None:
    """Raise `StorageError` if the format `version` is newer than the `supported` one."""
    if version > supported:
        raise StorageError(
            f"{location} comes from a newer version of keepmind (format {version}; this one reads up to "
            f"{supported}). Upgrade keepmind. Nothing was changed."
        )
