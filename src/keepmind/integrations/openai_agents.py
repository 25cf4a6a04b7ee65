"""Memory for openai-agents: a session, and the memory tools. Needs `keepmind[openai-agents]`."""

import asyncio
import inspect
import weakref
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast

from agents import FunctionTool, RunConfig, RunContextWrapper, SessionSettings, TResponseInputItem
from agents.run_config import CallModelData, ModelInputData
from agents.tool_context import ToolContext

from keepmind.aio import blocking
from keepmind.api.conversation import Conversation
from keepmind.errors import InvalidInput
from keepmind.integrations import session_items
from keepmind.integrations.adapter import Adapter, Options, request_in
from keepmind.jobs.waiting import settle
from keepmind.messages.content import Json
from keepmind.messages.message import Message
from keepmind.messages.tool_values import ToolSpec
from keepmind.tools.calling import refusal
from keepmind.tools.memory_tools import MEMORY_TOOLS

_PAGE = 1000
_Wrapper = RunContextWrapper[Any] | None
# A tool is not told its run's session. A run's contexts share one `usage`, so its identity stands for the run.
_SESSIONS: dict[int, "KeepmindSession"] = {}


class KeepmindSession:
    """A session whose history is a keepmind conversation, with what is withheld masked.

    A session is asked for its history before it is told the request. So on its own it briefs the model for the
    request before; with `run_config`, for the one at hand.

    Args:
        chat: A conversation's handle: local, remote or awaited.
        session_settings: Its `limit` is the most items of history that a run is given.
        **options: See `Options`: `record`, `briefing` and `tools` each switch a part off.

    Example:
        agent = Agent(name="Helper", tools=memory_tools())
        session = KeepmindSession(memory.caller("alice").conversations.open("thread-7"))
        await Runner.run(agent, "Any snack ideas?", session=session, run_config=session.run_config())
    """

    def __init__(self, chat: Any, session_settings: SessionSettings | None = None, **options: Unpack[Options]) -> None:
        if not isinstance(chat := blocking(chat), Conversation):
            raise InvalidInput("Give a conversation, from caller.conversations.open().", param="chat")
        if "project" in options:
            raise InvalidInput("A session has its conversation's project: pass it to open().", param="project")
        self.session_id = chat.id
        self.session_settings = session_settings
        self._chat, self._adapter = chat, Adapter(**options)
        self._briefs_each_call = False
        self._first_id: str | None = None
        self._request_id: str | None = None
        self._offered: tuple[ToolSpec, ...] = ()

    def run_config(self, base: RunConfig | None = None) -> RunConfig:
        """Pass this with the session. Each call to the model is then briefed, and masked after a forget in the run.

        Args:
            base: Your own settings. Its `call_model_input_filter` runs first.
        """
        base, self._briefs_each_call = base or RunConfig(), True

        async def with_memory(data: CallModelData[Any]) -> ModelInputData:
            given = base.call_model_input_filter(data) if base.call_model_input_filter else data.model_data
            given = await given if inspect.isawaitable(given) else given
            return await asyncio.to_thread(self._with_memory, given, {tool.name for tool in data.agent.tools})

        return replace(base, call_model_input_filter=with_memory)

    async def get_items(self, limit: int | None = None, *, wrapper: _Wrapper = None) -> list[TResponseInputItem]:
        """The history, or its newest `limit` items."""
        limit = self.session_settings.limit if limit is None and self.session_settings else limit
        return cast(list[TResponseInputItem], await asyncio.to_thread(self._history, limit, wrapper))

    async def add_items(self, items: list[TResponseInputItem], *, wrapper: _Wrapper = None) -> None:
        """Store new items."""
        await settle(self._add, cast(list[Json], items), wrapper)

    async def pop_item(self, *, wrapper: _Wrapper = None) -> TResponseInputItem | None:
        """Erase the newest message, and return its item."""
        return cast(TResponseInputItem | None, await settle(self._pop))

    async def clear_session(self, *, wrapper: _Wrapper = None) -> None:
        """Move the messages to an archive, as `Conversation.clear` does."""
        await settle(self._chat.clear)
        self._first_id = self._request_id = None

    def _history(self, limit: int | None, wrapper: _Wrapper) -> list[Json]:
        messages = self._newest(limit)
        items = self._masked(messages)[-limit:] if limit else self._masked(messages)
        if not self._join(wrapper):
            return items
        self._first_id = messages[0].id if messages else None
        items = session_items.without_strays(items)
        # A read with another limit is the runner checking what it wrote.
        if self._briefs_each_call or limit != (self.session_settings and self.session_settings.limit):
            return items
        briefing = self._adapter.instructions(self._chat, request_in(items), self._first_id, ())
        return [{"role": "system", "content": briefing}, *items] if briefing else items

    def _newest(self, limit: int | None) -> list[Message]:
        messages: list[Message] = []
        cursor = None
        while limit is None or len(messages) < limit:
            page = self._chat.messages(cursor, _PAGE if limit is None else min(_PAGE, limit - len(messages)))
            messages[:0] = page
            if (cursor := page.cursor) is None:
                break
        return messages

    def _masked(self, messages: list[Message]) -> list[Json]:
        items = [item for message in messages for item in session_items.items_of(message)]
        return self._chat.masked(items) if any(message.withheld for message in messages) else items

    def _join(self, wrapper: _Wrapper) -> bool:
        """Become the session of a run's tools. Returns whether the runner is calling."""
        if wrapper is not None and _SESSIONS.get(key := id(wrapper.usage)) is not self:
            self._offered = self._adapter.offered(self._chat)
            _SESSIONS[key] = self
            weakref.finalize(wrapper.usage, _SESSIONS.pop, key, None)
        return wrapper is not None

    def _add(self, items: list[Json], wrapper: _Wrapper) -> None:
        self._join(wrapper)
        for message in self._chat.append(map(session_items.to_store, items)) if self._adapter.record else ():
            self._first_id = self._first_id or message.id
            self._request_id = message.id if message.role == "user" else self._request_id

    def _pop(self) -> Json | None:
        if not (newest := self._newest(1)):
            return None
        self._chat.delete_message(gone := newest[0].id)
        self._first_id, self._request_id = (None if id == gone else id for id in (self._first_id, self._request_id))
        return next(reversed(self._masked(newest)), None)

    def _with_memory(self, given: ModelInputData, tool_names: set[str]) -> ModelInputData:
        # The history was masked as the run began. Only a tool can have forgotten something since.
        is_first_call = bool(given.input) and given.input[-1].get("role") == "user"
        items = given.input if is_first_call else self._chat.masked(given.input)
        tools = [tool for tool in self._offered if tool.name in tool_names]
        ours = self._adapter.instructions(self._chat, request_in(items), self._first_id, tools)
        return ModelInputData(items, "\n\n".join(filter(None, (given.instructions, ours))) or None)


def memory_tools() -> list[FunctionTool]:
    """The memory tools, for an agent's `tools`. They act for each run's `KeepmindSession`, and are off without one."""
    return [
        FunctionTool(
            spec.name,
            spec.description,
            dict(spec.parameters),
            partial(_call, spec.name),
            strict_json_schema=False,
            is_enabled=partial(_is_offered, spec.name),
        )
        for spec in MEMORY_TOOLS
    ]


def _is_offered(name: str, context: RunContextWrapper[Any], _: object) -> bool:
    session = _SESSIONS.get(id(context.usage))
    return session is not None and any(tool.name == name for tool in session._offered)


async def _call(name: str, context: ToolContext[Any], arguments: str) -> str:
    if (session := _SESSIONS.get(id(context.usage))) is None:
        return refusal(name).content
    return (await settle(session._adapter.call, session._chat, name, arguments, session._request_id)).content
