"""The owner's switches for tools. They are in the database, so that they hold on every node."""

from sqlalchemy import delete, insert, select

from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, define

_switches = define("tool_switches", "channel tool enabled")
_READ = Statement(select(*_switches.c))

Switches = dict[tuple[str | None, str], bool]
"""Whether a tool is on, by channel and tool. The channel `None` is the switch for all channels."""


def read(tx: Transaction) -> Switches:
    return {(channel or None, tool): bool(enabled) for channel, tool, enabled in tx.run(_READ)}


def put(tx: Transaction, tool: str, channel: str | None, enabled: bool | None) -> None:
    """`None` for `enabled` removes the switch."""
    tx.execute(delete(_switches).where(_switches.c.channel == (channel or ""), _switches.c.tool == tool))
    if enabled is not None:
        tx.execute(insert(_switches).values(channel=channel or "", tool=tool, enabled=int(enabled)))
