"""Memory for a pydantic-ai agent, as a capability."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

from pydantic_ai import AbstractToolset, AgentRunResult, RunContext, ToolDefinition, ToolsetTool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import InstructionPart
from pydantic_ai.models import ModelRequestContext
from pydantic_core import SchemaValidator, core_schema

from keepmind.api.conversation import Conversation
from keepmind.integrations.adapter import Adapter, Options
from keepmind.messages.tool_values import ToolSpec

# The memory tools check their own arguments, and tell the model what is wrong.
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())


class KeepmindMemory(AbstractCapability[Any]):
    """Records each turn, puts a briefing before the model, and offers it the memory tools.

    The conversation is the run's `conversation_id`, which pydantic-ai carries on through `message_history`.

    Args:
        caller: A caller's handle: local, remote or awaited. Or a function that picks one from the `RunContext`.
        **options: See `Options`: `record`, `briefing` and `tools` each switch a part off.

    Example:
        agent = Agent("openai:gpt-5", capabilities=[KeepmindMemory(memory.caller("alice"))])
        agent.run_sync("Any snack ideas?", conversation_id="thread-7")
    """

    def __init__(self, caller: Any | Callable[[RunContext[Any]], Any], **options: Unpack[Options]) -> None:
        super().__init__()
        self._caller = caller
        self._adapter = Adapter(**options)

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        def open_run() -> _Run:
            chat = self._adapter.open(self._caller, str(ctx.conversation_id), ctx)
            return _Run(self._adapter, chat, self._adapter.offered(chat))

        return await asyncio.to_thread(open_run)


class _Run(AbstractCapability[Any]):
    """One run's memory. A tool that is switched off during the run refuses its calls."""

    def __init__(self, adapter: Adapter, chat: Conversation, tools: tuple[ToolSpec, ...]) -> None:
        super().__init__()
        self._adapter, self._chat, self._tools = adapter, chat, tools
        self._instructions = ""

    def get_toolset(self) -> AbstractToolset[Any] | None:
        return _Tools(self._adapter, self._chat, self._tools) if self._tools else None

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        prepared = await asyncio.to_thread(self._adapter.prepare, self._chat, request_context.messages, self._tools)
        self._instructions = prepared.instructions
        return replace(request_context, messages=prepared.history)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Instructions that are added any earlier are written into the run's history."""
        if not self._instructions:
            return request_context
        parameters = request_context.model_request_parameters
        parts = _followed_by(parameters.instruction_parts or [], self._instructions)
        return replace(request_context, model_request_parameters=replace(parameters, instruction_parts=parts))

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await asyncio.to_thread(self._adapter.record_turn, self._chat, result.all_messages())
        return result


class _Tools(AbstractToolset[Any]):
    """A `FunctionToolset` would copy the run's context for each tool at each step, which costs more than recording."""

    def __init__(self, adapter: Adapter, chat: Conversation, specs: tuple[ToolSpec, ...]) -> None:
        self._adapter, self._chat = adapter, chat
        self._definitions = [
            ToolDefinition(name=spec.name, description=spec.description, parameters_json_schema=dict(spec.parameters))
            for spec in specs
        ]

    @property
    def id(self) -> str:
        return "keepmind"

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            each.name: ToolsetTool(toolset=self, tool_def=each, max_retries=ctx.max_retries, args_validator=_ANY_OBJECT)
            for each in self._definitions
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str:
        def call() -> str:
            source = self._adapter.record_turn(self._chat, ctx.messages)
            return self._adapter.call(self._chat, name, tool_args, source).content

        return await asyncio.to_thread(call)


def _followed_by(parts: list[InstructionPart], text: str) -> list[InstructionPart]:
    """Each part may become a system message, and many local models' templates take only one."""
    if not parts or parts[-1].on_change != "rewrite":
        return [*parts, InstructionPart(text, dynamic=True)]
    return [*parts[:-1], replace(parts[-1], content=f"{parts[-1].content}\n\n{text}", dynamic=True)]
