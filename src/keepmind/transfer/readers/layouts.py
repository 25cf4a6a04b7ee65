"""Which files of a folder or an archive are to be imported. Paths are relative, and in lower case."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_CLAUDE_READ = "conversations|memories|projects|design_chats"
# The other parts of Claude's split export. Published artifacts come with manuals that would pass for memory files.
_CLAUDE_OTHER = re.compile(
    rf"(?:\A|/)(?:(?:light_metadata|frames|artifact_data|feedback)-\d{{3}}(?:\.zip\Z|/)|(?:artifacts|reflections)/{_UUID})"
)
_CLAUDE_ARCHIVE = re.compile(r"(?!conversations)[a-z]+(?:_[a-z]+)*-0\d\d\.zip")
_EXPORT_PART = re.compile(rf"(?:\A|/)(?:(?:{_CLAUDE_READ})(?:-\d+|/[^/]+)?|my ?activity)\.json\Z")
_CHATS = re.compile(r"conversations(?:-\d+)?\.json")
_TRANSCRIPT = re.compile(rf"(?:rollout-.*|{_UUID})\.jsonl")
_READABLE = (".json", ".jsonl", ".ndjson", ".md", ".markdown", ".txt")
_AGENT_HOMES = (".claude", ".codex", ".cursor")
_IN_AGENT_HOME = re.compile(r"(?:projects|sessions|archived_sessions)/|(?:claude|agents)\.md\Z")
_AGENT_WORKINGS = re.compile(
    rf"/(?:tool-results|subagents|agent-tools|session-memory)/|/sessions-index\.json\Z|/{_UUID}/workflows/"
    r"|/agent-transcripts/.*\.txt\Z"
)


def choose(folder: str, paths: Mapping[str, PurePosixPath], *, any_name: bool, packed: bool) -> list[str]:
    """Return the keys of the files to read.

    Beside a chat export those are its parts, since its other files are attachments. Elsewhere, with `any_name`, they
    are all the files of a readable type, except for a coding agent's settings and its tools' output.
    """
    exports = {root for path in paths.values() if (root := _export_root(path))}
    cursors = {above.parent for path in paths.values() for above in path.parents if above.name == "agent-transcripts"}
    takes_all = any_name and not (packed and (exports or any(path.suffix == ".zip" for path in paths.values())))

    def is_wanted(path: PurePosixPath) -> bool:
        if (folder in _AGENT_HOMES and not _IN_AGENT_HOME.match(str(path))) or _AGENT_WORKINGS.search(f"/{path}"):
            return False
        if _CLAUDE_OTHER.search(f"{folder}/{path}"):
            return False
        if not cursors.isdisjoint(path.parents):
            return "agent-transcripts" in path.parts and path.suffix == ".jsonl"
        if _EXPORT_PART.search(str(path)) or _TRANSCRIPT.fullmatch(path.name):
            return True
        if not exports.isdisjoint(path.parents):
            return bool(re.fullmatch(rf"(?:{_CLAUDE_READ})-\d+\.zip", path.name))
        return path.suffix == ".zip" or (takes_all and path.suffix in _READABLE)

    return [key for key, path in paths.items() if is_wanted(path)]


def is_about_the_account(name: str) -> bool:
    """Whether a file is one of those in Claude's split export that hold nothing that was said."""
    return bool(re.fullmatch(r"(?:(?:.*[-_])?manifest(?:[-_].*)?|users|login_history)\.json", name))


def is_part_of_split_export(name: str) -> bool:
    """Whether an archive is named like one of those beside Claude's conversations, which may hold nothing for us."""
    return bool(_CLAUDE_ARCHIVE.fullmatch(name))


def is_transcript(name: str) -> bool:
    return bool(_TRANSCRIPT.fullmatch(name))


def _export_root(path: PurePosixPath) -> PurePosixPath | None:
    if re.fullmatch(r"my ?activity\.json", path.name):
        return next((above for above in path.parents if above.name == "takeout"), path.parent)
    return path.parent if _CHATS.fullmatch(path.name) else None
