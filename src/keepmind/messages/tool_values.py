"""A tool and a call to it, as a model sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    read_only: bool = False
    destructive: bool = False
    live: bool = False


@dataclass(frozen=True)
class ToolCall:
    """One call. `arguments` is JSON text; `result` is None until it has run; `duration` is in seconds."""

    id: str
    name: str
    arguments: str
    result: str | None = None
    is_error: bool = False
    live: bool = False
    started_at: datetime | None = None
    duration: float | None = None
