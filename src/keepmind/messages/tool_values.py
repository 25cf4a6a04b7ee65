"""A tool and a call to it, as a model sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model sees it.

    Attributes:
        name: The name that the model calls it by.
        description: Tells the model what the tool does and when to use it.
        parameters: A JSON Schema for its arguments. By default it takes none.
        read_only: Whether it changes nothing.
        destructive: Whether it can remove something.
        live: Whether its results go stale. Later turns see them as past readings, with their time.

    Example:
        ```python
        city = {"type": "object", "properties": {"city": {"type": "string"}}}
        weather = ToolSpec("weather", "The weather in a city now.", city, live=True)
        ```
    """

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    read_only: bool = False
    destructive: bool = False
    live: bool = False


@dataclass(frozen=True)
class ToolCall:
    """A call that a model asked for, with its outcome once it has run.

    Attributes:
        id: The id that ties the call to its result.
        name: The tool's name.
        arguments: The arguments as JSON text.
        result: The tool's output, or `None` if it has not run.
        is_error: Whether the call failed. `result` then says why.
        live: Whether the tool's results go stale.
        started_at: When it began to run.
        duration: How long it ran, in seconds.
    """

    id: str
    name: str
    arguments: str
    result: str | None = None
    is_error: bool = False
    live: bool = False
    started_at: datetime | None = None
    duration: float | None = None
