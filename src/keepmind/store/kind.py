"""What SQLite and PostgreSQL do differently."""

from typing import Any, Protocol

from sqlalchemy import Engine

from keepmind.errors import StorageError


class DatabaseKind(Protocol):
    """`driver` is always a connection of the database's own driver."""

    engine: Engine
    location: str
    driver_error: type[Exception]
    spellings: dict[str, str]
    begin_read: str
    begin_write: str

    def lock(self, driver: Any, name: str) -> None:
        """Keep other writers of `name` waiting until this transaction ends."""

    def now(self, driver: Any) -> int:
        """Microseconds on a clock that all nodes share."""

    def read_version(self, driver: Any) -> int: ...

    def write_version(self, driver: Any, version: int) -> None: ...

    def note_growth(self, driver: Any, rows: int) -> None:
        """Called after a commit that added about this many rows. It never raises."""

    def scrub(self, driver: Any) -> None:
        """After a commit that erased something, remove it from the files where that is possible."""

    def check(self, driver: Any) -> list[str]:
        """What is damaged."""

    def explain(self, error: BaseException) -> StorageError: ...

    def close(self) -> None: ...


def refuse_newer(location: str, version: int, supported: int) -> None:
    if version > supported:
        raise StorageError(
            f"{location} comes from a newer version of keepmind (format {version}; this one reads up to "
            f"{supported}). Upgrade keepmind. Nothing was changed."
        )
