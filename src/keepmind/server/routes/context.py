"""What a model would be given now, and what it was given in a past turn."""

from typing import Any, Literal

from pydantic import Field

from keepmind.agent.values import Turn
from keepmind.caller import Caller
from keepmind.conversations import summaries
from keepmind.server.dependencies import FULL_ACCESS, PathId, Shared, Target, Who, api_router
from keepmind.server.routes.conversations import Summary
from keepmind.server.routes.facts import Fact
from keepmind.server.routes.messages import Message, shaped
from keepmind.server.shapes import Body, Shape

router = api_router("context")


class ContextRequest(Body):
    text: str | None = Field(None, description="The user's next message. It is not stored.")
    max_tokens: int | None = Field(None, ge=1)
    instructions: str | None = None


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
    return Context.model_validate(chat.context(body.text, body.max_tokens, body.instructions))


@router.get("/conversations/{conversation_id}/usage")
def context_usage(services: Shared, caller: Target, conversation_id: PathId) -> ContextUsage:
    """How full the context is: as the last turn found it if nothing has changed since, or else estimated."""
    chat = caller.conversations.get(conversation_id)
    for turn in services.agent.turns.list(caller, chat.id, limit=1):
        changed = [chat.seen.updated_at, *(summary.created_at for summary in chat.summaries()[-1:])]
        if turn.context.tokens and turn.finished_at and max(changed) <= turn.finished_at:
            return ContextUsage.model_validate(turn.context)
    return ContextUsage.model_validate(chat.context(instructions=services.settings.agent.instructions or None))


@router.get("/turns/{turn_id}/context", dependencies=FULL_ACCESS)
def what_the_model_saw(services: Shared, who: Who, caller: Target, turn_id: PathId) -> Seen:
    """A turn's record holds only ids, so what has been forgotten or erased since is counted and not shown."""
    turn = services.agent.turns.get(caller, turn_id)
    record = turn.context
    known = {fact.id: fact for fact in caller.facts.list(as_of=turn.finished_at)}
    facts = [known[id] for id in record.fact_ids if id in known]
    excerpts = services.agent.turns.messages(caller, record.excerpt_ids)
    summary = _summary(caller, turn)
    resolved = {
        "facts": facts,
        "facts_gone": len(record.fact_ids) - len(facts),
        "summary": summary,
        "summary_gone": record.summary_id is not None and summary is None,
        "excerpts": shaped(who, excerpts),
        "excerpts_gone": len(record.excerpt_ids) - len(excerpts),
        "notices": turn.notices,
    }
    return Seen.model_validate(vars(record) | resolved)


def _summary(caller: Caller, turn: Turn) -> summaries.Summary | None:
    if turn.context.summary_id is None or turn.conversation_id is None:
        return None
    chat = caller.conversations.get(turn.conversation_id)
    places = [None, *chat.archives()]
    return next(
        (each for place in places for each in chat.summaries(place) if each.id == turn.context.summary_id), None
    )
