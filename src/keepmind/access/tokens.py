"""The record of each bearer token. A token works only while its record exists, so every node sees a revocation."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import delete, insert, select

from keepmind.access.tables import tokens
from keepmind.store.database import DEPLOYMENT, Database, Transaction
from keepmind.store.statement import Statement, among

Access = Literal["full", "chat"]

_EXISTING = Statement(select(tokens.c.id).where(among(tokens.c.id, "ids")))


@dataclass(frozen=True)
class TokenInfo:
    """What is known of a bearer token. The token itself is never stored.

    Attributes:
        id: Names the token in lists, and to `Tokens.revoke`. It cannot be used to sign in.
        caller: Who the token signs in as. It is "owner" for the owner's tokens.
        label: The name given to an owner's token. It is None for other tokens, and always from `Tokens.read`.
        channel: The channel whose tools the token is held to, if any.
        created_at: When it was issued, in UTC.
        expires_at: When it stops working, in UTC.
        access: "chat" if the token itself is held to chat access. A server's settings can hold others too.
    """

    id: str
    caller: str
    label: str | None
    channel: str | None
    created_at: datetime
    expires_at: datetime
    access: Access = "full"


def add(db: Database, token: TokenInfo) -> None:
    """Record a new token, and drop the records of those that had expired when it was made."""
    created_at, expires_at = int(token.created_at.timestamp()), int(token.expires_at.timestamp())
    row = (token.id, token.caller, token.label, token.channel, created_at, expires_at, int(token.access == "chat"))
    with db.write(DEPLOYMENT) as tx:
        tx.execute(delete(tokens).where(tokens.c.expires_at < created_at))
        tx.execute(insert(tokens).values(row))


def existing(db: Database, ids: Iterable[str]) -> set[str]:
    """Those of `ids` that have a record."""
    return {row[0] for row in db.read_once(_EXISTING, ids=list(ids))}


def exists(tx: Transaction, id: str) -> bool:
    """Whether the token has a record."""
    return bool(tx.run(_EXISTING, ids=[id]))


def unexpired(db: Database, now: int, caller: str | None = None) -> list[TokenInfo]:
    """The tokens that expire after `now` (Unix seconds), oldest first: one caller's, or everyone's."""
    query = select(*tokens.c).where(tokens.c.expires_at > now).order_by("created_at", "id")
    if caller is not None:
        query = query.where(tokens.c.subject == caller)
    with db.read() as tx:
        rows = tx.execute(query).all()
    return [
        TokenInfo(id, subject, label, channel, utc(created_at), utc(expires_at), "chat" if chat_only else "full")
        for id, subject, label, channel, created_at, expires_at, chat_only in rows
    ]


def remove(db: Database, id: str) -> bool:
    """Delete a token's record. Returns whether there was one."""
    with db.write(DEPLOYMENT) as tx:
        return bool(tx.execute(delete(tokens).where(tokens.c.id == id)).rowcount)


def remove_all(tx: Transaction, caller: str) -> None:
    """Delete the records of all of a caller's tokens."""
    tx.execute(delete(tokens).where(tokens.c.subject == caller))


def utc(seconds: int) -> datetime:
    """Unix seconds as a time in UTC."""
    return datetime.fromtimestamp(seconds, UTC)
