"""The messages that wallets have been asked to sign. Each can be used once, until it expires."""

from sqlalchemy import delete, insert, select

from keepmind.access.tables import challenges
from keepmind.store.database import Database, Transaction

# No caller can have this name.
_LOCK = "\nchallenges"


def now(db: Database) -> int:
    """Unix seconds on the clock that challenges expire by, which all nodes share."""
    with db.read() as tx:
        return tx.now() // 10**6


def add(db: Database, address: str, nonce: str, message: str, expires_at: int) -> None:
    """Record a challenge to an address, and drop the expired ones."""
    with db.write(_LOCK) as tx:
        tx.execute(delete(challenges).where(challenges.c.expires_at <= tx.now() // 10**6))
        tx.execute(insert(challenges).values((address, nonce, message, expires_at)))


def unexpired(db: Database, address: str, nonce: str | None, limit: int) -> dict[str, str]:
    """An address's newest open challenges, as messages by nonce. With `nonce`, only that one."""
    query = select(challenges.c.nonce, challenges.c.message).where(challenges.c.address == address)
    if nonce is not None:
        query = query.where(challenges.c.nonce == nonce)
    with db.read() as tx:
        query = query.where(challenges.c.expires_at > tx.now() // 10**6).order_by(challenges.c.expires_at.desc())
        return {row.nonce: row.message for row in tx.execute(query.limit(limit))}


def use(db: Database, address: str, nonce: str) -> bool:
    """Use a challenge up. Returns False if another request has used it already."""
    used = delete(challenges).where(challenges.c.address == address, challenges.c.nonce == nonce)
    with db.write(_LOCK) as tx:
        return bool(tx.execute(used).rowcount)


def remove_all(tx: Transaction, address: str) -> None:
    """Drop an address's challenges, so that no signature made so far can be traded for a token."""
    tx.execute(delete(challenges).where(challenges.c.address == address))
