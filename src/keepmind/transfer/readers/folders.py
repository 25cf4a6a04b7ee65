"""The folders in which coding agents worked: the project of each, and whether it is excluded."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path, PurePosixPath

from keepmind._util.coding_sessions import Place, is_excluded, place_of, project_of


class Folders:
    """Answers for one import, so that both of its passes agree. Without `on_disk`, no folder is looked at."""

    def __init__(self, excluded: Sequence[str], *, on_disk: bool) -> None:
        self._project = cache(partial(project_of, on_disk=on_disk))
        self.place: Callable[[str, str, str], Place] = cache(partial(place_of, on_disk=on_disk))
        self._excludes = cache(partial(is_excluded, excluded=excluded, on_disk=on_disk))
        self._excluded_names = [_as_name(str(Path(each).expanduser())) for each in excluded]
        self._on_disk = on_disk
        self._found: dict[str, str] = {}
        self._met = defaultdict[str, set[str]](set)

    def project(self, folder: str | None) -> str | None:
        if not folder or folder in self._found:
            return folder
        project = self._project(folder)
        for spelling in (_with_dashes(folder), _as_name(folder)):
            self._met[spelling].add(project)
        return project

    def settled(self, project: str | None) -> str | None:
        """Where only an agent's name for a folder was known, the project of the transcripts that it fits."""
        met = self._met.get(project.lower(), ()) if project and project in self._found else ()
        return next(iter(met)) if len(met) == 1 else project

    def excludes(self, folder: str | None) -> bool:
        if not folder:
            return False
        if folder in self._found:
            # Only the agent's name for it is known.
            return any(f"{_as_name(folder)}-".startswith(f"{name}-") for name in self._excluded_names)
        return self._excludes(folder)

    def of_cursor_file(self, file: str) -> str | None:
        """The folder of a transcript in `projects/FOLDER/agent-transcripts`."""
        parts = self._parts(file)
        at = parts.index("agent-transcripts") if "agent-transcripts" in parts else 0
        return self._named(parts[at - 1]) if at > 1 else None

    def of_note(self, file: str) -> str | None:
        """The folder of one of Claude Code's notes, which lie in `projects/FOLDER/memory`."""
        parts = self._parts(file)
        at = next((at for at in range(1, len(parts)) if parts[at] == "memory" and _is_path_name(parts[at - 1])), 0)
        return self._named(parts[at - 1]) if at else None

    def _parts(self, file: str) -> tuple[str, ...]:
        return PurePosixPath((str(Path(file).absolute()) if self._on_disk else file).replace("\\", "/")).parts

    def _named(self, name: str) -> str:
        """Agents name a folder by its path, with a dash for each sign. Unless just one fits, the name must do."""
        if name not in self._found:
            drive = re.match(r"([A-Za-z])--?(.*)", name) if os.name == "nt" else None
            root, rest = (f"{drive[1]}:/", drive[2]) if drive else ("/", name.removeprefix("-"))
            spell = _with_dashes if _is_path_name(name) else _as_name
            found = list(_find(Path(root), spell(rest), spell)) if self._on_disk else []
            self._found[name] = found[0] if len(found) == 1 else name
        return self._found[name]


def _is_path_name(name: str) -> bool:
    return bool(re.match(r"-\w|-{2}|[A-Za-z]--", name))


def _with_dashes(path: str) -> str:
    """Claude Code's name for a folder."""
    return re.sub(r"[^a-z0-9]", "-", path.lower())


def _as_name(path: str) -> str:
    """Cursor's name for a folder."""
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")


def _find(folder: Path, name: str, spell: Callable[[str], str]) -> Iterator[str]:
    if not name:
        yield str(folder)
        return
    for _, children, _ in os.walk(folder):
        for child in children:
            if (own := spell(child)) and f"{name}-".startswith(f"{own}-"):
                yield from _find(folder / child, name[len(own) + 1 :], spell)
        break
