"""The memory tools as operations of a backend, so that they run where the store and its switches are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from keepmind._util.projects import check_project
from keepmind.backend.protocol import Backend, ToolResult
from keepmind.conversations.catalog import ConversationInfo
from keepmind.messages.tool_values import ToolSpec
from keepmind.tools import calling
from keepmind.tools.memory_tools import CallSite
from keepmind.turns.values import ContextSize


@dataclass(frozen=True)
class LocalTools:
    backend: Callable[[], Backend]
    """Gives the backend that these are a part of, which is made after them."""

    def offered(
        self, caller: str, chat: ConversationInfo | None, channel: str | None, project: str | None = None
    ) -> tuple[ToolSpec, ...]:
        return calling.offered(CallSite(self.backend(), caller, chat, named_project=check_project(project)), channel)

    def call(
        self,
        caller: str,
        chat: ConversationInfo | None,
        name: str,
        arguments: str | Mapping[str, Any] | None,
        channel: str | None,
        actor: str,
        sources: tuple[str, ...],
        project: str | None = None,
    ) -> ToolResult:
        at = CallSite(self.backend(), caller, chat, actor, sources, named_project=check_project(project))
        return calling.call(at, name, arguments, channel)

    def context_size(self, caller: str, chat: ConversationInfo) -> ContextSize:
        return calling.context_size(CallSite(self.backend(), caller, chat), chat.id)
