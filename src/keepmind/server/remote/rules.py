"""What REST's routes enforce one by one, as rules that hold for every operation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from keepmind import limits
from keepmind.backend.exposure import Access
from keepmind.backend.protocol import Backend, ConversationChanges, NewMessages
from keepmind.backend.remote import wire
from keepmind.backend.remote.operations import OPERATIONS, Operation
from keepmind.conversations.reading import PageRequest
from keepmind.errors import Conflict, Forbidden, InvalidInput, LimitExceeded
from keepmind.facts.writer import OWNER_WRITES
from keepmind.messages import withheld
from keepmind.messages.drafts import read_message
from keepmind.messages.message import Message
from keepmind.server.auth.concealing import shown_message
from keepmind.server.auth.identity import Identity
from keepmind.server.remote.walking import changed, named_values
from keepmind.turns.values import ContextRecord, Turn

# Any other list may be as long as a history.
_COUNTED = (NewMessages, Sequence[str])


def permitted_operation(who: Identity, name: str) -> Operation:
    if (operation := OPERATIONS.get(name)) is None:
        raise InvalidInput(f"This server has no operation {name!r:.80}. Is the client newer than the server?")
    access = operation.exposure and operation.exposure.access
    if access is None:
        raise Forbidden(f"{name} is not open to remote handles.")
    if access is Access.OWNER:
        who.require_owner()
    if access is not Access.CHAT:
        who.require_full_access()
    return operation


def permitted_arguments(
    who: Identity, backend: Backend, operation: Operation, arguments: Mapping[str, Any]
) -> dict[str, Any]:
    """Refuse what the token may not ask, and return the arguments to use. The rules go by their names and types."""
    for name, value in named_values(arguments):
        if name == "caller" and value != who.name:
            raise Forbidden("A token reaches only its own caller.", param="caller")
        if name == "actor" and backend.settings.facts.scope == "shared" and value not in (None, who.name, "model"):
            _require_owner(who, "Where facts are shared, only the owner may act under another name.", "actor")
        if name == "limit":
            _check_limit(value, operation)
    for name, value in arguments.items():
        most = limits.REQUEST_MESSAGES if operation.parameters[name] in _COUNTED else limits.HISTORY_MESSAGES
        if isinstance(value, list | tuple | set | frozenset) and len(value) > most:
            raise LimitExceeded(
                f"{name} has more entries than the limit of {most:,} for one call to a server.", param=name
            )
        if operation.parameters[name] == NewMessages and value:
            who.require_full_access("Preloading", "messages")
        if isinstance(value, ConversationChanges) and value.keep is not None:
            who.require_full_access("Keeping a conversation from retention", "keep")
    if operation.group.startswith("common_") and operation.writes and not who.is_owner:
        # The store would say the same, but only after a forget had searched every caller's messages.
        raise Conflict(OWNER_WRITES)
    if operation.name == "messages.delete" and not who.full_access:
        message_key = arguments["caller"], arguments["id"], arguments["message_id"]
        if backend.messages.get(*message_key).role == "system":
            who.require_full_access("Deleting a system message")
    used = {name: changed(value, _within_bounds) for name, value in arguments.items()}
    if "max_chars" in used:
        used["max_chars"] = _most_chars(used["max_chars"])
    if operation.group == "tools" and "channel" in used:
        used["channel"] = who.token.channel or (who.asked_channel if used["channel"] is None else used["channel"])
    return used


def shown_result(who: Identity, result: object) -> object:
    return result if who.full_access else changed(result, partial(_concealed, who))


def _require_owner(who: Identity, message: str, param: str) -> None:
    if not who.is_owner:
        raise Forbidden(message, param=param)


def _check_limit(limit: object, operation: Operation) -> None:
    if limit is None and operation.is_paged:
        raise InvalidInput("limit is missing.", param="limit")
    if isinstance(limit, int) and limit > wire.PAGE_SIZE:
        raise LimitExceeded(f"limit may be at most {wire.PAGE_SIZE:,} in one call to a server.", param="limit")


def _within_bounds(value: object) -> object:
    if isinstance(value, PageRequest):
        return replace(value, max_chars=_most_chars(value.max_chars))
    if isinstance(value, Message) and value.withheld:
        # Locally a `Message` comes from the store. From a client, its withheld parts may be anything.
        read_message(replace(value, withheld=False))
        return replace(value, withheld_parts=withheld.checked(value, value.withheld_parts))
    return value


def _most_chars(asked: int | None) -> int:
    if asked is None or (isinstance(asked, int) and asked > limits.REQUEST_BYTES):
        return limits.REQUEST_BYTES
    return asked


def _concealed(who: Identity, value: object) -> object:
    if isinstance(value, Message):
        return shown_message(who, value)
    return replace(value, context=ContextRecord(), changes=()) if isinstance(value, Turn) else value
