"""What every framework's adapter does around a call to a model, through the handles' public methods alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict, get_args

from keepmind._util.checks import check_count, check_flag
from keepmind.aio import blocking
from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation
from keepmind.errors import InvalidInput
from keepmind.messages import formats
from keepmind.messages.content import text_of
from keepmind.messages.identity import kind_of
from keepmind.messages.tool_values import ToolSpec
from keepmind.settings import Recall
from keepmind.tools.functions import ToolResult
from keepmind.tools.memory_tools import guidance


class Options(TypedDict, total=False):
    """The keyword arguments of every adapter.

    Attributes:
        record: Store the turns. On by default.
        briefing: Put a briefing before the model. On by default.
        tools: Offer the memory tools. On by default.
        project: The project of the conversations, or a function that picks it as the caller is picked.
        recall: Where a briefing's quotations may come from: `caller` (the default), `conversation`, or `off`.
        max_tokens: The most that a briefing may take; 2,000 by default.
        timezone: The zone of a briefing's dates. By default, the setting `timezone`.
        channel: A name under `tools.channels` in the settings, whose list then limits the tools.
    """

    record: bool
    briefing: bool
    tools: bool
    project: str | Callable[[Any], str | None] | None
    recall: Recall
    max_tokens: int
    timezone: str | None
    channel: str | None


class Prepared(NamedTuple):
    """What to send a model: the masked history, and text for the end of its instructions."""

    history: list[Any]
    instructions: str


@dataclass(frozen=True)
class Adapter:
    """It has no state of any run, so one can serve many callers at once. Its methods block."""

    record: bool = True
    briefing: bool = True
    tools: bool = True
    project: str | Callable[[Any], str | None] | None = None
    recall: Recall = "caller"
    max_tokens: int = 2000
    timezone: str | None = None
    channel: str | None = None

    def __post_init__(self) -> None:
        for name in ("record", "briefing", "tools"):
            check_flag(getattr(self, name), name)
        check_count(self.max_tokens, "max_tokens")
        if self.recall not in get_args(Recall):
            raise InvalidInput(f"recall must be off, conversation or caller, not {self.recall!r:.40}.", param="recall")

    def open(self, caller: Any, conversation_id: str, run: object) -> Conversation:
        """The conversation of a run. `caller` is any kind of handle, or a function that picks one given `run`."""
        caller = blocking(caller(run) if callable(caller) else caller)
        if not isinstance(caller, Caller):
            raise InvalidInput(f"Give a caller, from memory.caller(), not {type(caller).__name__}.", param="caller")
        project = self.project(run) if callable(self.project) else self.project
        return caller.conversations.open(conversation_id, project=project)

    def prepare(self, chat: Conversation, history: Sequence[Any], tools: tuple[ToolSpec, ...]) -> Prepared:
        """Record the history, and work out what the model is sent. A reply is about to follow it."""
        found = chat.record(history, rewind=True, dry_run=not self.record)
        return Prepared(found.history, self.instructions(chat, request_in(found.history), found.first_id, tools))

    def instructions(self, chat: Conversation, request: str, before: str | None, tools: Sequence[ToolSpec]) -> str:
        """How to use the tools, and then the briefing."""
        parts = [guidance({tool.name for tool in tools})]
        if self.briefing:
            options: dict[str, Any] = {"before": before, "recall": self.recall, "timezone": self.timezone}
            parts.append(chat.briefing(request, self.max_tokens, **options).text)
        return "\n\n".join(filter(None, parts))

    def offered(self, chat: Conversation) -> tuple[ToolSpec, ...]:
        return chat.memory_tools(self.channel) if self.tools else ()

    def record_turn(self, chat: Conversation, history: Sequence[Any]) -> str | None:
        """Record the history from its newest request on, and return that request's id. `prepare` saw the rest."""
        return chat.record(history[_start_of_turn(history) :]).request_id if self.record else None

    def call(self, chat: Conversation, name: str, arguments: str | Mapping[str, Any], source: str | None) -> ToolResult:
        return chat.call_tool(name, arguments, source=source, channel=self.channel)


def request_in(history: Sequence[Any]) -> str:
    """What the user said last."""
    start = _start_of_turn(history)
    return "\n".join(text for item in history[start : start + 1] for text in _requests(item))


def _start_of_turn(history: Sequence[Any]) -> int:
    return next((at for at in reversed(range(len(history))) if _requests(history[at])), 0)


def _requests(item: object) -> list[str]:
    contents = (each.get("content") for each in formats.as_chat_messages(item, "history") if each.get("role") == "user")
    return [text_of(content) for content in contents if kind_of("user", content, has_calls=False) == "user"]
