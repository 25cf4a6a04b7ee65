"""An agent that remembers: the turn loop, tools and models."""

from keepmind.agent.agent import Agent
from keepmind.agent.events import (
    CompactionFinished,
    CompactionStarted,
    ContextUsage,
    MemoryChanged,
    Notice,
    TextDelta,
    ToolCallFinished,
    ToolCallStarted,
    TurnEvent,
    TurnFinished,
    TurnStarted,
)
from keepmind.agent.memory_tools import MEMORY_GUIDANCE, MEMORY_TOOLS
from keepmind.agent.model import ContextOverflow, Model, ModelRequest, ModelResponse
from keepmind.agent.switches import ToolSwitch
from keepmind.agent.toolbox import Toolbox
from keepmind.agent.tools import Tool, tool
from keepmind.agent.turns import Turns
from keepmind.agent.values import (
    ContextRecord,
    MemoryMark,
    Reply,
    Sampling,
    ToolCall,
    ToolResult,
    ToolSpec,
    Turn,
    TurnOptions,
    Usage,
)

__all__ = [
    "MEMORY_GUIDANCE",
    "MEMORY_TOOLS",
    "Agent",
    "CompactionFinished",
    "CompactionStarted",
    "ContextOverflow",
    "ContextRecord",
    "ContextUsage",
    "MemoryChanged",
    "MemoryMark",
    "Model",
    "ModelRequest",
    "ModelResponse",
    "Notice",
    "Reply",
    "Sampling",
    "TextDelta",
    "Tool",
    "ToolCall",
    "ToolCallFinished",
    "ToolCallStarted",
    "ToolResult",
    "ToolSpec",
    "ToolSwitch",
    "Toolbox",
    "Turn",
    "TurnEvent",
    "TurnFinished",
    "TurnOptions",
    "TurnStarted",
    "Turns",
    "Usage",
    "tool",
]
