"""The channels of the server that last started on a store. A token may be issued by a process without its settings."""

import json
from collections.abc import Iterable

from sqlalchemy import delete, insert, select

from keepmind.store.database import DEPLOYMENT, Database
from keepmind.store.statement import define

_meta = define("meta", "name value")
_NAME = "served_channels"


def read(db: Database) -> list[str]:
    with db.read() as tx:
        return list(json.loads(tx.execute(select(_meta.c.value).where(_meta.c.name == _NAME)).scalar() or "[]"))


def note(db: Database, channels: Iterable[str]) -> None:
    if (names := list(channels)) != read(db):
        with db.write(DEPLOYMENT) as tx:
            tx.execute(delete(_meta).where(_meta.c.name == _NAME))
            tx.execute(insert(_meta).values(name=_NAME, value=json.dumps(names)))
