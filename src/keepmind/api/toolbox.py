"""The memory tools on offer, and running a call to one."""

from __future__ import annotations

import difflib
import functools
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from keepmind._util.checks import check_flag, dump_json
from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation
from keepmind.errors import InvalidInput, KeepmindError, NotFound, StorageError
from keepmind.messages.formats import FormatName, schema_of
from keepmind.messages.references import MARKER
from keepmind.messages.tool_values import ToolSpec
from keepmind.settings import ToolSettings
from keepmind.store.database import DEPLOYMENT
from keepmind.tools import switches
from keepmind.tools.functions import explain_arguments, parse_arguments
from keepmind.tools.memory_tools import MEMORY_TOOLS, TOOLS, CallSite, guidance, remembers
from keepmind.tools.switches import ToolPolicy, ToolSwitch
from keepmind.tools.values import ToolResult

if TYPE_CHECKING:
    from keepmind.api.memory import Memory

logger = logging.getLogger("keepmind")
Target = Conversation | Caller


class Toolbox:
    """A `target` is the current conversation, or a caller where there is none."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._settings = memory.settings.tools
        for warning in misspelt_tools(self._settings):
            _warn_once(warning)

    def specs(self, target: Target, channel: str | None = None) -> tuple[ToolSpec, ...]:
        """The memory tools that are on offer now."""
        caller, chat = split(target)
        policy = self.policy(channel)
        # With memory off, all that is left is to search the conversation itself.
        possible = set(TOOLS) if remembers(caller, chat) else {"search_history"} if chat else set()
        if self._memory.settings.context.recall == "off":
            possible.discard("search_history")
        return tuple(spec for spec in MEMORY_TOOLS if spec.name in possible and policy.allows(spec.name, channel))

    def schemas(self, target: Target, channel: str | None = None, shape: FormatName = "chat") -> list[dict[str, Any]]:
        """The same, as a provider's `tools` parameter."""
        return [schema_of(spec, shape) for spec in self.specs(target, channel)]

    def guidance(self, target: Target, channel: str | None = None) -> str:
        """Instructions for a model that is given those tools."""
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
        """Run a call. A refusal or a tool's error is a result, for the model to read.

        `sources` are the ids of the stored messages that led to the call.
        """
        if name not in [spec.name for spec in self.specs(target, channel)]:
            return refusal(name)
        try:
            call = TOOLS[name].model_validate(parse_arguments(arguments))
            result, event = call.run(CallSite(*split(target), actor, tuple(sources)))
        except ValidationError as error:
            return _failure(name, explain_arguments(error))
        except StorageError:
            raise
        except KeepmindError as error:
            # A model may put a fact's words where its id belongs, and the error would keep them.
            unknown = isinstance(error, NotFound) and error.param == "id"
            return _failure(
                name, "There is no fact with that id. search_facts gives ids." if unknown else error.message
            )
        return ToolResult(dump_json({MARKER: name, **result}), changes=(event,) if event else ())

    def policy(self, channel: str | None = None) -> ToolPolicy:
        switches.check_channel(self._settings, channel)
        with self._memory.db.read() as tx:
            return ToolPolicy(tx, self._settings)

    def channels(self) -> list[str]:
        return list(self._settings.channels)

    def switches(self) -> tuple[ToolSwitch, ...]:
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
        """Turn a memory tool on or off for all nodes, overall or on one channel. `None` goes back to the settings."""
        if name not in TOOLS:
            raise NotFound(f"There is no memory tool {name!r:.80}. They are: {', '.join(TOOLS)}.", param="name")
        switches.check_channel(self._settings, channel)
        with self._memory.db.write(DEPLOYMENT) as tx:
            switches.put(tx, name, channel, None if enabled is None else check_flag(enabled, "enabled"))


def misspelt_tools(settings: ToolSettings) -> Iterator[str]:
    """Warnings, not errors: the name may be that of a function or an MCP tool, which the settings cannot know."""
    lists = {"disabled": settings.disabled} | {f"channels.{name}": tools for name, tools in settings.channels.items()}
    for key, names in lists.items():
        for name in names:
            if name not in TOOLS and (close := difflib.get_close_matches(name.lower(), TOOLS, n=1, cutoff=0.8)):
                yield f"tools.{key} has {name!r}, which is no memory tool. Did you mean {close[0]}?"


@functools.cache
def _warn_once(warning: str) -> None:
    logger.warning(warning)


def split(target: Target) -> tuple[Caller, Conversation | None]:
    if isinstance(target, Conversation):
        return target.caller, target
    if isinstance(target, Caller):
        return target, None
    raise InvalidInput("Give a conversation, from caller.conversations.open().", param="chat")


def refusal(name: str) -> ToolResult:
    return ToolResult(f"Refused: the tool {name!r:.80} is not available here.", is_error=True)


def _failure(name: str, message: str) -> ToolResult:
    return ToolResult(dump_json({MARKER: name, "error": message}), is_error=True)
