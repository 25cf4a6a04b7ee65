"""One node at a time learns for a caller. The lease of one that was killed runs out."""

from sqlalchemy import delete, insert, select, update

from keepmind.conversations.leases import LEASE_SECONDS
from keepmind.store.database import Database, Transaction
from keepmind.store.statement import define

RENEW_SECONDS = LEASE_SECONDS / 4

_leases = define("learning_leases", "caller holder expires_at")


def acquire(db: Database, caller: str, holder: str) -> bool:
    with db.write(caller) as tx:
        tx.execute(delete(_leases).where(_leases.c.caller == caller, _leases.c.expires_at <= tx.now()))
        if is_free := _holder(tx, caller) is None:
            tx.execute(insert(_leases).values(caller=caller, holder=holder, expires_at=_next_expiry(tx)))
    return is_free


def renew(db: Database, caller: str, holder: str) -> None:
    with db.write(caller) as tx:
        ours = (_leases.c.caller == caller) & (_leases.c.holder == holder)
        tx.execute(update(_leases).where(ours).values(expires_at=_next_expiry(tx)))


def release(db: Database, caller: str, holder: str) -> None:
    with db.write(caller) as tx:
        tx.execute(delete(_leases).where(_leases.c.caller == caller, _leases.c.holder == holder))


def is_held_by(tx: Transaction, caller: str, holder: str) -> bool:
    return _holder(tx, caller) == holder


def _holder(tx: Transaction, caller: str) -> str | None:
    return tx.execute(select(_leases.c.holder).where(_leases.c.caller == caller)).scalar()


def _next_expiry(tx: Transaction) -> int:
    return tx.now() + int(LEASE_SECONDS * 1e6)
