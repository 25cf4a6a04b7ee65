"""Work that only one of a deployment's nodes should do at a time."""

from sqlalchemy import delete, insert, select

from keepmind._util.clock import new_id
from keepmind.store.database import DEPLOYMENT, Database, Transaction
from keepmind.store.statement import define

_meta = define("meta", "name value")


class Duty:
    """One node's claim to a named duty. It runs out after `seconds`, so a node that dies blocks no other for long."""

    def __init__(self, db: Database, name: str, seconds: float) -> None:
        self._db, self._micros, self._holder = db, int(seconds * 1e6), new_id("node")
        self._name = f"duty {name}"

    def claim(self) -> bool:
        """Take or renew the claim. Returns false if another node has it."""
        with self._db.write(DEPLOYMENT) as tx:
            holder, until = self._read(tx)
            if holder != self._holder and until > tx.now():
                return False
            tx.execute(delete(_meta).where(_meta.c.name == self._name))
            tx.execute(insert(_meta).values(name=self._name, value=f"{self._holder} {tx.now() + self._micros}"))
            return True

    def release(self) -> None:
        with self._db.write(DEPLOYMENT) as tx:
            if self._read(tx)[0] == self._holder:
                tx.execute(delete(_meta).where(_meta.c.name == self._name))

    def _read(self, tx: Transaction) -> tuple[str, int]:
        holder, until = (tx.execute(select(_meta.c.value).where(_meta.c.name == self._name)).scalar() or "- 0").split()
        return holder, int(until)
