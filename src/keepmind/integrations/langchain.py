"""Memory for LangChain's `create_agent`, and so for the LangGraph graph that it builds. Needs `keepmind[langchain]`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import SystemMessage, ToolMessage
from langgraph.config import get_config
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command

from keepmind.api.conversation import Conversation
from keepmind.integrations.adapter import Adapter, Options
from keepmind.messages.formats import schema_of
from keepmind.tools.memory_tools import TOOLS

_ToolAnswer = ToolMessage | Command[Any]


class KeepmindMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Records each turn, puts a briefing before the model, and offers it the memory tools.

    The conversation is the run's `thread_id`. Without one, it is named after the id of the history's first message.

    Args:
        caller: A caller's handle: local, remote or awaited. Or a function that picks one from the run's `Runtime`.
        **options: See `Options`: `record`, `briefing` and `tools` each switch a part off.

    Example:
        agent = create_agent("openai:gpt-5", middleware=[KeepmindMiddleware(memory.caller("alice"))])
        agent.invoke({"messages": "Any snack ideas?"}, {"configurable": {"thread_id": "thread-7"}})
    """

    def __init__(self, caller: Any | Callable[[Runtime[Any]], Any], **options: Unpack[Options]) -> None:
        super().__init__()
        self._caller = caller
        self._adapter = Adapter(**options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._with_memory(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._with_memory, request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolAnswer]
    ) -> _ToolAnswer:
        return self._call(request) if self._is_ours(request) else handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolAnswer]]
    ) -> _ToolAnswer:
        return await (asyncio.to_thread(self._call, request) if self._is_ours(request) else handler(request))

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        if self._adapter.record and state["messages"]:
            self._adapter.record_turn(self._chat(state), state["messages"])

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _chat(self, state: AgentState[Any]) -> Conversation:
        thread_id = get_config().get("configurable", {}).get("thread_id")
        id = state["messages"][0].id if thread_id is None else thread_id
        return self._adapter.open(self._caller, str(id), get_runtime())

    def _with_memory(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        chat, held = self._chat(request.state), request.state["messages"]
        taken = {getattr(tool, "name", None) for tool in request.tools}
        tools = tuple(tool for tool in self._adapter.offered(chat) if tool.name not in taken)
        prepared = self._adapter.prepare(chat, held, tools)
        return request.override(
            # Other middleware may have changed the messages for this request alone.
            messages=prepared.history if request.messages == held else chat.masked(request.messages),
            system_message=_followed_by(request.system_message, prepared.instructions),
            tools=[*request.tools, *map(schema_of, tools)],
        )

    def _is_ours(self, request: ToolCallRequest) -> bool:
        return self._adapter.tools and request.tool is None and request.tool_call["name"] in TOOLS

    def _call(self, request: ToolCallRequest) -> ToolMessage:
        chat, call = self._chat(request.state), request.tool_call
        source = self._adapter.record_turn(chat, request.state["messages"])
        result = self._adapter.call(chat, call["name"], call["args"], source)
        status = "error" if result.is_error else "success"
        return ToolMessage(result.content, tool_call_id=call["id"], name=call["name"], status=status)


def _followed_by(system: SystemMessage | None, text: str) -> SystemMessage | None:
    if not text:
        return system
    if system is None:
        return SystemMessage(text)
    if isinstance(system.content, str):
        return system.model_copy(update={"content": f"{system.content}\n\n{text}"})
    return system.model_copy(update={"content": [*system.content, {"type": "text", "text": text}]})
