"""The checks behind `keepmind doctor`."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keepmind.caller import Caller
from keepmind.store.database import Database
from keepmind.store.migrations import MIGRATIONS


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str


def examine(caller: Caller, settings_file: Path | None) -> list[Check]:
    memory = caller.memory
    checks = [Check("settings", "ok", str(settings_file or "no file; defaults and variables")), *_store(memory.db)]
    if checks[-1].status == "failed":
        return checks

    encoders = memory.encoders
    working = encoders.try_encode(["a check"]) is not None
    checks.append(
        Check("encoder", "ok" if working or not encoders.enabled else "warning", encoders.notice or encoders.name)
    )
    if waiting := sum(memory.backlog.sizes().values()):
        checks.append(Check("vectors", "warning", f"{waiting:,} passages wait for theirs; run `keepmind index`"))

    held, limit = len(caller.facts.list()), caller.facts.limit
    facts = f"{held:,} of {f'{limit:,}' if limit else 'any number'}" if caller.memory_enabled else "memory is off"
    checks.append(Check("facts", "warning" if 0 < limit <= held else "ok", facts))
    checks.append(Check("model", "ok", memory.settings.model.name or "none; chat runs in memory-only mode"))
    return checks


def _store(db: Database) -> Iterator[Check]:
    if problems := db.check():
        yield Check("store", "failed", f"{db.location} is damaged ({problems[0]}). Restore it from a backup.")
        return
    db.scrub()
    yield Check("store", "ok", f"{db.location}, format {len(MIGRATIONS)}")
    if db.is_sqlite and os.name == "posix" and (mode := stat.S_IMODE(Path(db.location).stat().st_mode)) & 0o077:
        yield Check("privacy", "warning", f"other users can read the file (mode {mode:o}); chmod 600 it")
