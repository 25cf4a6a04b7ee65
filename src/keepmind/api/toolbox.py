"""`Toolbox`: the memory tools, for a turn loop of your own."""

import functools
import logging
from collections.abc import Iterable, Mapping
from typing import Any

from keepmind._util.projects import check_project
from keepmind.api.inside import Target, backend_of, call_site
from keepmind.api.memory import Memory
from keepmind.errors import NotFound
from keepmind.messages.formats import FormatName, schema_of
from keepmind.messages.tool_values import ToolSpec
from keepmind.tools.functions import ToolResult
from keepmind.tools.memory_tools import MEMORY_TOOLS, TOOLS, guidance
from keepmind.tools.switches import ToolPolicy, ToolSwitch, check_channel, misspelt_tools, read_policy

logger = logging.getLogger("keepmind")


class Toolbox:
    """Offers the memory tools to a model, and runs its calls.

    In each method, `target` is the current conversation, or a caller where there is none. `channel` is a name under
    `tools.channels` in the settings, whose list then limits the tools; any other name raises `InvalidInput`.

    Args:
        memory: The store. For a caller from `connect`, it is `caller.memory`.
        project: The project to work in when the target is a caller. A conversation has its own.

    Example:
        toolbox = Toolbox(memory)
        tools = toolbox.schemas(chat)  # pass these to the model
        result = toolbox.call(chat, "remember_fact", '{"text": "Uses pnpm"}')  # and this back to it
    """

    def __init__(self, memory: Memory, *, project: str | None = None) -> None:
        self._project = check_project(project)
        self._backend = backend_of(memory)
        self._settings = memory.settings.tools
        for warning in misspelt_tools(self._settings):
            _warn_once(warning)

    def specs(self, target: Target, channel: str | None = None) -> tuple[ToolSpec, ...]:
        """The memory tools that are on offer now, given the switches and whether memory is on."""
        at = call_site(target)
        return at.backend.tools.offered(at.caller, at.chat, channel, self._project)

    def schemas(self, target: Target, channel: str | None = None, shape: FormatName = "chat") -> list[dict[str, Any]]:
        """The tools on offer, as a provider's `tools` parameter.

        Args:
            target: The conversation or the caller.
            channel: The channel, if any.
            shape: `chat`, `responses` or `anthropic`.

        Raises:
            InvalidInput: The shape is none of these.
        """
        return [schema_of(spec, shape) for spec in self.specs(target, channel)]

    def guidance(self, target: Target, channel: str | None = None) -> str:
        """Instructions on using the tools on offer, to add to your system prompt."""
        return guidance({spec.name for spec in self.specs(target, channel)})

    def call(
        self,
        target: Target,
        name: str,
        arguments: str | Mapping[str, Any] | None = None,
        *,
        channel: str | None = None,
        actor: str = "model",
        sources: Iterable[str] = (),
    ) -> ToolResult:
        """Run a model's call. A refusal or a wrong argument comes back as a result, for the model to read.

        Args:
            target: The conversation or the caller.
            name: The tool's name.
            arguments: Its arguments, as JSON text or a dict.
            channel: The channel, if any.
            actor: Who is acting, for the history of facts.
            sources: The ids of the stored messages that led to the call.

        Raises:
            StorageError: The store failed.
        """
        at = call_site(target)
        return at.backend.tools.call(at.caller, at.chat, name, arguments, channel, actor, tuple(sources), self._project)

    def policy(self, channel: str | None = None) -> ToolPolicy:
        """The switches as they stand now. Its `allows(tool, channel)` also answers for tools of your own."""
        return read_policy(self._backend, channel)

    def channels(self) -> list[str]:
        """The names of the channels in the settings."""
        return list(self._settings.channels)

    def switches(self) -> tuple[ToolSwitch, ...]:
        """Each memory tool, with whether it is on overall and on each channel."""
        policy = self.policy()
        return tuple(
            ToolSwitch(
                spec.name,
                spec.description,
                policy.is_enabled(spec.name),
                {channel: policy.is_listed(spec.name, channel) for channel in self.channels()},
            )
            for spec in MEMORY_TOOLS
        )

    def switch(self, name: str, enabled: bool | None, channel: str | None = None) -> None:
        """Turn a memory tool on or off. The switch is stored, so it holds on every node and after a restart.

        Args:
            name: The tool's name.
            enabled: On or off, or `None` to go back to what the settings say.
            channel: Switch it on this channel alone.

        Raises:
            NotFound: There is no such memory tool.
        """
        if name not in TOOLS:
            raise NotFound(f"There is no memory tool {name!r:.80}. They are: {', '.join(TOOLS)}.", param="name")
        check_channel(self._settings, channel)
        self._backend.turns.switch_tool(name, channel, enabled)


@functools.cache
def _warn_once(warning: str) -> None:
    logger.warning(warning)
