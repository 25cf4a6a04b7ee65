"""Telling whether an address leads back to this very store. No lasting id could, since a copy would have it too."""

import contextlib
import secrets
from collections.abc import Iterator

from sqlalchemy import delete, insert, select

from keepmind.store.database import DEPLOYMENT, Database
from keepmind.store.statement import define

_meta = define("meta", "name value")


@contextlib.contextmanager
def planted(db: Database) -> Iterator[str]:
    """A random value that this store holds until the block ends."""
    probe = secrets.token_hex(16)
    with db.write(DEPLOYMENT, upkeep=True) as tx:
        tx.execute(insert(_meta).values(name=f"probe {probe}", value=""))
    try:
        yield probe
    finally:
        with db.write(DEPLOYMENT, upkeep=True) as tx:
            tx.execute(delete(_meta).where(_meta.c.name == f"probe {probe}"))


def is_here(db: Database, probe: str) -> bool:
    with db.read() as tx:
        return tx.execute(select(_meta.c.name).where(_meta.c.name == f"probe {probe}")).first() is not None
