"""What `doctor` says of the coding agents."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from keepmind.coding import installing, runs
from keepmind.coding.agents import files_of
from keepmind.coding.events import AGENTS, EVENTS, UNNAMED
from keepmind.errors import InvalidInput

Finding = tuple[str, Literal["ok", "warning"], str]
_FIRST_WORD = re.compile(r"""'([^']+)'|"([^"]+)"|(\S+)""")
_FAULT_SHOWN_SECONDS = 86_400


def examine() -> Iterator[Finding]:
    """Whether each agent has the hooks, when one last ran, and a recent fault."""
    for agent in (*AGENTS, UNNAMED):
        ran, failed = runs.last(agent), runs.last(agent, failed=True)
        if agent != UNNAMED:
            yield _installation(agent, ran)
        elif ran:
            yield agent, "ok", _last_ran(ran)
        if failed and (failed == ran or time.time() - failed.at < _FAULT_SHOWN_SECONDS):
            yield agent, "warning", f"a hook failed at {_time(failed)} ({failed.event}): {failed.fault}"


def _installation(agent: str, ran: runs.Run | None) -> Finding:
    mend = f"run `keepmind install {agent}`"
    try:
        hooks, has_server = installing.installed(files_of(agent))
    except InvalidInput as error:
        return agent, "warning", error.message
    if not (hooks or has_server):
        return agent, "ok", "not installed"
    lacking = [f"the {event} hook" for event in EVENTS if event not in hooks] + ["the MCP server"] * (not has_server)
    if lacking:
        return agent, "warning", f"installed without {', '.join(lacking)}; {mend}"
    for command in hooks.values():
        program = Path(next(filter(None, _FIRST_WORD.findall(command)[0])))
        if program.is_absolute() and not program.exists():
            return agent, "warning", f"installed, but there is no {program}; {mend}"
    if ran:
        return agent, "ok", f"installed; {_last_ran(ran)}"
    advice = ". Trust them with /hooks in Codex" if agent == "codex" else ""
    return agent, "warning", f"installed, but no hook has run yet{advice}"


def _last_ran(run: runs.Run) -> str:
    return f"a hook last ran at {_time(run)} ({run.event})"


def _time(run: runs.Run) -> str:
    return f"{datetime.fromtimestamp(run.at, UTC).astimezone():%Y-%m-%d %H:%M}"
