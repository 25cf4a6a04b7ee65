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
    """Say nothing for a while; by default, until the turn is stopped."""

    seconds: float = float("inf")


Step: TypeAlias = "str | ToolCall | Pause | Exception | Sequence[Step] | Callable[[ModelRequest], Step]"


def call(tool: str, /, **arguments: Any) -> ToolCall:
    """A step in which the model calls a tool."""
    return ToolCall(f"call_{uuid.uuid4().hex[:24]}", tool, json.dumps(arguments, ensure_ascii=False))


class ScriptedModel:
    """Answers each request of a turn with its next step, and keeps the requests in `requests`.

    A step is text, a `call`, a `Pause`, an exception to raise, a list of these, or a function from the request to a
    step. Requests for a name or a summary do not use up the script: `title` and `summary` answer them, and they
    are kept in `side_requests`.
    """

    def __init__(
        self,
        *steps: Step,
        title: Step = "",
        summary: Step = "Earlier messages were summarised.",
        name: str = "scripted",
        context_window: int | None = None,
    ) -> None:
        self.name = name
        self.context_window = context_window
        self.title = title
        self.summary = summary
        self.requests: list[ModelRequest] = []
        self.side_requests: list[ModelRequest] = []
        self._steps = deque(steps)

    def script(self, *steps: Step) -> None:
        """Add steps."""
        self._steps.extend(steps)

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ModelResponse, None]:
        calls = []
        for part in _parts(self._next(request), request):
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
            return self.title if request.purpose == "name" else self.summary
        self.requests.append(request)
        return self._steps.popleft() if self._steps else ModelError("The scripted model has no step left.")


def _parts(step: Step, request: ModelRequest) -> list[str | ToolCall | Pause | Exception]:
    if isinstance(step, str | ToolCall | Pause | Exception):
        return [step]
    if callable(step):
        return _parts(step(request), request)
    return [part for inner in step for part in _parts(inner, request)]
