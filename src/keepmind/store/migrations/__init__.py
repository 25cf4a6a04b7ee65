"""Forward-only migrations. A store's format version is the number of them that it has had.

Each is a script of statements, in which `{text}`, `{bytes}` and `{clustered}` stand for what the two
databases spell differently. A released migration is never edited. Erasing a caller empties every
table that has a column named `caller`.
"""

from keepmind.store.migrations import (
    m001_core,
    m002_turns,
    m003_imports,
    m004_server,
    m005_sync,
    m006_statements,
    m007_stems,
    m008_withholding,
    m009_recording,
    m010_receipts,
    m011_projects,
    m012_older_peers,
    m013_suggestions,
    m014_windows,
    m015_index_changes,
    m016_steps,
    m017_logins,
    m018_retention,
)

MIGRATIONS: tuple[str, ...] = (
    m001_core.SCRIPT,
    m002_turns.SCRIPT,
    m003_imports.SCRIPT,
    m004_server.SCRIPT,
    m005_sync.SCRIPT,
    m006_statements.SCRIPT,
    m007_stems.SCRIPT,
    m008_withholding.SCRIPT,
    m009_recording.SCRIPT,
    m010_receipts.SCRIPT,
    m011_projects.SCRIPT,
    m012_older_peers.SCRIPT,
    m013_suggestions.SCRIPT,
    m014_windows.SCRIPT,
    m015_index_changes.SCRIPT,
    m016_steps.SCRIPT,
    m017_logins.SCRIPT,
    m018_retention.SCRIPT,
)
