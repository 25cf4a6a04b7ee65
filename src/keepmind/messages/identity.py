"""What can be remembered of a message without its text: its kind, and the id that its client gave it."""

from collections.abc import Mapping
from typing import Any, Literal

from keepmind import limits
from keepmind.messages import anthropic
from keepmind.messages.content import Content, text_of

Kind = Literal["user", "assistant", "system", "call", "result", "other"]
SPEECH = ("user", "assistant")
# openai-agents gives this id to every item of a Chat Completions model.
_NO_ID = "__fake_id__"


def kind_of(role: str, content: Content, has_calls: bool) -> Kind:
    """`user` and `assistant` are speech, which every client keeps. Some keep none of the other kinds."""
    if role in ("system", "tool"):
        return "system" if role == "system" else "result"
    if text_of(content).strip():
        return "user" if role == "user" else "assistant"
    if role == "user":
        return "result" if anthropic.has_tool_parts(content) else "user"
    return "call" if has_calls or anthropic.has_tool_parts(content) else "other"


def source_id(extra: Mapping[str, Any]) -> str | None:
    """The id that came with a message, given the keys that keepmind has no field for."""
    id = extra.get("id")
    return id if isinstance(id, str) and 0 < len(id) <= limits.ID_CHARS and id.isprintable() and id != _NO_ID else None
