"""What a model would be given now, and what it was given in a past turn."""

from typing import Any, Literal

from pydantic import Field

from keepmind.server.dependencies import FULL_ACCESS, PathId, Shared, Target, Who, api_router
from keepmind.server.http.shapes import Body, Shape
from keepmind.server.routes.conversations import Summary
from keepmind.server.routes.facts import Fact
from keepmind.server.routes.messages import Message, shaped
from keepmind.settings import Recall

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
    facts: list[Fact] = Field(description="As they read at the time.")
    facts_gone: int = Field(description="Those that have been forgotten since.")
    summary: Summary | None
    summary_gone: bool
    excerpts: list[Message]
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
    """How full the context is: as the last turn found it if nothing has changed since, or else estimated."""
    return ContextUsage.model_validate(caller.conversations.get(conversation_id).context_size())


@router.get("/turns/{turn_id}/context", dependencies=FULL_ACCESS)
def what_the_model_saw(services: Shared, who: Who, caller: Target, turn_id: PathId) -> Seen:
    """A turn's record holds only ids, so what has been forgotten or erased since is counted and not shown."""
    seen = services.agent.turns.context(caller, turn_id)
    record, facts, summary, excerpts = seen.turn.context, seen.facts, seen.summary, seen.excerpts
    resolved = {
        "facts": facts,
        "facts_gone": len(record.fact_ids) - len(facts),
        "summary": summary,
        "summary_gone": record.summary_id is not None and summary is None,
        "excerpts": shaped(who, excerpts),
        "excerpts_gone": len(record.excerpt_ids) - len(excerpts),
        "notices": seen.turn.notices,
    }
    return Seen.model_validate(vars(record) | resolved)
