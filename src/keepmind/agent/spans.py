"""What spans say of a turn and of its tool calls."""

from contextlib import AbstractContextManager

from keepmind._util import tracing
from keepmind.api.conversation import Conversation
from keepmind.api.inside import Target
from keepmind.models.spans import of_usage
from keepmind.tools.offer import ToolOffer
from keepmind.turns.values import Reply

_AGENT = "keepmind"


def turn_span(target: Target) -> AbstractContextManager[tracing.Span]:
    id = tracing.if_generated(target.id) if isinstance(target, Conversation) else None
    return tracing.span("invoke_agent", _AGENT, {"gen_ai.agent.name": _AGENT, "gen_ai.conversation.id": id})


def of_reply(reply: Reply) -> dict[str, object]:
    id = tracing.if_generated(reply.turn.id)
    return {"keepmind.turn.id": id, "keepmind.turn.status": reply.status, **of_usage(reply.usage)}


def tool_span(offer: ToolOffer, asked: str) -> AbstractContextManager[tracing.Span]:
    """A name that is no tool's is the model's own text, and is left out."""
    name = asked if asked in offer.memory or asked in offer.own else None
    return tracing.span("execute_tool", name, {"gen_ai.tool.name": name})
