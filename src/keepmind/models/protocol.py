"""The small protocol between the agent and a language model."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from keepmind.errors import ModelError
from keepmind.messages.tool_values import ToolCall, ToolSpec
from keepmind.models.values import Sampling, Usage

Purpose = Literal["turn", "summary", "name", "learn"]


@dataclass(frozen=True)
class ModelRequest:
    """One request to a model.

    Attributes:
        messages: The prompt, as Chat Completions dicts.
        tools: The tools that the model may call.
        sampling: How it should answer.
        purpose: `turn` for an answer to the user, `summary` for compaction, `name` for a conversation's name, or
            `learn` for the facts in some messages.
        scratch: A dict that the requests of one turn share. A model may keep there what it must send again, such as
            reasoning blocks. It is emptied if a fact is forgotten during the turn.
        cacheable: How many of the first messages the next turn will repeat. `None` if it will repeat them all. A
            provider's cache is worth writing up to there.
    """

    messages: Sequence[Mapping[str, Any]]
    tools: Sequence[ToolSpec] = ()
    sampling: Sampling = field(default_factory=Sampling)
    purpose: Purpose = "turn"
    scratch: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    cacheable: int | None = None


@dataclass(frozen=True)
class ModelResponse:
    """The last item of `Model.stream`: all of an answer but its text.

    Attributes:
        tool_calls: The calls that the model asks for.
        usage: The tokens that the provider counted. If there are none, keepmind estimates them.
        truncated: Whether the output limit or a content filter cut the answer short.
        reasoning: The `reasoning_content`, `reasoning` or `reasoning_details` that came with the calls. They are
            stored, and are keys of this message in the requests that follow, until the user speaks again.
        signatures: Gemini's signature or `None` for each call, if any is signed. They come back in the same way.
    """

    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = field(default_factory=Usage)
    truncated: bool = False
    reasoning: Mapping[str, Any] = field(default_factory=dict)
    signatures: tuple[str | None, ...] = ()


class Model(Protocol):
    """What an `Agent` needs of a language model. It may be called from several threads and event loops at once.

    Example:
        ```python
        class Echo:
            name = "echo"
            context_window = None

            async def stream(self, request):
                yield request.messages[-1]["content"]
                yield ModelResponse()

        agent = Agent(memory, Echo())
        ```
    """

    @property
    def name(self) -> str:
        """The name that turn records and errors use for it."""

    @property
    def context_window(self) -> int | None:
        """How many tokens a request and its answer may have together, or `None` if that is not known."""

    def stream(self, request: ModelRequest) -> AsyncGenerator[str | ModelResponse, None]:
        """Answer a request.

        Args:
            request: The prompt, the tools and the sampling options.

        Yields:
            Pieces of the answer's text, then one `ModelResponse`.

        Raises:
            ContextOverflow: The request is too long.
            ToolsUnsupported: The model cannot call tools.
            RequestRefused: The provider refused the request, for a reason that is not known.
            ModelError: The model failed in any other way.
        """


class ContextOverflow(ModelError):
    """The provider found the request too long. The agent then tries a shorter one, up to three times.

    Args:
        message: What went wrong.
        window: The most tokens that the model takes, if the provider said.
        tokens: The tokens that the request had, if the provider said.
    """

    def __init__(self, message: str, *, window: int | None = None, tokens: int | None = None) -> None:
        super().__init__(message)
        self.window = window
        self.tokens = tokens


class ToolsUnsupported(ModelError):
    """The model cannot call tools. The agent then asks it again without them."""


class RequestRefused(ModelError):
    """The provider refused what the request holds. The agent then tries it without images, and then shorter.

    Args:
        message: What went wrong.
        said: The provider's whole answer. If it has an image's address, that image is the first to be left out.
    """

    def __init__(self, message: str, *, said: str = "") -> None:
        super().__init__(message)
        self.said = said
