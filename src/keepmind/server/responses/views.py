"""A turn as a response."""

from collections.abc import Sequence

from keepmind._util.checks import check_id
from keepmind.agent import Turn, Turns, Usage
from keepmind.api.caller import Caller
from keepmind.errors import NotFound
from keepmind.server.responses.items import items_of
from keepmind.server.responses.shapes import (
    CallItem,
    Json,
    MessageItem,
    OutputItem,
    ResponseError,
    ResponseObject,
    ResponseStatus,
    ResponseUsage,
)
from keepmind.turns.records import limit_reached

_STATUS: dict[str, ResponseStatus] = {
    "running": "in_progress",
    "completed": "completed",
    "requires_action": "completed",
    "incomplete": "incomplete",
    "stopped": "cancelled",
    "failed": "failed",
}
_WHY_INCOMPLETE = {"tool_rounds": "max_tool_calls", "output_limit": "max_output_tokens"}


def find_turn(turns: Turns, caller: Caller, response_id: str, param: str = "response_id") -> Turn:
    """The turn behind a response's id. Raises `NotFound`, with `param`, if the caller has none."""
    try:
        return turns.get(caller, check_id(response_id, param))
    except NotFound:
        raise NotFound(f"There is no response with the id {response_id!r}.", param=param) from None


def response_of(turn: Turn, output: Sequence[OutputItem], unstored: Json | None = None) -> ResponseObject:
    """The response for a turn. `unstored` adds the request's parameters that the turn's record does not keep."""
    status = _STATUS[turn.status]
    return ResponseObject(
        id=turn.id,
        created_at=int(turn.started_at.timestamp()),
        completed_at=int(turn.finished_at.timestamp()) if turn.finished_at and status == "completed" else None,
        status=status,
        incomplete_details={"reason": _WHY_INCOMPLETE[limit_reached(turn)]} if status == "incomplete" else None,
        error=ResponseError(message=turn.error or "The turn failed.") if status == "failed" else None,
        model=turn.model,
        conversation=None if turn.conversation_id is None else {"id": turn.conversation_id},
        output=list(output),
        usage=None if status == "in_progress" else _usage(turn.usage),
        **turn.metadata.get("response", {}),
        **(unstored or {}),
    )


def stored_output(turns: Turns, caller: Caller, turn: Turn) -> list[OutputItem]:
    """The turn's replies, and the calls that wait for the client. Other calls are left out, or it would run them."""
    messages = turns.messages(caller, turn.output_ids)
    last_reply = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=0)
    answered = {message.tool_call_id for message in messages[last_reply:]}
    output: list[OutputItem] = [
        item for item in items_of(message for message in messages if message.text) if isinstance(item, MessageItem)
    ]
    if turn.status == "requires_action":
        calls = items_of(messages[last_reply:])
        output += [call for call in calls if isinstance(call, CallItem) and call.call_id not in answered]
    return output


def _usage(usage: Usage) -> ResponseUsage:
    return ResponseUsage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        total_tokens=usage.total_tokens,
        input_tokens_details={"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        output_tokens_details={"reasoning_tokens": 0},
    )
