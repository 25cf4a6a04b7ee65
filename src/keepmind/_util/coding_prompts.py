"""What a person typed, out of what a coding agent calls a prompt. Imports and hooks must agree on it."""

import re

_NOT_A_PROMPT = ("<command-", "<local-command-", "<bash-", "[Request interrupted", "<task-notification>")
_ADDED_TAG = re.compile(
    r"^[ \t]*<(ide_opened_file|ide_selection|system-reminder|user-prompt-submit-hook|session-start-hook)>", re.MULTILINE
)
_TITLE_CHARS = 60
_CODEX_REQUEST = "## My request for Codex:"


def typed_in_claude_code(text: str) -> str:
    """The text without what the editor, the program or a hook added. It is empty if no person wrote it."""
    kept, at = [], 0
    while found := _ADDED_TAG.search(text, at):
        end = text.find(f"</{found[1]}>", found.end())
        if end < 0 and found.start():
            break
        kept.append(text[at : found.start()])
        at = len(text) if end < 0 else end + len(found[1]) + 3
    typed = "".join([*kept, text[at:]]).strip()
    return "" if typed.startswith(_NOT_A_PROMPT) else typed


def typed_in_codex(text: str) -> str:
    """The text without the editor's context before it."""
    return text.rpartition(_CODEX_REQUEST)[2]


def title_of(prompt: str) -> str | None:
    """The beginning of a prompt as one clean line, to name its conversation."""
    title = " ".join(re.sub(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f]", " ", prompt[: 10 * _TITLE_CHARS]).split())
    return f"{title[:_TITLE_CHARS].rsplit(' ', 1)[0]}…" if len(title) > _TITLE_CHARS else title or None
