"""The awaited twin of each handle, made from its class. A twin runs the handle's own method in a thread."""

import functools
import inspect
import threading
from collections.abc import Callable, Generator, Iterator
from typing import Any, ClassVar, Self, get_type_hints

import anyio.to_thread

from keepmind import api
from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation
from keepmind.api.conversations import Conversations
from keepmind.api.facts import Facts
from keepmind.api.memory import Memory
from keepmind.api.remote import RemoteCaller
from keepmind.api.suggestions import Suggestions
from keepmind.api.toolbox import Toolbox
from keepmind.api.turns import Turns
from keepmind.values import Page

PUBLIC_HANDLES: tuple[type, ...] = (
    Memory,
    Caller,
    RemoteCaller,
    Conversations,
    Conversation,
    Facts,
    Suggestions,
    Toolbox,
    Turns,
)
"""`keepmind.aio` has their names. Any other handle gets its twin when one of these returns it."""

NOT_AWAITED = frozenset(
    ("Conversation.created_at", "Memory.backlog", "Memory.caller", "RemoteMemory.caller", "Toolbox.channels")
)
"""The methods and properties that never touch the store."""


class Twin:
    """Its handle is made on first use, since opening a store or greeting a server blocks."""

    _kind: ClassVar[type]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        inspect.signature(self._kind).bind(*args, **kwargs)
        self._start(lambda: _with_handles(self._kind, args, kwargs))

    def _start(self, make: Callable[[], Any]) -> None:
        self._make, self._lock = make, threading.Lock()
        self._made: Any = None

    def _handle(self) -> Any:
        with self._lock:
            if self._made is None:
                self._made = self._make()
            return self._made

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return awaited(getattr(self._handle(), name))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Twin) and self._handle() == other._handle()

    def __hash__(self) -> int:
        return hash(self._handle())

    def __repr__(self) -> str:
        return f"<aio {type(self).__name__}, not opened>" if self._made is None else f"<aio {self._made!r}>"


class _Opening(Twin):
    """For the handles that are context managers."""

    async def __aenter__(self) -> Self:
        await _in_thread(self._handle)
        return self

    async def __aexit__(self, *exception: object) -> None:
        with anyio.CancelScope(shield=True):
            await _in_thread(lambda: self._handle().close())

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()


def made_by(kind: type, make: Callable[[], Any]) -> Twin:
    """The twin of the handle that `make` will return."""
    twin = Twin.__new__(twin_of(kind))
    twin._start(make)
    return twin


def is_handle_class(kind: object) -> bool:
    return inspect.isclass(kind) and kind.__module__.startswith(f"{api.__name__}.")


def awaited(handle: Any) -> Any:
    """The awaited form of a handle, on the same store. One that is awaited already is returned as it is.

    Args:
        handle: A `Memory`, a `Caller`, a `Conversation` or the like, local or remote.

    Example:
        await keepmind.aio.awaited(alice).facts.add("Uses pnpm")
    """
    kind: type = type(handle)
    if is_handle_class(kind):
        twin = made_by(kind, lambda: handle)
        twin._made = handle
        return twin
    if kind is Page and handle and is_handle_class(type(handle[0])):
        return Page(tuple(map(awaited, handle)), handle.cursor)
    return handle


def blocking(handle: Any) -> Any:
    """The ordinary form of a handle, on the same store. One that is not awaited is returned as it is.

    Args:
        handle: A handle from `keepmind.aio`.

    Example:
        agent = Agent(keepmind.aio.blocking(memory))
    """
    return handle._handle() if isinstance(handle, Twin) else handle


def members_of(kind: type) -> dict[str, Any]:
    """The public methods and properties that the class itself defines."""
    public = ((name, member) for name, member in vars(kind).items() if not name.startswith("_"))
    return {name: member for name, member in public if inspect.isfunction(member) or isinstance(member, property)}


def is_awaited(kind: type, name: str) -> bool:
    """A property that only gives another handle is not."""
    getter = getattr(vars(kind)[name], "fget", None)
    gives_handle = getter and is_handle_class(get_type_hints(getter)["return"])
    return not gives_handle and f"{kind.__name__}.{name}" not in NOT_AWAITED


@functools.cache
def twin_of(kind: type) -> type[Twin]:
    bases = [twin_of(base) for base in kind.__bases__ if is_handle_class(base)]
    bases += [_Opening] if "__enter__" in vars(kind) else []
    members = {name: _twin_member(kind, name, member) for name, member in members_of(kind).items()}
    about = {"_kind": kind, "__doc__": kind.__doc__, "__module__": __package__}
    return type(kind.__name__, tuple(bases) or (Twin,), members | about)


def _twin_member(kind: type, name: str, member: Any) -> Any:
    function: Any = member.fget if isinstance(member, property) else member

    @functools.wraps(function)
    def at_once(self: Twin, *args: Any, **kwargs: Any) -> Any:
        handle = self._handle()
        result = _with_handles(functools.partial(function, handle), args, kwargs)
        return self if result is handle else awaited(result)

    @functools.wraps(function)
    async def later(self: Twin, *args: Any, **kwargs: Any) -> Any:
        return await _in_thread(functools.partial(at_once, self, *args, **kwargs))

    method = later if is_awaited(kind, name) else at_once
    return property(method) if isinstance(member, property) else method


def _with_handles(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(*map(_unwrapped, args), **{name: _unwrapped(value) for name, value in kwargs.items()})


def _unwrapped(value: Any) -> Any:
    if isinstance(value, Iterator):
        return map(blocking, value)
    if isinstance(value, list | tuple | set | frozenset | Page) and any(isinstance(each, Twin) for each in value):
        return [blocking(each) for each in value]
    return blocking(value)


async def _in_thread(work: Callable[[], Any]) -> Any:
    """Not `asyncio.to_thread`: a few slow calls would fill the loop's small pool, which also looks up host names."""
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
