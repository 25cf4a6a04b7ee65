"""What a model is shown of a stored message, whichever wire format the message came in."""

from typing import Any

from keepmind._util.checks import dump_json
from keepmind.contexts.blocks import defuse
from keepmind.messages.chat_completions import refusal_of
from keepmind.messages.content import json_object, text_for_model
from keepmind.messages.formats import read_part
from keepmind.messages.message import Message, MessageToolCall
from keepmind.messages.parts import CallPart, ImagePart, ReasoningPart, ResultPart
from keepmind.messages.prompt import MESSAGE_TOKENS, PromptMessage
from keepmind.messages.reasoning import PART_TYPE, fields_of
from keepmind.messages.tokens import estimate_tokens
from keepmind.messages.withheld import masked

_STOPPED = "[This reply was stopped before its end.]"


def prompt_messages_of(message: Message) -> list[PromptMessage]:
    """One for each tool result that the message holds, then one for the rest of it. What is withheld is masked."""
    message = masked(message)
    content, role = message.content, message.role
    if isinstance(content, str) and not (message.tool_calls or message.notes or message.name or message.tool_call_id):
        return [PromptMessage(message, role, content, MESSAGE_TOKENS + estimate_tokens(content))]
    parts: list[Any] = content if isinstance(content, list) else [content or refusal_of(message) or ""]
    if role == "tool":
        return [_result(message, message.tool_call_id, parts, bool(message.notes.get("error")))]
    results, rest, images, calls, reasoning = [], [], [], list(message.tool_calls), []
    for part in parts:
        found = read_part(part)
        if isinstance(found, ResultPart):
            results.append(_result(message, found.call_id, found.content, found.failed))
        elif isinstance(found, CallPart) and role == "assistant":
            calls.append(MessageToolCall(found.id, found.name, dump_json(found.arguments or {})))
        elif isinstance(found, ReasoningPart):
            reasoning += [part] if found.can_replay and role == "assistant" else []
        elif isinstance(found, ImagePart) and role == "user":
            images.append(found.url)
        else:
            rest.append(part)
    if message.tool_calls and (fields := fields_of(message.extra)):
        reasoning.append({"type": PART_TYPE, "fields": fields})
    text = text_for_model(rest)
    if (message.notes.get("stopped") or message.notes.get("broken_off")) and text.strip():
        text = f"{text}\n{_STOPPED}"
    shown = PromptMessage(message, role, text, 0, tuple(images), tuple(map(_well_formed, calls)), tuple(reasoning))
    return [*results, shown.changed()]


def _result(message: Message, call_id: str | None, content: object, failed: bool) -> PromptMessage:
    text = text_for_model(content)
    shown = defuse(text) if text.strip() else "(no output)"
    return PromptMessage(message, "tool", shown, call_id=call_id, failed=failed).changed()


def _well_formed(call: MessageToolCall) -> MessageToolCall:
    """Providers want arguments that are a JSON object, so any others are wrapped in one."""
    if json_object(call.arguments) is not None:
        return call
    wrapped = {"arguments": call.arguments} if call.arguments.strip() else {}
    return MessageToolCall(call.id, call.name, dump_json(wrapped))
