"""Hiding memory tools' calls, system messages and providers' errors from callers who may only chat."""

from dataclasses import replace
from typing import TypeVar

from keepmind.agent import events
from keepmind.errors import KeepmindError, ModelError
from keepmind.messages import anthropic, reasoning
from keepmind.messages.message import Message, MessageToolCall
from keepmind.messages.references import ENTRIES_GONE, MARKER, MEMORY_TOOLS
from keepmind.messages.tool_values import ToolCall
from keepmind.server.auth.identity import Identity
from keepmind.turns.values import Reply

HIDDEN = "[hidden]"
# Replaces a provider's error message, which can quote the prompt.
_MODEL_FAILED = "The model failed to answer."
Call = TypeVar("Call", MessageToolCall, ToolCall)


def shown_message(who: Identity, message: Message) -> Message:
    """The message as this caller may see it."""
    if who.full_access:
        return message
    if message.role == "system":
        return replace(message, content=HIDDEN, name=None, metadata={}, extra={})
    if message.role != "assistant" and f'"{MARKER}' in str(message.content):
        return replace(message, content=HIDDEN, notes={k: v for k, v in message.notes.items() if k != ENTRIES_GONE})
    content = list(map(_concealed_part, message.content)) if isinstance(message.content, list) else message.content
    # A model's reasoning quotes its instructions and the facts.
    extra = reasoning.without_text(message.extra)
    return replace(message, content=content, tool_calls=tuple(map(_concealed_call, message.tool_calls)), extra=extra)


def shown_reply(who: Identity, reply: Reply) -> Reply:
    """The reply as this caller may see it."""
    if who.full_access:
        return reply
    return replace(reply, memory_changes=(), tool_calls=tuple(map(_concealed_call, reply.tool_calls)))


def shown_event(who: Identity, event: events.TurnEvent) -> events.TurnEvent | None:
    """The event as this caller may see it, or None if they may not see it at all."""
    if who.full_access:
        return event
    if isinstance(event, events.ToolCallStarted | events.ToolCallFinished):
        return replace(event, call=_concealed_call(event.call))
    if isinstance(event, events.TurnFinished):
        return events.TurnFinished(shown_reply(who, event.reply))
    if isinstance(event, events.CompactionFinished) and event.error:
        return replace(event, error=_MODEL_FAILED)
    if isinstance(event, events.Notice) and event.code == "compaction_failed":
        return replace(event, message="No summary could be written, so older messages may be left out.")
    return None if isinstance(event, events.MemoryChanged) else event


def shown_error(who: Identity, error: KeepmindError) -> KeepmindError:
    """The error as this caller may see it."""
    return ModelError(_MODEL_FAILED) if isinstance(error, ModelError) and not who.full_access else error


def _concealed_part(part: object) -> object:
    """Anthropic's format puts a tool call among the parts of a message's content."""
    return anthropic.rewrite_part(part, lambda call: {} if call.name in MEMORY_TOOLS else None, lambda result: result)


def _concealed_call(call: Call) -> Call:
    result = {} if getattr(call, "result", None) is None else {"result": HIDDEN}
    return replace(call, arguments="{}", **result) if call.name in MEMORY_TOOLS else call  # type: ignore[arg-type]
