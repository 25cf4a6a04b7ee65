"""The same API as `keepmind`, with every call that touches the store awaited.

Example:
    async with keepmind.aio.Memory("memory.db") as memory:
        chat = await memory.caller("alice").conversations.open("ticket-42")
        await chat.append([{"role": "user", "content": "The parcel arrived damaged."}])
        print(await chat.message_count)
"""

# Editors and type checkers read `__init__.pyi`, which scripts/aio_stub.py writes from the same handles.

import functools
from typing import Any

from keepmind.aio import twins
from keepmind.aio.twins import awaited, blocking
from keepmind.api import remote

globals().update({kind.__name__: twins.twin_of(kind) for kind in twins.PUBLIC_HANDLES})
__all__ = ["awaited", "blocking", "connect", *(kind.__name__ for kind in twins.PUBLIC_HANDLES)]


@functools.wraps(remote.connect, assigned=("__annotations__",))
def connect(*args: Any, **kwargs: Any) -> Any:
    """`keepmind.connect`, for `async with` or `await`. Without either, the first use greets the server and blocks."""
    return twins.made_by(remote.RemoteCaller, functools.partial(remote.connect, *args, **kwargs))
