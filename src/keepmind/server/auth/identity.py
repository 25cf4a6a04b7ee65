"""Who is asking, and what they may do. The token alone decides."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from keepmind._util.checks import OWNER
from keepmind.access.tokens import TokenInfo
from keepmind.messages.responses import is_from_user_or_tool
from keepmind.server.http.refusals import Forbidden


@dataclass(frozen=True)
class Identity:
    """The caller who sent a request, and their rights."""

    name: str
    full_access: bool
    """False if they may only chat. The token can say so, and so can the server's settings."""
    token: TokenInfo
    asked_channel: str | None = None
    """From the request's `X-Keepmind-Channel` header or `?channel=`."""
    login: str | None = None
    """For a company's token, the id of its subject."""

    @property
    def is_owner(self) -> bool:
        """An owner's token that is held to chat access has the owner's conversations, and none of the rights."""
        return self.name == OWNER and self.full_access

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
            raise Forbidden(f"{what} is not open to you: your token may only chat.", param=param)

    def check_input(self, items: str | Iterable[object], param: str = "input") -> None:
        """Raise `Forbidden` if a caller who may only chat sends anything but user messages and tool results."""
        for item in () if isinstance(items, str) or self.full_access else items:
            if isinstance(item, Mapping) and not is_from_user_or_tool(item):
                self.require_full_access("Writing a message that is not the user's", param)
