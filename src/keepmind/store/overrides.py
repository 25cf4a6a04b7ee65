"""The settings that the owner can change while keepmind runs.

They are in the database, so that they hold on every node. There they win over each process's own settings.
"""

import json
from typing import Any, Literal

from sqlalchemy import bindparam, delete, insert, select

from keepmind.settings import LearningMode, Settings
from keepmind.store.database import DEPLOYMENT, Database, Transaction
from keepmind.store.statement import Statement, define

Name = Literal["facts.learn", "retention.days"]

_meta = define("meta", "name value")
_READ = Statement(select(_meta.c.value).where(_meta.c.name == bindparam("name")))


def read(tx: Transaction, name: Name) -> Any:
    """The owner's value, or `None` if they have set none."""
    rows = tx.run(_READ, name=_row(name))
    return json.loads(rows[0][0]) if rows else None


def put(db: Database, name: Name, value: str | float | None) -> None:
    """`None` removes the owner's value."""
    with db.write(DEPLOYMENT) as tx:
        tx.execute(delete(_meta).where(_meta.c.name == _row(name)))
        if value is not None:
            tx.execute(insert(_meta).values(name=_row(name), value=json.dumps(value)))


def learning_mode(tx: Transaction, settings: Settings) -> LearningMode:
    """`facts.learn` as it is in effect."""
    chosen: LearningMode | None = read(tx, "facts.learn")
    return chosen or settings.facts.learn


def retention_days(tx: Transaction, settings: Settings) -> float:
    """`retention.days` as it is in effect."""
    chosen = read(tx, "retention.days")
    return float(settings.retention.days if chosen is None else chosen)


def _row(name: Name) -> str:
    return f"setting {name}"
