"""What a span says of a request to a model."""

from contextlib import AbstractContextManager

from keepmind._util import tracing
from keepmind.models.protocol import ModelRequest, ModelResponse
from keepmind.models.values import Usage


def request_span(name: str, request: ModelRequest) -> AbstractContextManager[tracing.Span]:
    """`name` is `provider:model`, or whatever a developer has called a model of their own."""
    provider, _, model = name.partition(":") if ":" in name else ("custom", "", name)
    attributes = {
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model,
        "gen_ai.request.stream": True,
        "gen_ai.request.max_tokens": request.sampling.max_output_tokens,
        "gen_ai.request.temperature": request.sampling.temperature,
        "gen_ai.request.top_p": request.sampling.top_p,
        "keepmind.purpose": request.purpose,
    }
    return tracing.span("chat", model, attributes, client=True)


def of_response(response: ModelResponse) -> dict[str, object]:
    reason = "length" if response.truncated else "tool_call" if response.tool_calls else "stop"
    return {"gen_ai.response.finish_reasons": [reason], **of_usage(response.usage)}


def of_usage(usage: Usage) -> dict[str, object]:
    """Nothing, where nothing was counted."""
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens or None,
        "gen_ai.usage.output_tokens": usage.output_tokens or None,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
    }
