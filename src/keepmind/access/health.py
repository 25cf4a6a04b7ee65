"""Whether the database answers."""

from keepmind.store.database import Database


def check_database(db: Database) -> None:
    """Open and close a transaction. Raises `StorageError` if the database does not answer."""
    with db.read():
        pass
