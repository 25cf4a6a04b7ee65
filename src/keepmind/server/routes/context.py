"""What a model would be given now, and what it was given in a past turn."""

from typing import Any, Literal

from pydantic import Field

from keepmind.contexts.wording import Wording
from keepmind.server.dependencies import FULL_ACCESS, PathId, Shared, Target, Who, api_router
from keepmind.server.http.shapes import Body, Shape
from keepmind.server.routes.conversations import Summary
from keepmind.server.routes.facts import Fact
from keepmind.server.routes.messages import Message, shaped
from keepmind.settings import Recall
from keepmind.turns.values import SeenQuote

router = api_router("context")


class ContextRequest(Body):
    text: str | None = Field(default=None, description="The user's next message. It is not stored.")
    max_tokens: int | None = Field(default=None, ge=1)
    instructions: str | None = None
    recall: Recall | None = Field(default=None, description="In place of the setting `context.recall`.")


class Notice(Shape):
    code: str
    message: str


class Contents(Shape):
    tokens: int
    max_tokens: int
    facts_left_out: int
    messages_left_out: int = Field(description="Those that are not there word for word, summarised or not.")
    shortened_ids: list[str]


class Context(Contents):
    object: Literal["context"] = "context"
    messages: list[dict[str, Any]] = Field(description="For Chat Completions.")
    responses: dict[str, Any] = Field(description="`instructions` and `input`, for the Responses API.")
    anthropic: dict[str, Any] = Field(description="`system` and `messages`, for Anthropic's.")
    fact_ids: list[str]
    summary_id: str | None
    excerpt_ids: list[str]
    message_ids: list[str]
    notices: list[Notice]


class Seen(Contents):
    object: Literal["turn.context"] = "turn.context"
    exact: bool = Field(description="False for an older record, which has no `quotes` and dates its facts by time.")
    facts: list[Fact] = Field(description="As they were sent.")
    facts_gone: int = Field(description="Those that have been forgotten, or have expired, since.")
    summary: Summary | None = Field(description="As much of it as was sent.")
    summary_gone: bool
    summary_masked: bool = Field(description="Forgetting has taken a part of it since.")
    quotes: list[SeenQuote] = Field(description="The statements and excerpts, as they were sent.")
    quotes_gone: int = Field(description="Those that have been erased or withheld since.")
    matches_left_out: int = Field(description="How many more messages matched, and did not fit.")
    excerpts: list[Message] = Field(description="The whole messages that the quotes are from.")
    excerpts_gone: int
    messages: int = Field(description="How many recent messages were there word for word.")
    first_message_id: str | None
    notices: list[str]


class ContextUsage(Shape):
    object: Literal["context.usage"] = "context.usage"
    tokens: int
    max_tokens: int


@router.post("/conversations/{conversation_id}/context", dependencies=FULL_ACCESS)
def build_context(caller: Target, conversation_id: PathId, body: ContextRequest | None = None) -> Context:
    """The context for your own model call. It stores nothing and calls no language model."""
    body, chat = body or ContextRequest(), caller.conversations.get(conversation_id)
    return Context.model_validate(chat.context(body.text, body.max_tokens, body.instructions, recall=body.recall))


@router.get("/conversations/{conversation_id}/usage")
def context_usage(caller: Target, conversation_id: PathId) -> ContextUsage:
    """How full the context is: as the last turn left it if nothing has changed since, or else estimated."""
    return ContextUsage.model_validate(caller.conversations.get(conversation_id).context_size())


@router.get("/turns/{turn_id}/context", dependencies=FULL_ACCESS)
def what_the_model_saw(services: Shared, who: Who, caller: Target, turn_id: PathId) -> Seen:
    """A turn's record holds only ids, so what has been forgotten or erased since is counted and not shown."""
    seen = services.agent.turns.context(caller, turn_id)
    record, facts, summary, excerpts = seen.turn.context, seen.facts, seen.summary, seen.excerpts
    wording = record.wording or Wording()
    resolved = {
        "exact": record.wording is not None,
        "facts": facts,
        "facts_gone": len(record.fact_ids) - len(facts),
        "summary": summary,
        "summary_gone": record.summary_id is not None and summary is None,
        "summary_masked": seen.summary_masked,
        "quotes": seen.quotes,
        "quotes_gone": len(wording.quotes) - len(seen.quotes),
        "matches_left_out": wording.matches_left_out,
        "excerpts": shaped(who, excerpts),
        "excerpts_gone": len(record.excerpt_ids) - len(excerpts),
        "notices": seen.turn.notices,
    }
    return Seen.model_validate(vars(record) | resolved)
