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
from keepmind.agent.running_tool import ToolContext, tool_context
from keepmind.api.toolbox import Toolbox
from keepmind.api.turns import Turns
from keepmind.learning.values import Learnt
from keepmind.messages.tool_values import ToolCall, ToolSpec
from keepmind.models.protocol import (
    ContextOverflow,
    Model,
    ModelRequest,
    ModelResponse,
    RequestRefused,
    ToolsUnsupported,
)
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
    "Learnt",
    "MemoryChanged",
    "MemoryMark",
    "Model",
    "ModelRequest",
    "ModelResponse",
    "Notice",
    "Reply",
    "RequestRefused",
    "Sampling",
    "TextDelta",
    "Tool",
    "ToolCall",
    "ToolCallFinished",
    "ToolCallStarted",
    "ToolContext",
    "ToolResult",
    "ToolSpec",
    "ToolSwitch",
    "Toolbox",
    "ToolsUnsupported",
    "Turn",
    "TurnEvent",
    "TurnFinished",
    "TurnOptions",
    "TurnStarted",
    "Turns",
    "Usage",
    "tool",
    "tool_context",
]
