"""What a tool gives back."""

from dataclasses import dataclass

from keepmind.facts.values import Event


@dataclass(frozen=True)
class ToolResult:
    """What goes back to the model, and the changes to memory that really committed."""

    content: str
    is_error: bool = False
    changes: tuple[Event, ...] = ()
