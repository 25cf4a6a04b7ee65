"""Adding keepmind to an agent's files, and taking it out. All else in them stays."""

import contextlib
import copy
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from keepmind._util.textfile import decode_text
from keepmind.coding.agents import AgentFiles
from keepmind.coding.events import EVENTS
from keepmind.coding.hook import SECONDS
from keepmind.errors import InvalidInput

SERVER = "keepmind"
_OUR_HOOK = re.compile(r"""(?:^|[\s/\\"'])keepmind(?:\.exe)?["']?\s+hook(?:\s|$)""")
Table = MutableMapping[str, Any]


class Commands(NamedTuple):
    """What an agent is to run."""

    hook: str
    server: list[str]


class Change(NamedTuple):
    """What becomes of one file. `after` is `None` if nothing would be left in it."""

    path: Path
    before: str
    after: str | None


def commands_for(agent: str, db: str, settings: Path, caller: str | None) -> Commands:
    # Without -P, Python would run a folder named keepmind in the agent's repository.
    program = [sys.executable, "-P", "-m", "keepmind"]
    options = ["--db", db, "--config", str(settings), *([] if caller is None else [f"--caller={caller}"])]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return Commands(join([*program, "hook", "--agent", agent, *options]), [*program, "mcp", "--here", *options])


def plan(files: AgentFiles, commands: Commands | None) -> list[Change]:
    """The changes that install these commands, or with `None` remove ours. Nothing is written."""
    changes = [
        _changed(files.hooks, lambda document: _set_hooks(document, commands, files.hooks)),
        _changed(files.servers, lambda document: _set_server(document, commands, files)),
    ]
    return [change for change in changes if change]


def apply(change: Change) -> None:
    """Replace the file in one step, since its agent may be running. A link to it stays a link."""
    path = change.path.resolve()
    try:
        if change.after is None and not change.path.is_symlink():
            path.unlink()
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f"{path.name}.", delete=False) as unfinished:
            text = change.after or ("{}\n" if change.path.suffix == ".json" else "")
            has_crlf = path.exists() and b"\r\n" in path.read_bytes()
            unfinished.write((text.replace("\n", "\r\n") if has_crlf else text).encode())
        if path.exists():
            shutil.copymode(path, unfinished.name)
        Path(unfinished.name).replace(path)
    except OSError as error:
        raise InvalidInput(f"{change.path} cannot be written: {error.strerror}.") from None


def installed(files: AgentFiles) -> tuple[dict[str, str], bool]:
    """Our command for each event that has one, and whether the MCP server is listed."""
    hooks = _table(_read(files.hooks)[1], "hooks", files.hooks)
    ours = {event: hook["command"] for event in EVENTS for _, hook in _our_hooks(hooks, event, files.hooks)}
    return ours, SERVER in _table(_read(files.servers)[1], files.servers_key, files.servers)


def _changed(path: Path, edit: Callable[[Table], None]) -> Change | None:
    before, document = _read(path)
    untouched = copy.deepcopy(document)
    edit(document)
    if document == untouched:
        return None
    if path.suffix == ".toml":
        return Change(path, before, _as_toml(document, before, path) or None)
    indent = found[1] if (found := re.search(r"^([ \t]+)\S", before, re.MULTILINE)) else "  "
    after = json.dumps(document, indent=indent, ensure_ascii=False) + ("\n" if before[-1:] in "\n" else "")
    # JSON can hold half of a character, which only an escape can write.
    return Change(path, before, after.encode(errors="backslashreplace").decode() if document else None)


def _as_toml(document: Any, before: str, path: Path) -> str:
    """tomlkit can put a new table among dotted keys, which hands it the keys below. Then it goes at the end."""
    wanted = document.unwrap()
    ours = {key: {SERVER: each[SERVER]} for key, each in wanted.items() if isinstance(each, dict) and SERVER in each}
    for text in (tomlkit.dumps(document), f"{before}\n{tomlkit.dumps(ours)}"):
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(text) == wanted:
                return text.rstrip("\n") + "\n" if text.strip() else ""
    raise InvalidInput(f"{path} cannot be changed safely. Write its MCP servers as [mcp_servers.NAME] tables first.")


def _read(path: Path) -> tuple[str, Table]:
    try:
        text = decode_text(path.read_bytes(), str(path)) if path.exists() else ""
        document = tomlkit.parse(text) if path.suffix == ".toml" else json.loads(text if text.strip() else "{}")
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, TOMLKitError) as error:
        raise InvalidInput(f"{path} is not valid {path.suffix[1:].upper()}: {error}. Mend it first.") from None
    if not isinstance(document, MutableMapping):
        raise InvalidInput(f"{path} does not hold a JSON object. Mend it first.")
    return text, document


def _table(document: Table, key: str, path: Path) -> Table:
    found = document.get(key)
    if not isinstance(found, MutableMapping | None):
        raise InvalidInput(f"In {path}, {key} is not a table of names. Mend it first.")
    return {} if found is None else found


def _our_hooks(hooks: Table, event: str, path: Path) -> list[tuple[Table, Table]]:
    """Each with the group that it stands in."""
    groups = hooks.get(event, [])
    if not isinstance(groups, list):
        raise InvalidInput(f"In {path}, hooks.{event} is not a list. Mend it first.")
    return [
        (group, hook)
        for group in groups
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for hook in group["hooks"]
        if isinstance(hook, dict) and isinstance(hook.get("command"), str) and _OUR_HOOK.search(hook["command"])
    ]


def _set_hooks(document: Table, commands: Commands | None, path: Path) -> None:
    hooks, was_changed = _table(document, "hooks", path), False
    for event in EVENTS:
        ours = _our_hooks(hooks, event, path)
        if commands and ours:
            # It stays where it is: Codex knows the hooks that a person trusts by their places.
            ours.pop(0)[1]["command"] = commands.hook
        elif commands:
            new = {"type": "command", "command": commands.hook, "timeout": 2 * SECONDS}
            hooks.setdefault(event, []).append({"hooks": [new]})
        for group, hook in ours:
            was_changed = True
            group["hooks"] = [other for other in group["hooks"] if other is not hook]
            hooks[event] = [other for other in hooks[event] if other is not group or group["hooks"]]
        if ours and not hooks[event]:
            del hooks[event]
    if hooks:
        document["hooks"] = hooks
    elif was_changed:
        del document["hooks"]


def _set_server(document: Table, commands: Commands | None, files: AgentFiles) -> None:
    key, servers = files.servers_key, _table(document, files.servers_key, files.servers)
    if commands is None:
        if servers.pop(SERVER, None) is not None and not servers:
            document.pop(key, None)
        return
    entry = {"command": commands.server[0], "args": commands.server[1:]}
    if isinstance(servers.get(SERVER), MutableMapping) and "command" in servers[SERVER]:
        servers[SERVER].update({name: value for name, value in entry.items() if servers[SERVER].get(name) != value})
    elif document.get(key) is None:
        document[key] = {SERVER: entry}
    else:
        servers[SERVER] = entry
