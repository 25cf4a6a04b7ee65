"""`connect`: a caller's handle on a server."""

from typing import Self

import httpx2

from keepmind._util.checks import check_caller
from keepmind.api.caller import Caller
from keepmind.backend.remote.client import remote_backend
from keepmind.backend.remote.connection import Connection
from keepmind.errors import Forbidden


class RemoteMemory:
    """A server's store as one token reaches it. It is `caller.memory`, which `Toolbox` and `Turns` take.

    Attributes:
        url: The server's address.
        settings: Those of the server's settings that handles read, as they were on connecting.
    """

    db = None

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._backend, self._name = remote_backend(connection)
        self.url = connection.url
        self.settings = self._backend.settings

    def caller(self, name: str) -> "RemoteCaller":
        """The token's caller.

        Args:
            name: Their name.

        Raises:
            Forbidden: It is another's name.
        """
        if check_caller(name) != self._name:
            raise Forbidden("A token reaches only its own caller. Connect with that caller's token.", param="caller")
        return RemoteCaller(self._backend, self._name, self)

    def close(self) -> None:
        """Close the connections to the server."""
        self._connection.close()

    def __repr__(self) -> str:
        return f"RemoteMemory({self.url!r})"


class RemoteCaller(Caller):
    """A `Caller` on a server. Get it from `connect`. Safe to share between threads."""

    def close(self) -> None:
        """Close the connections to the server. Leaving a `with` block does so too."""
        self.memory.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def connect(
    url: str, token: str, *, timeout: float = 30, retries: int = 2, http_client: httpx2.Client | None = None
) -> RemoteCaller:
    """The token's caller on a keepmind server, with the same methods, results and errors as `Memory.caller` gives.

    Args:
        url: The server's address, such as `https://memory.example.com`.
        token: From `keepmind token NAME`.
        timeout: Seconds that each attempt at a call may take.
        retries: Further attempts after a timeout, a broken connection or a rate limit. None stores anything twice.
        http_client: Your own client, for a proxy, a private certificate, or one pool for many tokens. It is not closed.

    Raises:
        InvalidInput: An argument is malformed, or there is no keepmind server at the address.
        Unauthorized: The token is expired, revoked or not that server's.
        Unreachable: No attempt got an answer. Every method can raise this too.

    Example:
        with keepmind.connect("https://memory.example.com", token) as alice:
            alice.facts.add("Uses pnpm")
    """
    connection = Connection(url, token, timeout, retries, http_client)
    try:
        memory = RemoteMemory(connection)
    except BaseException:
        connection.close()
        raise
    return memory.caller(memory._name)
