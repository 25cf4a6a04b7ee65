"""The small protocol between the agent and a language model."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from keepmind.errors import ModelError
from keepmind.messages.tool_values import ToolCall, ToolSpec
from keepmind.models.values import Sampling, Usage

Purpose = Literal["turn", "summary", "name"]


@dataclass(frozen=True)
class ModelRequest:
    """`messages` are Chat Completions dicts.

    `scratch` lasts for one turn. A model may keep there what it must send again, such as reasoning blocks.
    """

    messages: Sequence[Mapping[str, Any]]
    tools: Sequence[ToolSpec] = ()
    sampling: Sampling = field(default_factory=Sampling)
    purpose: Purpose = "turn"
    scratch: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class ModelResponse:
    """How a response ended. `truncated` says that the output limit or a filter cut it short."""

    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage = field(default_factory=Usage)
    truncated: bool = False


class Model(Protocol):
    """Anything that can answer a request. It may be called from several threads and event loops."""

    @property
    def name(self) -> str: ...

    @property
    def context_window(self) -> int | None: ...

    def stream(self, request: ModelRequest) -> AsyncGenerator[str | ModelResponse, None]:
        """Yield pieces of text, then one `ModelResponse`. Raise `ModelError`, or `ContextOverflow`."""
        ...


class ContextOverflow(ModelError):
    """The provider found the request too long. It may have said how long it was, and how long it may be."""

    def __init__(self, message: str, *, window: int | None = None, tokens: int | None = None) -> None:
        super().__init__(message)
        self.window = window
        self.tokens = tokens
