"""What a tool gives back."""

from dataclasses import dataclass

from keepmind.facts.values import Event


@dataclass(frozen=True)
class ToolResult:
    """The outcome of a call to a tool.

    Attributes:
        content: What goes back to the model.
        is_error: Whether the call failed or was refused.
        changes: The changes to facts that it committed.
    """

    content: str
    is_error: bool = False
    changes: tuple[Event, ...] = ()
