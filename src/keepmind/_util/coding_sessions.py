"""A coding agent's session: its project, its conversation, and whether its folder is excluded.

Imports and hooks must agree on these. A hook runs on every prompt, so this imports little and never starts git.
"""

# Unlike pathlib, os.path does not raise for a folder that cannot be read or a home that is unknown.
# ruff: noqa: PTH111, PTH113, PTH117

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from keepmind import limits


class Place(NamedTuple):
    """Where a part of a session is kept."""

    conversation: str
    project: str


def place_of(session_id: str, folder: str, first_project: str | None, *, on_disk: bool = True) -> Place:
    """A session that goes on in another repository gets a second conversation, so that the two projects stay apart.

    `first_project` is the project in which it began. A mere subfolder of that is no other project, even outside git.
    """
    project = project_of(folder, on_disk=on_disk)
    is_repository = on_disk and os.path.lexists(Path(project) / ".git")
    if first_project in (None, project) or (Path(project).is_relative_to(first_project or "") and not is_repository):
        return Place(conversation_id(session_id), first_project or project)
    return Place(conversation_id(f"{session_id}@{_digest(project)}"), project)


def conversation_id(session_id: str) -> str:
    """Return the id of the conversation that holds a session. Agents' ids are UUIDs, so it is the session's own."""
    return _within(session_id.strip(), limits.ID_CHARS)


def project_of(folder: str, *, on_disk: bool = True) -> str:
    """Return the path of the git repository that holds `folder`, or outside git the folder's own.

    A worktree belongs to the repository that it was made from. The folder need not exist any more. Without `on_disk`
    it is another machine's, and is taken as it is written.
    """
    home = str(_home_of(folder)) if on_disk and os.path.isabs(folder) else folder.rstrip("/\\") or folder
    printable = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in home)
    return _within(printable.strip(), limits.PROJECT_CHARS)


def is_excluded(folder: str, excluded: Iterable[str], *, on_disk: bool = True) -> bool:
    """Tell whether `folder`, or the repository that it is a worktree of, lies in one of the `excluded` folders."""
    roots = [Path(os.path.expanduser(each)) for each in excluded]
    places = [Path(os.path.normpath(folder))]
    if roots and on_disk and os.path.isabs(folder):
        roots += [Path(os.path.realpath(root)) for root in roots]
        places += [Path(os.path.realpath(folder)), _home_of(folder)]
    return any(place.is_relative_to(root) for place in places for root in roots)


def _home_of(folder: str) -> Path:
    start = Path(os.path.realpath(folder))
    for place in (start, *start.parents):
        if os.path.isfile(place / ".git" / "HEAD"):
            return place
        if own := _pointer(place / ".git"):
            shared = _pointer(own / "commondir") or own
            # A worktree that was pruned has only its path to tell by.
            shared = shared.parent.parent if shared.parent.name == "worktrees" else shared
            return shared.parent if shared.name in (".git", ".bare") else shared
    return start


def _pointer(file: Path) -> Path | None:
    """The folder that one of git's one-line files names."""
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return None
    with file.open("rb") as opened:
        line = os.fsdecode(opened.readline(4096)).removeprefix("gitdir:").strip()
    return Path(os.path.realpath(file.parent / line)) if line and "\0" not in line else None


def _within(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{_digest(text)}…{text[17 - most :]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
