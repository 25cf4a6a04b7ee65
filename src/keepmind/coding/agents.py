"""Where Claude Code and Codex keep their files."""

import os
from pathlib import Path
from typing import NamedTuple


class AgentFiles(NamedTuple):
    """One agent's files. They need not exist.

    Attributes:
        title: The agent's name for people.
        hooks: The JSON file that lists its hooks.
        servers: The JSON or TOML file that lists its MCP servers.
        servers_key: The name of that list.
        history: The folders of its transcripts and memory files.
    """

    title: str
    hooks: Path
    servers: Path
    servers_key: str
    history: tuple[Path, ...]


def files_of(agent: str) -> AgentFiles:
    """The agent's own variable can move them."""
    moved = os.environ.get("CODEX_HOME" if agent == "codex" else "CLAUDE_CONFIG_DIR")
    home = Path(moved).expanduser().absolute() if moved else Path.home() / (".codex" if agent == "codex" else ".claude")
    if agent == "codex":
        history = (home / "sessions", home / "archived_sessions", home / "memories")
        return AgentFiles("Codex", home / "hooks.json", home / "config.toml", "mcp_servers", history)
    servers = (home if moved else Path.home()) / ".claude.json"
    return AgentFiles("Claude Code", home / "settings.json", servers, "mcpServers", (home / "projects",))


def history_of(files: AgentFiles) -> list[Path]:
    """The transcripts and memory files that are there. Tools' saved output and subagents' talk lie among them."""
    found: list[Path] = []
    for folder in files.history:
        if folder.name == "projects":
            found += [*folder.glob("*/*.jsonl"), *folder.glob("*/memory/**/*.md")]
        else:
            found += folder.glob("MEMORY.md" if folder.name == "memories" else "**/*.jsonl")
    return sorted(path for path in found if path.is_file() and path.stat().st_size)
