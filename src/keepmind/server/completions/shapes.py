"""A turn as a chat completion, whole or in chunks."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from keepmind.agent import Notice, Reply, Turn, Usage
from keepmind.messages.chat_completions import write_call
from keepmind.messages.content import Json
from keepmind.messages.message import MessageToolCall
from keepmind.server.http.shapes import Shape

FinishReason = Literal["stop", "length", "tool_calls"]
_FINISH_REASONS: dict[str, FinishReason] = {"requires_action": "tool_calls", "incomplete": "length"}


class CompletionMessage(Shape):
    role: Literal["assistant"] = "assistant"
    content: str | None
    refusal: None = None
    tool_calls: list[Json] | None = Field(None, description="The calls to the client's own tools.")


class CompletionChoice(Shape):
    index: int = 0
    message: CompletionMessage
    finish_reason: FinishReason
    logprobs: None = None


class CompletionUsage(Shape):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int]


class CompletionNotice(Shape):
    code: str
    message: str


class CompletionNotes(Shape):
    """What keepmind adds to OpenAI's shape."""

    conversation_id: str | None
    notices: list[CompletionNotice]


class ChatCompletion(Shape):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[CompletionChoice]
    usage: CompletionUsage
    keepmind: CompletionNotes


def completion_of(reply: Reply, text: str, notices: Sequence[Notice]) -> ChatCompletion:
    calls = [write_call(MessageToolCall(call.id, call.name, call.arguments)) for call in reply.pending_calls]
    message = CompletionMessage(content=text or (None if calls else ""), tool_calls=calls or None)
    told = [CompletionNotice.model_validate(notice) for notice in notices]
    return ChatCompletion(
        **_head(reply.turn),
        choices=[CompletionChoice(message=message, finish_reason=_FINISH_REASONS.get(reply.status, "stop"))],
        usage=_usage(reply.usage),
        keepmind=CompletionNotes(conversation_id=reply.turn.conversation_id, notices=told),
    )


def chunk(turn: Turn, delta: Json, finish_reason: FinishReason | None = None) -> Json:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason, "logprobs": None}
    return {**_head(turn), "object": "chat.completion.chunk", "choices": [choice]}


def last_chunks(turn: Turn, completion: ChatCompletion, *, with_usage: bool) -> list[Json]:
    """All of a completion but its text."""
    (choice,) = completion.choices
    calls = enumerate(choice.message.tool_calls or ())
    chunks = [chunk(turn, {"tool_calls": [{"index": index, **call}]}) for index, call in calls]
    chunks.append({**chunk(turn, {}, choice.finish_reason), "keepmind": completion.keepmind.model_dump()})
    return (
        [*chunks, {**chunk(turn, {}), "choices": [], "usage": completion.usage.model_dump()}] if with_usage else chunks
    )


def _head(turn: Turn) -> Json:
    return {"id": turn.id, "created": int(turn.started_at.timestamp()), "model": turn.model}


def _usage(usage: Usage) -> CompletionUsage:
    return CompletionUsage(
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        total_tokens=usage.total_tokens,
        prompt_tokens_details={"cached_tokens": usage.cached_tokens},
    )
