"""What a coding agent tells a hook, and what the hook answers."""

import json
from pathlib import Path
from typing import NamedTuple

from keepmind.errors import InvalidInput

AGENTS = ("claude-code", "codex")
UNNAMED = "hook"
"""Stands for the agent of a hook that was set up by hand."""
START, PROMPT, STOP = EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")
# Both agents cut a longer answer short, which would leave a block open.
ANSWER_BYTES = 9_900
_TEXT_FIELDS = {START: "source", PROMPT: "prompt", STOP: "last_assistant_message"}


class Event(NamedTuple):
    """`text` is why the session starts, the prompt, or the reply. `continues` says that the turn had stopped before."""

    name: str
    session: str
    folder: str
    text: str
    transcript: str
    continues: bool


def read_event(data: bytes) -> Event | None:
    """Returns `None` for an event that memory has no part in: another kind, or a subagent's."""
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        raise InvalidInput("The event on standard input is not JSON.") from None
    if not isinstance(fields, dict):
        raise InvalidInput("The event on standard input is not a JSON object.")

    def text(key: str, *, required: bool = False) -> str:
        value = fields.get(key)
        if not (isinstance(value, str) and value.strip()) and (required or not isinstance(value, str | None)):
            raise InvalidInput(f"The event has no text in {key}.")
        # An agent that cuts a text short can leave half of a character.
        return (value or "").encode(errors="replace").decode()

    name = text("hook_event_name", required=True)
    if name not in EVENTS or fields.get("agent_id"):
        return None
    session, folder = text("session_id", required=True), str(Path(text("cwd", required=True)).absolute())
    continues = fields.get("stop_hook_active") is True
    return Event(name, session, folder, text(_TEXT_FIELDS[name]), text("transcript_path"), continues)


def answer_to(event: Event, text: str) -> str:
    """The line that puts `text` into the model's request."""
    return json.dumps({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}})
