"""pydantic-ai's Chat Completions model, made to pass a server's reasoning out and back in as the server wrote it."""

from collections.abc import AsyncIterator, Mapping
from typing import Any, cast

from openai.types.chat import ChatCompletionChunk, ChatCompletionMessageParam
from pydantic_ai import messages as ai
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse

from keepmind.messages import reasoning
from keepmind.messages.content import Json

WIRE = "keepmind_wire"
"""The key in a pydantic-ai response's `metadata` for the Chat Completions message that it was made from."""
_DELTAS = "keepmind_reasoning_deltas"


class _Stream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        deltas: list[Json] = []
        self.provider_details = {**(self.provider_details or {}), _DELTAS: deltas}
        async for chunk in super().validate_chunks():
            if chunk.choices and chunk.choices[0].delta:
                deltas.append(reasoning.fields_of(chunk.choices[0].delta.model_extra or {}))
            yield chunk


class ChatServerModel(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream

    def _map_model_response(self, message: ai.ModelResponse) -> ChatCompletionMessageParam | None:
        mapped, wire = cast(Json | None, super()._map_model_response(message)), (message.metadata or {}).get(WIRE)
        if mapped and wire:
            mapped |= reasoning.fields_of(wire)
            for call, given in zip(mapped["tool_calls"], wire["tool_calls"], strict=True):
                call |= {key: given[key] for key in ("id", "extra_content") if key in given}
        return cast(ChatCompletionMessageParam | None, mapped)


def reasoning_of(response: ai.ModelResponse) -> Json:
    """The reasoning in a streamed answer, as the keys of a Chat Completions message."""
    deltas: list[Json] = (response.provider_details or {}).get(_DELTAS, [])
    found: Json = {}
    for key in reasoning.TEXT_FIELDS:
        if pieces := [delta[key] for delta in deltas if key in delta]:
            found[key] = "".join(pieces)
    if details := _joined([each for delta in deltas for each in delta.get(reasoning.DETAILS, ())]):
        found[reasoning.DETAILS] = details
    return found


def signatures_of(response: ai.ModelResponse) -> tuple[str | None, ...]:
    return tuple(reasoning.signature_of(call.provider_details or {}) for call in response.tool_calls)


def _joined(pieces: list[Any]) -> list[Json]:
    """OpenRouter streams the text of one detail in pieces, which share its type and index."""
    details: list[Json] = []
    for piece in (each for each in pieces if isinstance(each, Mapping)):
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(piece.get("type")))
        if key and details and all(details[-1].get(name) == piece.get(name) for name in ("type", "index")):
            text = f"{details[-1].get(key) or ''}{piece.get(key) or ''}"
            details[-1] |= {**{name: value for name, value in piece.items() if value}, key: text}
        else:
            details.append(dict(piece))
    return details
