"""Bearer tokens. Each is a signed JWT, which works only while the store has its record."""

import functools
import secrets
import time
from collections.abc import Iterable
from datetime import timedelta

import jwt

from keepmind._util.checks import OWNER, check_caller, check_id, check_line
from keepmind.access import served_channels
from keepmind.access import tokens as records
from keepmind.access.tokens import Access, TokenInfo, utc
from keepmind.api.memory import Memory
from keepmind.errors import InvalidInput, NotFound
from keepmind.server.http.refusals import Unauthorized
from keepmind.tools.switches import check_channel_among

_ALGORITHM = "HS256"
_LONGEST_LIFETIME = timedelta(days=3650)


class Tokens:
    """Issues, lists and revokes the bearer tokens of one store. They work on every server that uses that store.

    Args:
        memory: The open store. Its setting `server.token_days` is the default lifetime of a token.

    Example:
        tokens = Tokens(memory)
        token = tokens.issue("alice")
        headers = {"Authorization": f"Bearer {token}"}
        tokens.revoke(token)
    """

    def __init__(self, memory: Memory) -> None:
        self._db = memory.db
        self._lifetime = timedelta(days=memory.settings.server.token_days)
        self._tools = memory.settings.tools
        self._secret = memory.db.secret("token_secret")
        self._header = jwt.encode({}, self._secret, _ALGORITHM).partition(".")[0] + "."
        self._decode_cached = functools.lru_cache(maxsize=10_000)(self._decode)

    def issue(
        self,
        name: str,
        *,
        owner: bool = False,
        channel: str | None = None,
        lifetime: timedelta | None = None,
        access: Access = "full",
    ) -> str:
        """Make a token.

        Args:
            name: The caller that the token signs in as. With `owner`, it is only a label.
            owner: Make a token for the owner, who can reach every caller's data.
            channel: Hold the token to this channel's tools, whatever channel a request names. It must be in
                `tools.channels`: this memory's, or if it has none, those of the server that last started on the store.
            lifetime: From one second to ten years. The default is `server.token_days`.
            access: "chat" holds the token to turns and its own transcripts, even if it is the owner's.

        Returns:
            The token. It is not stored, so it cannot be shown again.

        Raises:
            InvalidInput: An argument is not valid, or `name` is "owner" and `owner` is False.
            LimitExceeded: The name or the channel is too long.

        Example:
            token = tokens.issue("alice", channel="web", lifetime=timedelta(hours=12))
        """
        caller = OWNER if owner else check_caller(name)
        if caller == OWNER and not owner:
            raise InvalidInput(f"The name {OWNER} is reserved. Ask for an owner's token with --owner.", param="name")
        lifetime = self._lifetime if lifetime is None else lifetime
        if not timedelta(seconds=1) <= lifetime <= _LONGEST_LIFETIME:
            raise InvalidInput("A token's lifetime must be from a second to ten years.", param="lifetime")
        label = check_line(name, "name") if owner else None
        channel = None if channel is None else check_id(channel, "channel")
        if channel is not None:
            self._check_channel(channel)
        if access not in ("full", "chat"):
            raise InvalidInput(f"access must be full or chat, not {access!r:.40}.", param="access")
        id, now = f"tok_{secrets.token_hex(10)}", int(time.time())
        ends = now + int(lifetime.total_seconds())
        records.add(self._db, TokenInfo(id, caller, label, channel, utc(now), utc(ends), access))
        claims = {"sub": caller, "jti": id, "iat": now, "exp": ends} | ({"channel": channel} if channel else {})
        return jwt.encode(claims | ({"access": access} if access == "chat" else {}), self._secret, _ALGORITHM)

    def looks_own(self, token: str) -> bool:
        """Whether a token has the form of those that `issue` makes. This proves nothing: see `read`.

        Args:
            token: Any bearer token.
        """
        return token.startswith(self._header)

    def read(self, token: str) -> TokenInfo:
        """Check a token's signature and expiry, without the database. A revoked token passes: see `living`.

        Args:
            token: A token as `issue` returned it.

        Returns:
            What the token says of itself. Its `label` is None, because only `list` has labels.

        Raises:
            KeepmindError: With the code "unauthorized", if the token has expired or is not from this store.

        Example:
            info = tokens.read(token)
            works = info.id in tokens.living([info.id])
        """
        info = self._decode_cached(token)
        if info.expires_at.timestamp() <= time.time():
            raise Unauthorized("The token has expired. Get a new one.")
        return info

    def living(self, ids: Iterable[str]) -> set[str]:
        """Find which tokens have not been revoked. This does not check expiry: see `read`.

        Args:
            ids: The ids of tokens.

        Returns:
            Those of the ids that the store still has.
        """
        return records.existing(self._db, ids)

    def list(self, caller: str | None = None) -> list[TokenInfo]:
        """List the tokens that are neither expired nor revoked, oldest first.

        Args:
            caller: List only this caller's tokens. The default is everyone's.

        Raises:
            InvalidInput: `caller` is not a valid name.
        """
        return records.unexpired(self._db, int(time.time()), None if caller is None else check_caller(caller))

    def revoke(self, id_or_token: str) -> str:
        """Make a token stop working, at once and on every server.

        Args:
            id_or_token: The token's id, or the token itself.

        Returns:
            The token's id.

        Raises:
            InvalidInput: `id_or_token` is empty or is not text.
            NotFound: The store has no such token, or it has been revoked already.
        """
        id = check_id(id_or_token, limit=8192)
        if id.count(".") == 2:
            try:
                id = self._decode_cached(id).id
            except Unauthorized:
                raise NotFound("That token was not issued by this store.", param="id") from None
        if not records.remove(self._db, id):
            raise NotFound(f"There is no token with the id {id!r:.40}.", param="id")
        return id

    def _check_channel(self, channel: str) -> None:
        known = list(self._tools.channels) or served_channels.read(self._db)
        if not known:
            raise InvalidInput(
                f"There is no channel {channel!r:.80} in tools.channels. None is set here, or was when a server last "
                "started on this store. Use the settings that have it: on the command line, with --config.",
                param="channel",
            )
        check_channel_among(known, channel)

    def _decode(self, token: str) -> TokenInfo:
        # The result is cached, so `read` checks the expiry. `iat` is not checked: another node's clock may be ahead.
        options: jwt.types.Options = {"require": ["sub", "jti", "iat", "exp"], "verify_exp": False, "verify_iat": False}
        try:
            claims = jwt.decode(token, self._secret, [_ALGORITHM], options=options)
        except (jwt.InvalidTokenError, ValueError):
            raise Unauthorized("The token is not one of this server's.") from None
        times = utc(claims["iat"]), utc(claims["exp"])
        return TokenInfo(
            claims["jti"], claims["sub"], None, claims.get("channel"), *times, claims.get("access", "full")
        )
