"""The checks behind `keepmind doctor`."""

import os
import shutil
import sqlite3
import stat
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from keepmind.api.caller import Caller
from keepmind.coding import health
from keepmind.errors import InvalidInput, ModelError
from keepmind.models.catalog import DEFAULT, ModelCatalog
from keepmind.settings import Settings
from keepmind.store import callers
from keepmind.store.database import Database
from keepmind.store.migrations import MIGRATIONS
from keepmind.store.sqlite import has_wal_reset_bug
from keepmind.tools.switches import misspelt_tools


@dataclass(frozen=True)
class Check:
    """One line of the doctor's report."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str


def examine(caller: Caller, settings_file: Path | None) -> list[Check]:
    """Run the checks. If the store is damaged, those that need it are left out."""
    memory = caller.memory
    checks = [Check("settings", "ok", str(settings_file or "no file; defaults and variables")), *_store(memory.db)]
    if checks[-1].status == "failed":
        return [*checks, *coding_agents()]

    encoders = memory.encoders
    working = encoders.try_encode(["a check"]) is not None
    checks.append(
        Check("encoder", "ok" if working or not encoders.enabled else "warning", encoders.notice or encoders.name)
    )
    if waiting := sum(memory.backlog.sizes().values()):
        checks.append(Check("vectors", "warning", f"{waiting:,} passages wait for theirs; run `keepmind index`"))
    with memory.db.read() as tx:
        if stale := sum(callers.with_stale_terms(tx).values()):
            checks.append(Check("terms", "warning", f"{stale:,} older passages wait for stems; run `keepmind index`"))

    held, limit = max(Counter(fact.project for fact in caller.facts.list()).values(), default=0), caller.facts.limit
    facts = f"{held:,} of {f'{limit:,}' if limit else 'any number'}" if caller.memory_enabled else "memory is off"
    checks.append(Check("facts", "warning" if 0 < limit <= held else "ok", facts))
    misspelt = [Check("tools", "warning", warning) for warning in misspelt_tools(memory.settings.tools)]
    return [*checks, *_models(memory.settings), *misspelt, *_programs(memory.settings), *coding_agents()]


def coding_agents() -> list[Check]:
    """These need neither the store nor the settings."""
    return [Check(*finding) for finding in health.examine()]


def _models(settings: Settings) -> Iterator[Check]:
    """Check the models as `chat` and `serve` do when they start, without calling a provider."""
    try:
        catalog = ModelCatalog(settings, None)
    except InvalidInput as error:
        yield Check("model", "failed", error.message)
        return
    for key in catalog.names():
        label = "model" if key == DEFAULT else f"models.{key}"
        try:
            model = catalog.get(key)
        except ModelError as error:  # Only a warning: the server may have an API key that this shell lacks.
            yield Check(label, "warning", error.message)
        else:
            yield Check(label, "ok", model.name if model else "none; chat runs in memory-only mode")


def _programs(settings: Settings) -> Iterator[Check]:
    for name, server in settings.tools.mcp.items():
        path = server.env["PATH"].get_secret_value() if "PATH" in server.env else None
        if server.command and not shutil.which(server.command, path=path):
            yield Check(f"tools.mcp.{name}", "warning", f"there is no program {server.command}")
    if settings.server.wallet.enabled:
        from keepmind.server.auth.wallet import check_installed

        try:
            check_installed(settings.server.wallet)
        except InvalidInput as error:
            yield Check("wallet", "failed", error.message)


def _store(db: Database) -> Iterator[Check]:
    if problems := db.check():
        yield Check("store", "failed", f"{db.location} is damaged ({problems[0]}). Restore it from a backup.")
        return
    db.finish_steps()
    db.scrub()
    yield Check("store", "ok", f"{db.location}, format {len(MIGRATIONS)}")
    if db.is_sqlite and os.name == "posix" and (mode := stat.S_IMODE(Path(db.location).stat().st_mode)) & 0o077:
        yield Check("privacy", "warning", f"other users can read the file (mode {mode:o}); chmod 600 it")
    if db.is_sqlite and has_wal_reset_bug(sqlite3.sqlite_version_info):
        yield Check(
            "sqlite",
            "warning",
            f"{sqlite3.sqlite_version} has the WAL-reset bug. keepmind's own processes avoid it; let no other program "
            "write to the file or checkpoint it meanwhile, or use a Python with SQLite 3.51.3 or newer",
        )
