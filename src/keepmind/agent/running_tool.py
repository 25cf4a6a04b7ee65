"""Telling an agent's own tool whom it runs for. The model has no say in that."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation
from keepmind.errors import InvalidInput


@dataclass(frozen=True)
class ToolContext:
    """The turn that a tool runs in.

    Attributes:
        caller: Whose turn it is. On a server, the token decides that.
        chat: Its conversation, or `None` for a turn that has none.
        turn_id: The id of its record.
        channel: The channel that chose its tools, if any.
    """

    caller: Caller
    chat: Conversation | None
    turn_id: str
    channel: str | None = None


_current: ContextVar[ToolContext] = ContextVar("keepmind_tool_context")


def tool_context() -> ToolContext:
    """The caller and the conversation that the running tool was called for.

    It works in plain and async tools, and in whatever they call or await.

    Raises:
        InvalidInput: No `Agent` is running a tool here.

    Example:
        def open_orders() -> list[str]:
            return orders_of(tool_context().caller.name)
    """
    if (context := _current.get(None)) is None:
        raise InvalidInput("tool_context() works only inside a tool that an Agent is running.")
    return context


@contextmanager
def running_for(context: ToolContext) -> Iterator[None]:
    token = _current.set(context)
    try:
        yield
    finally:
        _current.reset(token)
