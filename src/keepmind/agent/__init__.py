"""The turn loop. The public names of tools, models and turn records are gathered here too."""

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
from keepmind.api.toolbox import Toolbox
from keepmind.api.turns import Turns
from keepmind.messages.tool_values import ToolCall, ToolSpec
from keepmind.models.protocol import ContextOverflow, Model, ModelRequest, ModelResponse
from keepmind.models.values import Sampling, Usage
from keepmind.tools.functions import Tool, ToolResult, tool
from keepmind.tools.memory_tools import MEMORY_GUIDANCE, MEMORY_TOOLS
from keepmind.tools.switches import ToolSwitch
from keepmind.turns.values import ContextRecord, MemoryMark, Reply, Turn, TurnOptions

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
