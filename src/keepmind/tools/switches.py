"""Which tools are on: the settings, and over them the owner's switches, which live in the database."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import delete, insert, select

from keepmind.errors import InvalidInput
from keepmind.settings import ToolSettings
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement
from keepmind.store.tables import define

_EVERYWHERE = ""
_switches = define("tool_switches", "channel tool enabled")
_READ = Statement(select(*_switches.c))


@dataclass(frozen=True)
class ToolSwitch:
    """A tool is offered on a channel when it is `enabled` and on for that channel too."""

    name: str
    description: str
    enabled: bool
    channels: Mapping[str, bool]


class ToolPolicy:
    """The switches as they stood when they were read."""

    def __init__(self, tx: Transaction, settings: ToolSettings) -> None:
        self._settings = settings
        self._switched = {(channel, tool): bool(enabled) for channel, tool, enabled in tx.run(_READ)}

    def is_enabled(self, tool: str) -> bool:
        return self._switched.get((_EVERYWHERE, tool), tool not in self._settings.disabled)

    def is_listed(self, tool: str, channel: str) -> bool:
        return self._switched.get((channel, tool), tool in self._settings.channels[channel])

    def allows(self, tool: str, channel: str | None) -> bool:
        return self.is_enabled(tool) and (channel is None or self.is_listed(tool, channel))


def check_channel(settings: ToolSettings, channel: str | None) -> None:
    if channel is not None and not (isinstance(channel, str) and channel in settings.channels):
        known = f"The channels are: {', '.join(settings.channels)}." if settings.channels else "None is set."
        raise InvalidInput(f"There is no channel {channel!r:.80} in tools.channels. {known}", param="channel")


def put(tx: Transaction, tool: str, channel: str | None, enabled: bool | None) -> None:
    channel = channel or _EVERYWHERE
    tx.execute(delete(_switches).where(_switches.c.channel == channel, _switches.c.tool == tool))
    if enabled is not None:
        tx.execute(insert(_switches).values(channel=channel, tool=tool, enabled=int(enabled)))
