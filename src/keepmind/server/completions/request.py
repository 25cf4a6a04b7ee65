"""The body of `POST /chat/completions`."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, model_validator

from keepmind import limits
from keepmind._util.checks import check_json
from keepmind._util.clock import new_id
from keepmind.agent import Sampling, TurnOptions
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.messages import chat_completions
from keepmind.messages.content import Json, has_type, is_text_part, text_of
from keepmind.messages.parts import read_image
from keepmind.server.responses.parameters import Label, Metadata, Strict, supported_only
from keepmind.server.responses.request import ClientTool

# Parameters that keepmind does not support, each with the values that are accepted because they change nothing.
_NO_OP_VALUES: dict[str, list[object]] = {
    "n": [1],
    "response_format": [{"type": "text"}],
    "modalities": [["text"]],
    "logprobs": [False],
    "top_logprobs": [0],
    "logit_bias": [{}],
    "service_tier": ["auto", "default"],
}
_Tokens = Annotated[int, Field(ge=1, le=10**7)]
_Penalty = Annotated[float, Field(ge=-2, le=2)]


class ChatFunction(ClientTool):
    type: Literal["function"] = "function"


class ChatTool(Strict):
    type: Literal["function"]
    function: ChatFunction


class StreamOptions(Strict):
    include_usage: bool | None = None


class SplitMessages(NamedTuple):
    """A request's messages: the text of its system messages, the others up to the last reply, and what follows it."""

    instructions: str
    earlier: list[Json]
    request: list[Json]


class CompletionRequest(Strict):
    """Any other parameter is refused by name, unless its value asks for nothing."""

    messages: list[Json] = Field(description="The whole history, or only what is new if a header names the chat.")
    model: str | None = None
    tools: list[ChatTool] = Field([], max_length=128)
    tool_choice: Any = Field(None, description="`auto`, `none`, `required`, or one function by name.")
    parallel_tool_calls: bool | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    max_completion_tokens: _Tokens | None = None
    max_tokens: _Tokens | None = None
    stop: list[str] = Field([], max_length=16, description="A list, or one text.")
    seed: int | None = None
    presence_penalty: _Penalty | None = None
    frequency_penalty: _Penalty | None = None
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    store: bool = Field(True, description="If false, nothing is written, and the model can only read memory.")
    metadata: Metadata = Field({})
    channel: str | None = Field(None, description="A channel from the settings. The token's own wins.")
    user: Label | None = None
    safety_identifier: Label | None = None
    prompt_cache_key: Label | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unsupported(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        given = supported_only(body, cls.model_fields, _NO_OP_VALUES)
        check_json(given, "The request", 2 * limits.REQUEST_BYTES)
        return {**given, "stop": [given["stop"]]} if isinstance(given.get("stop"), str) else given

    def split(self) -> SplitMessages:
        """Check the messages and divide them. Raises `InvalidInput` or `LimitExceeded` if a turn cannot take them."""
        system: list[str] = []
        earlier: list[Json] = []
        request: list[tuple[str, Json]] = []
        for index, message in enumerate(self.messages):
            if _is_empty_reply(message):
                continue
            role, fields = chat_completions.read_message(message, where := f"messages[{index}]")
            if role == "system":
                system.append(text_of(fields["content"]))
            elif role == "assistant":
                earlier += [*(each for _, each in request), {**message, "role": role}]
                request = []
            else:
                request.append((where, {**message, "role": role}))
        for where, message in request:
            _refuse_unreadable(message, where)
        if not request:
            raise InvalidInput("messages must end with the user's message or a tool's result.", param="messages")
        if len(request) > limits.REQUEST_MESSAGES:
            raise LimitExceeded(f"At most {limits.REQUEST_MESSAGES:,} messages may follow a reply.", param="messages")
        return SplitMessages("\n\n".join(filter(str.strip, system)), earlier, [each for _, each in request])

    def options(self, instructions: str) -> TurnOptions:
        sampling = Sampling(
            temperature=self.temperature,
            top_p=self.top_p,
            max_output_tokens=self.max_completion_tokens or self.max_tokens,
            tool_choice=self._chosen_tool(),
            parallel_tool_calls=self.parallel_tool_calls,
            stop=tuple(filter(None, self.stop)),
            seed=self.seed,
            presence_penalty=self.presence_penalty or None,
            frequency_penalty=self.frequency_penalty or None,
        )
        return TurnOptions(
            id=new_id("chatcmpl"),
            instructions=instructions or None,
            model=self.model,
            sampling=sampling,
            client_tools=[tool.function.spec() for tool in self.tools],
            store=self.store,
            metadata={"protocol": "chat_completions", **({"client": self.metadata} if self.metadata else {})},
        )

    def _chosen_tool(self) -> str | None:
        match self.tool_choice:
            case None:
                return None
            case ("auto" | "none" | "required") as choice:
                return str(choice)
            case {"type": "function", "function": {"name": str(name)}}:
                return name
        raise InvalidInput("tool_choice must be auto, none, required or one function by name.", param="tool_choice")


def _is_empty_reply(message: Json) -> bool:
    """Chat interfaces keep one after a failure."""
    return message.get("role") == "assistant" and not any(map(message.get, ("content", "tool_calls", "refusal")))


def _refuse_unreadable(message: Json, where: str) -> None:
    """What could be stored, but would not be shown to the model."""
    content = message["content"]
    for number, part in enumerate(content if isinstance(content, list) else ()):
        if not (is_text_part(part) or (message["role"] == "user" and has_type(part, "image_url") and read_image(part))):
            place = f"{where}.content[{number}]"
            raise InvalidInput(f"{place} is not supported. Send text, or a user's image by image_url.", param=place)
    if message["role"] == "user" and not (text_of(content).strip() or (isinstance(content, list) and content)):
        raise InvalidInput(f"{where} is empty.", param=f"{where}.content")
