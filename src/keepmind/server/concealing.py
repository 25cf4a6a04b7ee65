"""What one who may only chat is not shown: the memory tools' calls and results, and system messages."""

from dataclasses import replace
from typing import TypeVar

from keepmind.agent import values
from keepmind.agent.events import MemoryChanged, ToolCallFinished, ToolCallStarted, TurnEvent, TurnFinished
from keepmind.agent.values import Reply
from keepmind.conversations.message import Message, ToolCall
from keepmind.facts.references import MARKER, MEMORY_TOOLS
from keepmind.server.identity import Identity

HIDDEN = "[hidden]"
Call = TypeVar("Call", ToolCall, values.ToolCall)


def shown_message(who: Identity, message: Message) -> Message:
    if who.full_access:
        return message
    if message.role == "system":
        return replace(message, content=HIDDEN, name=None, metadata={}, extra={})
    if message.role != "assistant" and f'"{MARKER}' in str(message.content):
        return replace(message, content=HIDDEN)
    return replace(message, tool_calls=tuple(map(_concealed, message.tool_calls)))


def shown_reply(who: Identity, reply: Reply) -> Reply:
    if who.full_access:
        return reply
    return replace(reply, memory_changes=(), tool_calls=tuple(map(_concealed, reply.tool_calls)))


def shown_event(who: Identity, event: TurnEvent) -> TurnEvent | None:
    if who.full_access:
        return event
    if isinstance(event, ToolCallStarted | ToolCallFinished):
        return replace(event, call=_concealed(event.call))
    if isinstance(event, TurnFinished):
        return TurnFinished(shown_reply(who, event.reply))
    return None if isinstance(event, MemoryChanged) else event


def _concealed(call: Call) -> Call:
    result = {} if getattr(call, "result", None) is None else {"result": HIDDEN}
    return replace(call, arguments="{}", **result) if call.name in MEMORY_TOOLS else call  # type: ignore[arg-type]
