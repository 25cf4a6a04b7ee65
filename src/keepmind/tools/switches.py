"""Which tools are on: the settings, and over them the owner's switches, which live in the database."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from keepmind.backend.protocol import Backend
from keepmind.errors import InvalidInput
from keepmind.settings import ToolSettings
from keepmind.store.tool_switches import Switches
from keepmind.tools.memory_tools import TOOLS


@dataclass(frozen=True)
class ToolSwitch:
    """A memory tool and its switches. On a channel it is offered only if it is on both overall and there.

    Attributes:
        name: The tool's name.
        description: What a model reads about it.
        enabled: Whether it is on overall.
        channels: Whether it is on for each channel in the settings.
    """

    name: str
    description: str
    enabled: bool
    channels: Mapping[str, bool]


class ToolPolicy:
    """The switches as they stood when they were read."""

    def __init__(self, switched: Switches, settings: ToolSettings) -> None:
        self._settings = settings
        self._switched = switched

    def is_enabled(self, tool: str) -> bool:
        return self._switched.get((None, tool), tool not in self._settings.disabled)

    def is_listed(self, tool: str, channel: str) -> bool:
        return self._switched.get((channel, tool), tool in self._settings.channels[channel])

    def allows(self, tool: str, channel: str | None) -> bool:
        return self.is_enabled(tool) and (channel is None or self.is_listed(tool, channel))


def read_policy(backend: Backend, channel: str | None = None) -> ToolPolicy:
    """The switches as they stand now. An unknown channel is refused."""
    check_channel(backend.settings.tools, channel)
    return ToolPolicy(backend.turns.tool_switches(), backend.settings.tools)


def check_channel(settings: ToolSettings, channel: str | None) -> None:
    check_channel_among(settings.channels, channel)


def check_channel_among(channels: Collection[str], channel: str | None) -> None:
    if channel is not None and not (isinstance(channel, str) and channel in channels):
        known = f"The channels are: {', '.join(channels)}." if channels else "None is set."
        raise InvalidInput(f"There is no channel {channel!r:.80} in tools.channels. {known}", param="channel")


def misspelt_tools(settings: ToolSettings) -> Iterator[str]:
    """Warnings, not errors: the name may be that of a function or an MCP tool, which the settings cannot know."""
    lists = {"disabled": settings.disabled} | {f"channels.{name}": tools for name, tools in settings.channels.items()}
    for key, names in lists.items():
        for name in names:
            if name not in TOOLS and (close := difflib.get_close_matches(name.lower(), TOOLS, n=1, cutoff=0.8)):
                yield f"tools.{key} has {name!r}, which is no memory tool. Did you mean {close[0]}?"
