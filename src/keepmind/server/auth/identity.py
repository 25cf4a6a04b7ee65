"""Who is asking, and what they may do. The token alone decides."""

import asyncio
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from keepmind._util.checks import OWNER
from keepmind.access.tokens import TokenInfo
from keepmind.messages.responses import is_from_user_or_tool
from keepmind.server.auth.tokens import Tokens
from keepmind.server.http.refusals import Forbidden, Unauthorized
from keepmind.settings import ServerSettings


@dataclass(frozen=True)
class Identity:
    """The caller who sent a request, and their rights."""

    name: str
    full_access: bool
    """False if they may only chat. With `server.caller_access = "chat"`, that is everyone but the owner."""
    token: TokenInfo
    asked_channel: str | None = None
    """From the request's `X-Keepmind-Channel` header or `?channel=`."""

    @property
    def is_owner(self) -> bool:
        return self.name == OWNER

    def channel(self, asked: str | None = None) -> str | None:
        """The channel to use: the token's, else `asked` (from the body), else the one in the header or query."""
        return self.token.channel or asked or self.asked_channel

    def require_owner(self) -> None:
        """Raise `Forbidden` unless this is the owner."""
        if not self.is_owner:
            raise Forbidden("Only the owner may do this.")

    def require_full_access(self, what: str = "This", param: str | None = None) -> None:
        """Raise `Forbidden` if this caller may only chat. `what` is the subject of the error's sentence."""
        if not self.full_access:
            raise Forbidden(f"{what} is not open to you: on this server, callers may only chat.", param=param)

    def check_input(self, items: str | Iterable[object], param: str = "input") -> None:
        """Raise `Forbidden` if a caller who may only chat sends anything but user messages and tool results."""
        for item in () if isinstance(items, str) or self.full_access else items:
            if isinstance(item, Mapping) and not is_from_user_or_tool(item):
                self.require_full_access("Writing a message that is not the user's", param)


class _LookUps(threading.local):
    """For one thread's event loop: the token ids that wait for the next look-up, and the newest look-up's task."""

    waiting: set[str] | None = None
    latest: asyncio.Task[set[str]] | None = None


class Authenticator:
    """Checks each request's token, and asks the database whether it has been revoked.

    Requests that arrive while one look-up is running share the next one.
    """

    def __init__(self, tokens: Tokens, settings: ServerSettings) -> None:
        self._tokens = tokens
        self._open_to_all = settings.caller_access == "full"
        # Its own thread, so that signing in never waits behind other callers' work.
        self._thread = ThreadPoolExecutor(1, "keepmind-auth")
        self._look_ups = _LookUps()

    async def identify(self, authorization: str | None, asked_channel: str | None = None) -> Identity:
        """Read an Authorization header. Raises `Unauthorized` unless it holds a token that works."""
        scheme, _, token = (authorization or "").strip().partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Unauthorized("Send a token as `Authorization: Bearer TOKEN`. `keepmind token NAME` makes one.")
        info = self._tokens.read(token.strip())
        if not await self._is_living(info.id):
            raise Unauthorized("The token has been revoked.")
        return Identity(info.caller, self._open_to_all or info.caller == OWNER, info, asked_channel or None)

    async def _is_living(self, id: str) -> bool:
        state = self._look_ups
        if state.waiting is None or state.latest is None or state.latest.done():
            state.waiting = set()
            state.latest = asyncio.create_task(self._look_up(state.waiting, state.latest))
        state.waiting.add(id)
        return id in await asyncio.shield(state.latest)

    async def _look_up(self, ids: set[str], previous: asyncio.Task[set[str]] | None) -> set[str]:
        if previous is not None and not previous.done():
            await asyncio.wait([previous])
        # Or, under steady load, the chain of earlier tasks would never be freed.
        del previous
        self._look_ups.waiting = None
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._tokens.living, ids)
