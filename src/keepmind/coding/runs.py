"""When each agent's hook last ran, and when it last failed. These are files, since the store may be what fails."""

import json
import os
import time
from pathlib import Path
from typing import NamedTuple

import platformdirs


class Run(NamedTuple):
    """`at` is in Unix seconds. `fault` never has a person's text."""

    at: float
    event: str
    fault: str | None = None


def note(agent: str, event: str, fault: str | None) -> None:
    line = json.dumps(Run(time.time(), event, fault))
    for path in (_path(agent, False), _path(agent, True)) if fault else (_path(agent, False),):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # Other hooks may be writing it too.
        (unfinished := path.with_suffix(f".{os.getpid()}")).write_text(line, encoding="utf-8")
        unfinished.replace(path)


def last(agent: str, *, failed: bool = False) -> Run | None:
    try:
        return Run(*json.loads(_path(agent, failed).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _path(agent: str, failed: bool) -> Path:
    folder = platformdirs.user_state_path("keepmind", appauthor=False) / "hooks"
    return folder / f"{agent}-{'failed' if failed else 'ran'}.json"
