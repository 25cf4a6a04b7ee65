"""The store and the settings of hooks. An agent runs them inside any repository, which must have no say in either."""

import os
from pathlib import Path

from keepmind.settings import default_database, own_settings_file
from keepmind.store.database import sqlite_path


def store_of(given: str | None) -> str:
    """A file's absolute path, or a URL."""
    db = default_database() if given is None else given
    path = sqlite_path(db)
    return str(Path(path).expanduser().absolute()) if path and path != ":memory:" else db


def settings_file(given: str | Path | None) -> Path:
    """The absolute path of the file that was named, or else of the user's own. It need not exist."""
    return Path(given or os.environ.get("KEEPMIND_CONFIG") or own_settings_file()).expanduser().absolute()


def settings_in_use(given: str | Path | None) -> Path:
    """Like `settings_file`, for loading: a user need not have a file of their own."""
    file = settings_file(given)
    return file if file != own_settings_file() or given or file.exists() else Path(os.devnull)


def leave_repository() -> None:
    """Or a folder in it that is named like the encoder would be loaded as the encoder."""
    os.chdir(Path(__file__).parent)
