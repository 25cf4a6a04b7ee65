"""A turn's reply, put together from its messages."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from keepmind.messages.message import Message
from keepmind.messages.tool_values import ToolCall
from keepmind.turns.values import Reply, Turn


def reply_of(turn: Turn, output: Sequence[Message]) -> Reply:
    results = {message.tool_call_id: message for message in output if message.role == "tool"}
    calls = tuple(
        finished(ToolCall(call.id, call.name, call.arguments), results.get(call.id))
        for message in output
        for call in message.tool_calls
    )
    pending = tuple(call for call in calls if call.result is None) if turn.status == "requires_action" else ()
    text = "\n\n".join(message.text for message in output if message.role == "assistant" and message.text)
    return Reply(text, turn.status, turn.usage, turn, tool_calls=calls, pending_calls=pending)


def finished(call: ToolCall, result: Message | None) -> ToolCall:
    if result is None:
        return call
    notes = result.notes
    return replace(
        call,
        result=result.text,
        is_error=notes.get("error", False),
        live=notes.get("live", False),
        started_at=datetime.fromisoformat(notes["started_at"]) if notes.get("started_at") else None,
        duration=notes.get("duration"),
    )
