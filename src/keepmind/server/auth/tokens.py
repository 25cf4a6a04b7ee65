"""Bearer tokens. Each is a signed JWT with a row of its own, so that any node sees a revocation at once."""

import functools
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import jwt
from sqlalchemy import delete, insert, select

from keepmind._util.checks import OWNER, check_caller, check_id, check_line
from keepmind.errors import InvalidInput, NotFound
from keepmind.server.http.refusals import Unauthorized
from keepmind.store.database import DEPLOYMENT
from keepmind.store.statement import Statement, among
from keepmind.store.tables import define

if TYPE_CHECKING:
    from keepmind.api.memory import Memory

_ALGORITHM = "HS256"
_LONGEST_LIFE = timedelta(days=3650)

_tokens = define("tokens", "id subject label channel created_at expires_at")
_LIVING = Statement(select(_tokens.c.id).where(among(_tokens.c.id, "ids")))


@dataclass(frozen=True)
class TokenInfo:
    """What is known of a token. The token itself is never stored."""

    id: str
    caller: str
    label: str | None
    channel: str | None
    created_at: datetime
    expires_at: datetime


class Tokens:
    """Issues, lists and revokes the tokens of one store."""

    def __init__(self, memory: "Memory") -> None:
        self._db = memory.db
        self._lifetime = timedelta(days=memory.settings.server.token_days)
        self._secret = memory.db.secret("token_secret")
        self._verified = functools.lru_cache(maxsize=10_000)(self._verify)

    def issue(
        self, name: str, *, owner: bool = False, channel: str | None = None, lifetime: timedelta | None = None
    ) -> str:
        """A token for the caller `name`. With `owner` it is the owner's, and `name` only labels it."""
        caller = OWNER if owner else check_caller(name)
        if caller == OWNER and not owner:
            raise InvalidInput(f"The name {OWNER} is reserved. Ask for an owner's token with --owner.", param="name")
        lifetime = self._lifetime if lifetime is None else lifetime
        if not timedelta(seconds=1) <= lifetime <= _LONGEST_LIFE:
            raise InvalidInput("A token's lifetime must be from a second to ten years.", param="lifetime")
        label = check_line(name, "name") if owner else None
        channel = None if channel is None else check_id(channel, "channel")
        id, now = f"tok_{secrets.token_hex(10)}", int(time.time())
        ends = now + int(lifetime.total_seconds())
        with self._db.write(DEPLOYMENT) as tx:
            tx.execute(delete(_tokens).where(_tokens.c.expires_at < now))
            tx.execute(insert(_tokens).values((id, caller, label, channel, now, ends)))
        claims = {"sub": caller, "jti": id, "iat": now, "exp": ends} | ({"channel": channel} if channel else {})
        return jwt.encode(claims, self._secret, _ALGORITHM)

    def read(self, token: str) -> TokenInfo:
        """Check the signature and the expiry, without the database. `living` says whether it is revoked."""
        info = self._verified(token)
        if info.expires_at.timestamp() <= time.time():
            raise Unauthorized("The token has expired. Get a new one.")
        return info

    def living(self, ids: Iterable[str]) -> set[str]:
        with self._db.read() as tx:
            return {row[0] for row in tx.run(_LIVING, ids=list(ids))}

    def list(self, caller: str | None = None) -> list[TokenInfo]:
        """The tokens that still work, oldest first."""
        query = select(*_tokens.c).where(_tokens.c.expires_at > int(time.time())).order_by("created_at", "id")
        if caller is not None:
            query = query.where(_tokens.c.subject == check_caller(caller))
        with self._db.read() as tx:
            rows = tx.execute(query).all()
        return [TokenInfo(r.id, r.subject, r.label, r.channel, _time(r.created_at), _time(r.expires_at)) for r in rows]

    def revoke(self, id_or_token: str) -> str:
        """Returns the token's id."""
        id = check_id(id_or_token, limit=8192)
        if id.count(".") == 2:
            try:
                id = self._verified(id).id
            except Unauthorized:
                raise NotFound("That token was not issued by this store.", param="id") from None
        with self._db.write(DEPLOYMENT) as tx:
            if not tx.execute(delete(_tokens).where(_tokens.c.id == id)).rowcount:
                raise NotFound(f"There is no token with the id {id!r:.40}.", param="id")
        return id

    def _verify(self, token: str) -> TokenInfo:
        # The expiry is checked on each use, and another node's clock may be ahead of this one's.
        options: jwt.types.Options = {"require": ["sub", "jti", "iat", "exp"], "verify_exp": False, "verify_iat": False}
        try:
            claims = jwt.decode(token, self._secret, [_ALGORITHM], options=options)
        except (jwt.InvalidTokenError, ValueError):
            raise Unauthorized("The token is not one of this server's.") from None
        times = _time(claims["iat"]), _time(claims["exp"])
        return TokenInfo(claims["jti"], claims["sub"], None, claims.get("channel"), *times)


def _time(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
