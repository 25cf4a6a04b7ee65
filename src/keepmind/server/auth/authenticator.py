"""Turning a request's token, the server's own or a company's, into an identity. That takes one SQL statement."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

from keepmind._util.checks import OWNER
from keepmind.access import logins, tokens
from keepmind.access.tokens import TokenInfo, utc
from keepmind.api.memory import Memory
from keepmind.errors import InvalidInput
from keepmind.jobs.threads import in_thread
from keepmind.server.auth.company_tokens import CompanyTokens
from keepmind.server.auth.identity import Identity
from keepmind.server.auth.shared_look_ups import SharedLookUps
from keepmind.server.auth.tokens import Tokens
from keepmind.server.http.refusals import Unauthorized
from keepmind.store import callers
from keepmind.store.database import Transaction

_REVOKED = "The token has been revoked."


class Authenticator:
    """Checks each request's token, and asks the database whether it has been revoked."""

    def __init__(self, memory: Memory, own: Tokens) -> None:
        self._db = memory.db
        settings = self._settings = memory.settings.server
        for channel in set(settings.chat_channels) - memory.settings.tools.channels.keys():
            raise InvalidInput(f"server.chat_channels has {channel!r:.80}, which is not in tools.channels.")
        # Its own thread, so that signing in never waits behind other callers' work.
        thread = ThreadPoolExecutor(1, "keepmind-auth")
        self._own, self._living = own, SharedLookUps(own.living, thread)
        self._company = _CompanySignIn(memory, thread) if settings.oidc.issuer else None

    async def identify(self, authorization: str | None, asked_channel: str | None = None) -> Identity:
        """Read an Authorization header.

        Raises:
            Unauthorized: It holds no token that works.
            IssuerUnavailable: It holds a company's token, which cannot be checked now.
        """
        scheme, _, token = (authorization or "").strip().partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise Unauthorized("Send a token as `Authorization: Bearer TOKEN`. `keepmind token NAME` makes one.")
        if self._company and not self._own.looks_own(token):
            info = await self._company.sign_in(token)
            return Identity(info.caller, self._has_full_access(info), info, asked_channel or None, login=info.id)
        info = self._own.read(token)
        if info.id not in await self._living.including(info.id):
            raise Unauthorized(_REVOKED)
        return Identity(info.caller, self._has_full_access(info), info, asked_channel or None)

    @contextlib.contextmanager
    def while_token_lives(self, who: Identity | None) -> Iterator[None]:
        """In this block, and the tasks that it starts, the caller is created only if their token still works.

        A request can be let in before its caller is erased, and write afterwards. Such a write finds no conversation,
        or has to create the caller again. So checking there is enough, and costs other writes nothing.
        """
        earlier = callers.before_creating.set(partial(self._require_living, who) if who else None)
        try:
            yield
        finally:
            callers.before_creating.reset(earlier)

    def _require_living(self, who: Identity, tx: Transaction, caller: str) -> None:
        # A sync may write to another store, which knows nothing of this one's tokens.
        if caller != who.name or tx.connection.engine is not self._db.kind.engine:
            return
        if who.login is None:
            is_living = tokens.exists(tx, who.token.id)
        else:
            login = logins.get(tx, who.login)
            is_living = login.caller == caller and not login.has_ended(int(who.token.created_at.timestamp()))
        if not is_living:
            raise Unauthorized(_REVOKED)

    def _has_full_access(self, token: TokenInfo) -> bool:
        if token.access == "chat" or token.channel in self._settings.chat_channels:
            return False
        return self._settings.caller_access == "full" or token.caller == OWNER


class _CompanySignIn:
    """Finds the caller of a company's token, and makes one for a new subject."""

    def __init__(self, memory: Memory, thread: Executor) -> None:
        self._db, self._settings = memory.db, memory.settings.server.oidc
        self._tokens, self._ids = CompanyTokens(self._settings), logins.SubjectIds(self._db, self._settings)
        self._logins = SharedLookUps(partial(logins.find, self._db), thread)

    async def sign_in(self, text: str) -> TokenInfo:
        """The `id` of the result is the subject's. Without an `iat`, it counts as older than any other token."""
        token = await self._tokens.read(text)
        id, issued_at = self._ids.of(token.subject), token.issued_at
        login = (await self._logins.including(id)).get(id) or logins.Login(id)
        is_ahead = (issued_at or 0) > max(time.time(), login.newest_issue)
        if (login.caller is None or is_ahead) and not login.has_ended(issued_at):
            login = await in_thread(logins.admit, self._db, id, issued_at)
        if login.caller is None or login.has_ended(issued_at):
            raise Unauthorized(_REVOKED if issued_at else f"{_REVOKED} Only one with a later iat can be accepted.")
        return TokenInfo(
            id, login.caller, None, None, utc(issued_at or 0), utc(token.expires_at), self._settings.access
        )
