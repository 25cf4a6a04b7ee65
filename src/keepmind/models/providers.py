"""OpenAI, Anthropic, Ollama and OpenAI-compatible servers, through pydantic-ai's direct API."""

import asyncio
import hashlib
import inspect
import json
import os
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import httpx2
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelContextWindowExceededError, ModelEmptyResponseError, ModelHTTPError
from pydantic_ai.models import Model as AiModel
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings as AiSettings
from pydantic_ai.tools import ToolDefinition

from keepmind.errors import ModelError
from keepmind.jobs.side_loops import on_a_side_loop
from keepmind.messages import reasoning
from keepmind.messages.chat_completions import SYSTEM_ROLES
from keepmind.messages.prompt import CLOSER, OPENER
from keepmind.messages.tool_values import ToolCall
from keepmind.models import ollama, refusals
from keepmind.models.addresses import address_of
from keepmind.models.protocol import ContextOverflow, ModelRequest, ModelResponse
from keepmind.models.values import Usage
from keepmind.settings import ModelSettings

_KEY_VARIABLES = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
# The other providers run open models, whose chat templates can be strict about the order of roles.
_HOSTED = ("openai", "anthropic")
# Converting so many messages, if none has an image, holds an event loop for about a millisecond.
_FEW_MESSAGES = 48


class ProviderModel:
    """One configured model. Each request has its own connection, so that any event loop may use it."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self.name = settings.name or ""
        self._provider, _, self._model = self.name.partition(":")
        self._address = address_of(settings)
        if self._provider == "ollama" and not httpx2.URL(self._address).path.strip("/"):
            self._address = self._address.rstrip("/") + "/v1"
        self._key = self._find_key()
        self._tls = httpx2.create_ssl_context()
        known_window = self._connect(self._http()).profile.get("context_window")
        # A local server's window is whatever it was started with, not what the model could do.
        self.context_window = settings.context_window or (known_window if self._provider in _HOSTED else None)

    async def real_window(self) -> int | None:
        """The window that the server really gives the model, if it is one that would not refuse a longer request."""
        if self._provider != "ollama":
            return None
        async with self._http() as http:
            http.base_url = self._address.rstrip("/").removesuffix("/v1")
            http.headers["Authorization"] = f"Bearer {self._key}"
            http.timeout = self._timeout()
            return await ollama.loaded_window(http, self._model)

    def stream(self, request: ModelRequest) -> AsyncGenerator[str | ModelResponse, None]:
        messages = request.messages
        is_small = len(messages) <= _FEW_MESSAGES and not any(isinstance(m.get("content"), list) for m in messages)
        return self._stream(request) if is_small else on_a_side_loop(self._stream(request))

    async def _stream(self, request: ModelRequest) -> AsyncGenerator[str | ModelResponse, None]:
        tools = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=dict(tool.parameters), strict=False
            )
            for tool in request.tools
        ]
        try:
            async with (
                self._http() as http,
                model_request_stream(
                    self._connect(http),
                    _to_pydantic_ai(request, self._provider),
                    model_settings=self._options(request),
                    model_request_parameters=ModelRequestParameters(function_tools=tools),
                    instrument=False,
                ) as stream,
            ):
                async for event in stream:
                    if text := _new_text(event):
                        yield text
                response = stream.get()
        except ModelEmptyResponseError:
            raise ModelError(f"The model {self.name} sent an empty answer.") from None
        except Exception as error:  # The SDKs can raise anything on a bad answer, and each means the model failed.
            task = asyncio.current_task()
            if task and task.cancelling():
                raise asyncio.CancelledError from None
            raise self._explain(error) from error
        if response.finish_reason == "error" or not (response.finish_reason or _has_own_finish_reason(response)):
            raise ModelError(f"The answer of the model {self.name} broke off.")
        calls = tuple(ToolCall(c.tool_call_id, c.tool_name, _arguments(c)) for c in response.tool_calls)
        thinking = [part for part in response.parts if isinstance(part, ai.ThinkingPart)]
        if calls and any(part.id not in reasoning.TEXT_FIELDS for part in thinking):
            request.scratch[_scratch_key(self._provider, request.messages, [call.id for call in calls])] = response
        usage = Usage(response.usage.input_tokens, response.usage.output_tokens, response.usage.cache_read_tokens)
        answer = ModelResponse(calls, usage, truncated=response.finish_reason in ("length", "content_filter"))
        if calls and self._provider not in _HOSTED:
            from keepmind.models.chat_servers import reasoning_of, signatures_of

            answer = replace(answer, reasoning=reasoning_of(response), signatures=signatures_of(response))
        yield answer

    def _find_key(self) -> str:
        if self._settings.api_key:
            return self._settings.api_key.get_secret_value()
        variable = _KEY_VARIABLES.get(self._provider)
        if variable and os.environ.get(variable):
            return os.environ[variable]
        if variable and not self._settings.base_url:
            raise ModelError(f"The model {self.name} needs a key: set model.api_key or {variable}.")
        return "no-key"  # Given none, the SDKs would send whatever key the environment holds.

    def _http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(verify=self._tls)

    def _timeout(self) -> httpx2.Timeout:
        return httpx2.Timeout(self._settings.timeout, connect=min(self._settings.timeout, 10))

    def _connect(self, http: httpx2.AsyncClient) -> AiModel:
        options: dict[str, Any] = {
            "api_key": self._key,
            "base_url": self._address,
            "http_client": http,
            "max_retries": self._settings.retries,
            "timeout": self._timeout(),
        }
        if self._provider == "anthropic":
            from anthropic import AsyncAnthropic
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            if "open_telemetry" in inspect.signature(AsyncAnthropic).parameters:
                # The SDK's own span would count the call twice, and can quote the prompt in an error.
                options["open_telemetry"] = False
            return AnthropicModel(self._model, provider=AnthropicProvider(anthropic_client=AsyncAnthropic(**options)))

        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIResponsesModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile
        from pydantic_ai.providers.ollama import OllamaProvider
        from pydantic_ai.providers.openai import OpenAIProvider

        from keepmind.models.chat_servers import ChatServerModel

        client = AsyncOpenAI(**options)
        if self._provider == "openai":
            return OpenAIResponsesModel(self._model, provider=OpenAIProvider(openai_client=client))
        client.organization = client.project = None
        # Many chat templates take only one system message. A stream that ends with no finish reason was cut off.
        profile = OpenAIModelProfile(
            openai_chat_supports_multiple_system_messages=False,
            openai_chat_supports_max_completion_tokens=False,
            openai_chat_streaming_requires_finish_reason=True,
        )
        provider = OllamaProvider if self._provider == "ollama" else OpenAIProvider
        return ChatServerModel(self._model, provider=provider(openai_client=client), profile=profile)

    def _options(self, request: ModelRequest) -> AiSettings:
        sampling, choice = request.sampling, request.sampling.tool_choice
        options: dict[str, Any] = {
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "max_tokens": sampling.max_output_tokens,
            "stop_sequences": list(sampling.stop) or None,
            "seed": sampling.seed,
            "presence_penalty": sampling.presence_penalty,
            "frequency_penalty": sampling.frequency_penalty,
        }
        if request.tools:
            options["tool_choice"] = choice if choice in (None, "auto", "none", "required") else [choice]
            options["parallel_tool_calls"] = sampling.parallel_tool_calls
        if self._provider == "openai":
            options["openai_store"] = False  # A copy kept by the provider could not be forgotten.
        if self._provider == "anthropic" and (sampling.temperature, sampling.top_p) != (None, None):
            options["extra_headers"] = {"anthropic-version": "2023-06-01"}  # Later versions take no sampling.
        if self._provider == "anthropic" and request.purpose == "turn":
            options["anthropic_cache_instructions"] = True
            # What follows the excerpts is read again only by a further round of this turn, so it waits for the first.
            options["anthropic_cache_messages"] = request.cacheable is None or request.messages[-1]["role"] == "tool"
        return cast(AiSettings, {key: value for key, value in options.items() if value is not None})

    def _explain(self, error: Exception) -> ModelError:
        said = str(error.body if isinstance(error, ModelHTTPError) else error)
        if overflow := refusals.overflow_in(said, self.name):
            return overflow
        if isinstance(error, ModelContextWindowExceededError):
            return ContextOverflow(f"The request is too long for the model {self.name}.")
        if isinstance(error, ModelHTTPError):
            if error.status_code in (401, 403):  # Such answers quote part of the key.
                return ModelError(f"The provider of {self.name} refused the key ({error.status_code}).")
            detail = _message_of(error.body).replace(self._key, "…")[:300]
            message = f"The model {self.name} answered {error.status_code}: {detail}"
            return refusals.error_for(error.status_code, said, message)
        causes = " ".join(type(cause).__name__ for cause in _causes(error))
        if "Timeout" in causes:
            return ModelError(f"The model {self.name} timed out: no answer in {self._settings.timeout:g} seconds.")
        if "ConnectError" in causes:
            return ModelError(f"The model {self.name} cannot be reached. Is its server running, and base_url right?")
        return ModelError(f"The answer of the model {self.name} broke off or cannot be read ({type(error).__name__}).")


def _has_own_finish_reason(response: ai.ModelResponse) -> bool:
    """A server may end with a reason of its own, for which pydantic-ai has no name."""
    return (response.provider_details or {}).get("finish_reason") not in (None, "in_progress", "queued")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _message_of(body: object) -> str:
    body = body[0] if isinstance(body, list) and body else body
    while isinstance(body, Mapping) and (inner := body.get("error") or body.get("message")):
        body = inner
    return str(body)


def _new_text(event: object) -> str:
    if isinstance(event, ai.PartStartEvent) and isinstance(event.part, ai.TextPart):
        return event.part.content
    if isinstance(event, ai.PartDeltaEvent) and isinstance(event.delta, ai.TextPartDelta):
        return event.delta.content_delta
    return ""


def _arguments(call: ai.ToolCallPart) -> str:
    return (call.args or "{}") if isinstance(call.args, str) else json.dumps(call.args or {}, ensure_ascii=False)


def _scratch_key(provider: str, before: Sequence[Mapping[str, Any]], call_ids: Sequence[str]) -> str:
    """Anthropic's signature on reasoning covers the messages before it, so it goes back only if they are unchanged."""
    covered = [list(before) if provider == "anthropic" else [], call_ids]
    return hashlib.sha256(json.dumps(covered, sort_keys=True, default=str).encode()).hexdigest()


def _breakpoints(request: ModelRequest) -> set[int]:
    """The messages that Anthropic's cache should end before: this turn's excerpts, and where the last turn's stood.

    Anthropic looks back only 20 blocks from a breakpoint, and a turn with many tool calls has more.
    """
    roles = [message["role"] for message in request.messages[: request.cacheable]]
    asked = [at for at in range(1, len(roles)) if roles[at - 1 : at + 1] == ["user", "assistant"]]
    first = next((at for at, role in enumerate(roles) if role not in SYSTEM_ROLES), len(roles))
    return {at for at in (request.cacheable, asked[-1] - 1 if asked else None) if at is not None and at > first}


def _to_pydantic_ai(request: ModelRequest, provider: str) -> list[ai.ModelMessage]:
    result: list[ai.ModelMessage] = []
    tool_names: dict[str, str] = {}
    numbered = list(enumerate(request.messages))
    if provider not in _HOSTED:
        numbered.sort(key=lambda entry: entry[1]["role"] not in SYSTEM_ROLES)
    spoken = [at for at, (_, message) in enumerate(numbered) if message["role"] not in SYSTEM_ROLES]
    # Anthropic, and strict chat templates, want the user to speak first and last.
    if provider != "openai" and spoken:
        if numbered[spoken[-1]][1]["role"] == "assistant":
            numbered.append((0, {"role": "user", "content": CLOSER}))
        if numbered[spoken[0]][1]["role"] == "assistant":
            numbered.insert(spoken[0], (0, {"role": "user", "content": OPENER}))
    breakpoints = _breakpoints(request) if provider == "anthropic" and request.purpose == "turn" else ()
    for position, message in numbered:
        if message["role"] == "assistant":
            calls = {call["id"]: call["function"]["name"] for call in message.get("tool_calls") or ()}
            tool_names.update(calls)
            key = _scratch_key(provider, request.messages[:position], list(calls)) if calls and request.scratch else ""
            response = request.scratch.get(key) or _assistant_message(message)
            result.append(_with_reasoning(response, message) if calls and provider not in _HOSTED else response)
            continue
        part = _request_part(message, tool_names)
        if position in breakpoints and isinstance(part, ai.UserPromptPart):
            part = ai.UserPromptPart([ai.CachePoint(), *_pieces(part)])
        if result and isinstance(result[-1], ai.ModelRequest):
            *earlier, last = result[-1].parts
            result[-1].parts = [*earlier, *([last, part] if provider in _HOSTED else _joined(last, part))]
        else:
            result.append(ai.ModelRequest(parts=[part]))
    return result


def _with_reasoning(response: ai.ModelResponse, message: Mapping[str, Any]) -> ai.ModelResponse:
    from keepmind.models.chat_servers import WIRE

    return replace(response, metadata={WIRE: message})


def _pieces(part: ai.UserPromptPart) -> Sequence[ai.UserContent]:
    return [part.content] if isinstance(part.content, str) else part.content


def _joined(first: ai.ModelRequestPart, second: ai.ModelRequestPart) -> list[ai.ModelRequestPart]:
    """Strict chat templates refuse two user messages in a row."""
    if not (isinstance(first, ai.UserPromptPart) and isinstance(second, ai.UserPromptPart)):
        return [first, second]
    if isinstance(first.content, str) and isinstance(second.content, str):
        return [ai.UserPromptPart(f"{first.content}\n\n{second.content}")]
    return [ai.UserPromptPart([*_pieces(first), *_pieces(second)])]


def _assistant_message(message: Mapping[str, Any]) -> ai.ModelResponse:
    text = _text(message.get("content"))
    parts: list[ai.ModelResponsePart] = [ai.TextPart(text)] if text.strip() else []
    for call in message.get("tool_calls") or ():
        parts.append(ai.ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"]))
    return ai.ModelResponse(parts=parts)


def _request_part(message: Mapping[str, Any], tool_names: Mapping[str, str]) -> ai.ModelRequestPart:
    content = message.get("content")
    if message["role"] == "tool":
        call_id = message["tool_call_id"]
        return ai.ToolReturnPart(tool_names.get(call_id, "tool"), _text(content), call_id)
    if message["role"] != "user":
        return ai.SystemPromptPart(_text(content))
    if isinstance(content, list) and any(part.get("type") == "image_url" for part in content):
        return ai.UserPromptPart([_image(part) if "image_url" in part else _text([part]) for part in content])
    return ai.UserPromptPart(_text(content))


def _image(part: Mapping[str, Any]) -> ai.UserContent:
    url: str = part["image_url"]["url"]
    return ai.BinaryContent.from_data_uri(url) if url.startswith("data:") else ai.ImageUrl(url)


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(part["text"] for part in content if "text" in part)
