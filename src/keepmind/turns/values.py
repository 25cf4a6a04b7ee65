"""What a turn takes and what it leaves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from keepmind.contexts.wording import Wording
from keepmind.conversations.summaries import Summary
from keepmind.facts.values import Event, Fact
from keepmind.messages.message import Message, Role
from keepmind.messages.tool_values import ToolCall, ToolSpec
from keepmind.models.values import Sampling, Usage

TurnInput = str | Sequence[Mapping[str, Any]]
TurnStatus = Literal["running", "completed", "incomplete", "requires_action", "stopped", "failed"]


@dataclass(frozen=True)
class TurnOptions:
    """What one turn may set for itself.

    Attributes:
        id: The turn's id. One is made up if it is left out.
        instructions: Added after the agent's own instructions.
        model: A name under `models` in the settings, in place of the conversation's.
        sampling: Temperature, output limit and choice of tool.
        client_tools: Tools that you run yourself. A call to one ends the turn as `requires_action`.
        store: If false, nothing of the turn is stored, and the model can only read memory.
        metadata: Your own JSON values, kept in the turn's record.
    """

    id: str | None = None
    instructions: str | None = None
    model: str | None = None
    sampling: Sampling = Sampling()  # noqa: RUF009  It is frozen.
    client_tools: Sequence[ToolSpec] = ()
    store: bool = True
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ContextRecord:
    """What went into a turn's last request, as ids. `Turns.context` looks them up.

    Attributes:
        tokens: The estimated size of the request.
        max_tokens: Its budget.
        fact_ids: The facts in it.
        summary_id: The summary in it, if any.
        excerpt_ids: The messages that were recalled into it.
        messages: How many recent messages it held word for word.
        first_message_id: The first of those.
        shortened_ids: The tool calls and results that were shortened.
        facts_left_out: How many facts did not fit.
        messages_left_out: How many messages were not there word for word.
        tokens_after: The size with the model's answer, going by the provider's count. It is 0 if no answer came.
        wording: Which words of the facts, messages and summary it held. Older records have `None`.
    """

    tokens: int = 0
    max_tokens: int = 0
    fact_ids: tuple[str, ...] = ()
    summary_id: str | None = None
    excerpt_ids: tuple[str, ...] = ()
    messages: int = 0
    first_message_id: str | None = None
    shortened_ids: tuple[str, ...] = ()
    facts_left_out: int = 0
    messages_left_out: int = 0
    tokens_after: int = 0
    wording: Wording | None = None


@dataclass(frozen=True)
class MemoryMark:
    """A committed change to a fact, without its text.

    Attributes:
        kind: `created`, `updated` or `deleted`.
        fact_id: The fact.
    """

    kind: str
    fact_id: str


@dataclass(frozen=True)
class Turn:
    """The stored record of a turn. It holds ids, and no text of messages or facts.

    Attributes:
        id: Unique among the caller's turns.
        conversation_id: `None` only for a turn that was not stored.
        status: How it ended, or `running`.
        model: The name of the model that answered.
        started_at: When it began.
        finished_at: When it ended, if it has.
        channel: The channel that chose its tools.
        usage: The tokens of all its requests.
        input_ids: The messages that it was given.
        output_ids: The model's replies and the tools' results.
        context: What went into its last request.
        changes: What it did to facts.
        notices: Sentences for the person, such as that messages were left out.
        error: Why it failed, if it did.
        metadata: From `TurnOptions`.
        notice_codes: The code of each of `notices`. Older records have none.
    """

    id: str
    conversation_id: str | None
    status: TurnStatus
    model: str
    started_at: datetime
    finished_at: datetime | None = None
    channel: str | None = None
    usage: Usage = Usage()  # noqa: RUF009  It is frozen.
    input_ids: tuple[str, ...] = ()
    output_ids: tuple[str, ...] = ()
    context: ContextRecord = ContextRecord()
    changes: tuple[MemoryMark, ...] = ()
    notices: tuple[str, ...] = ()
    error: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    notice_codes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reply:
    """The outcome of a turn.

    Attributes:
        text: All that the model said.
        status: How the turn ended.
        usage: The tokens of all its requests.
        turn: Its record.
        memory_changes: The changes to facts that it committed.
        tool_calls: Its calls, with their results.
        pending_calls: The calls to client tools, which you run and answer in the next turn.
    """

    text: str
    status: TurnStatus
    usage: Usage
    turn: Turn
    memory_changes: tuple[Event, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    pending_calls: tuple[ToolCall, ...] = ()


@dataclass(frozen=True)
class SeenQuote:
    """A statement or an excerpt that a model was given.

    Attributes:
        kind: `statement` or `excerpt`.
        text: The words that were sent. An excerpt has … on each side where its message goes on.
        message_id: The message that they are from.
        conversation_id: Its conversation.
        span: Where they stand in the transcript's text of it.
        role: Its role.
        name: Its speaker's name, if it has one.
        timestamp: Its time.
        superseded: Whether the model was told that a fact has changed since.
        masked: Whether some of the words have been withheld since, so that `text` has a marker in their place.
    """

    kind: Literal["statement", "excerpt"]
    text: str
    message_id: str
    conversation_id: str
    span: tuple[int, int]
    role: Role
    name: str | None
    timestamp: datetime
    superseded: bool
    masked: bool


@dataclass(frozen=True)
class SeenContext:
    """What a model was given in a past turn, as far as it still exists.

    Attributes:
        turn: The turn. Its `context` has the ids and the counts.
        facts: Its facts as they were sent, without those that have been forgotten or have expired since.
        summary: As much of its summary as was sent, unless it had none or that has been dropped since.
        excerpts: The whole messages that `quotes` are from, without those erased since. What is withheld is masked.
        quotes: What was sent of those messages, without what has been erased or wholly withheld since. It is empty if
            the record has no `wording`.
        summary_masked: Whether forgetting has taken a part of the summary since.
    """

    turn: Turn
    facts: tuple[Fact, ...]
    summary: Summary | None
    excerpts: tuple[Message, ...]
    quotes: tuple[SeenQuote, ...] = ()
    summary_masked: bool = False


@dataclass(frozen=True)
class ContextSize:
    """How full a conversation's context is.

    Attributes:
        tokens: What it takes.
        max_tokens: The budget.
    """

    tokens: int
    max_tokens: int
