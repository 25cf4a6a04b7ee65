"""A scripted model, for testing code that runs an `Agent` without a provider."""

import asyncio
import json
import re
import uuid
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from keepmind.errors import ModelError
from keepmind.messages.tool_values import ToolCall
from keepmind.models.protocol import ModelRequest, ModelResponse
from keepmind.models.values import Usage

__all__ = ["Pause", "ScriptedModel", "Step", "call"]


@dataclass(frozen=True)
class Pause:
    """A step in which the model says nothing for a while.

    Attributes:
        seconds: How long. By default, until the turn is stopped.

    Example:
        ```python
        model = ScriptedModel(["Let me think.", Pause(0.5), " Yes."])
        ```
    """

    seconds: float = float("inf")


Step: TypeAlias = "str | ToolCall | Pause | Exception | Sequence[Step] | Callable[[ModelRequest], Step]"
"""One answer: text, a `call`, a `Pause`, an error to raise, a list of these, or a function from request to step."""


def call(tool: str, /, **arguments: Any) -> ToolCall:
    """Make a step in which the model calls a tool.

    Args:
        tool: The tool's name.
        **arguments: Its arguments, as JSON values.

    Returns:
        The call, with a new id.
    """
    return ToolCall(f"call_{uuid.uuid4().hex[:24]}", tool, json.dumps(arguments, ensure_ascii=False))


class ScriptedModel:
    """A model that answers each request of a turn with the next step of its script.

    A step is text, a `call`, a `Pause`, an exception to raise, a list of these, or a function from the request to a
    step. A turn that calls a tool makes a second request, so it takes two steps.

    Args:
        *steps: The script.
        title: The answer to every request for a conversation's name. It uses up no step.
        summary: The answer to every request for a summary. It uses up no step.
        learn: The answer to every request for the facts in some messages. It uses up no step.
        name: The model's name.
        context_window: The model's window in tokens, if it should have one.

    Attributes:
        requests: The requests of turns, oldest first.
        side_requests: The requests for names, summaries and facts.

    Example:
        ```python
        model = ScriptedModel(call("remember_fact", text="Uses pnpm", reason="said so"), "Saved.")
        reply = Agent(memory, model).run(chat, "I use pnpm.")
        assert reply.text == "Saved."
        ```
    """

    def __init__(
        self,
        *steps: Step,
        title: Step = "",
        summary: Step = "Earlier messages were summarised.",
        learn: Step = '{"facts": []}',
        name: str = "scripted",
        context_window: int | None = None,
    ) -> None:
        self.name = name
        self.context_window = context_window
        self.title = title
        self.summary = summary
        self.learn = learn
        self.requests: list[ModelRequest] = []
        self.side_requests: list[ModelRequest] = []
        self._steps = deque(steps)

    def script(self, *steps: Step) -> None:
        """Add to the end of the script.

        Args:
            *steps: One for each further request.
        """
        self._steps.extend(steps)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ModelResponse, None]:
        """Answer a request with the next step.

        Args:
            request: What the agent asks.

        Yields:
            The step's text, word by word, then a `ModelResponse` with its calls.

        Raises:
            ModelError: The script has no step left.
            Exception: The step is, or holds, that exception.
        """
        calls = []
        for part in _flattened(self._next(request), request):
            if isinstance(part, Exception):
                raise part
            if isinstance(part, Pause):
                await asyncio.sleep(part.seconds)
            elif isinstance(part, ToolCall):
                calls.append(part)
            else:
                for word in re.findall(r"\s*\S+|\s+", part):
                    yield word
        yield ModelResponse(tuple(calls), Usage())

    def _next(self, request: ModelRequest) -> Step:
        if request.purpose != "turn":
            self.side_requests.append(request)
            return {"name": self.title, "summary": self.summary, "learn": self.learn}[request.purpose]
        self.requests.append(request)
        return self._steps.popleft() if self._steps else ModelError("The scripted model has no step left.")


def _flattened(step: Step, request: ModelRequest) -> list[str | ToolCall | Pause | Exception]:
    if isinstance(step, str | ToolCall | Pause | Exception):
        return [step]
    if callable(step):
        return _flattened(step(request), request)
    return [part for inner in step for part in _flattened(inner, request)]
