"""A `Backend` whose every operation is a request to a server."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from keepmind.backend.protocol import Backend, NewMessages
from keepmind.backend.remote import wire
from keepmind.backend.remote.connection import Connection
from keepmind.backend.remote.decoding import ResultDecoder
from keepmind.backend.remote.encoding import encode_argument
from keepmind.backend.remote.operations import OPERATIONS, Operation
from keepmind.errors import InvalidInput, NotFound
from keepmind.messages import formats
from keepmind.settings import Settings
from keepmind.values import Page


def remote_backend(connection: Connection) -> tuple[Backend, str]:
    """Greet the server. Returns its backend, and the name of the token's caller."""
    try:
        caller, settings = connection.post(wire.GREETING_PATH, {}, _read_greeting)
    except NotFound:
        message = f"{connection.url} takes no remote handles. Check the address, or upgrade keepmind there."
        raise InvalidInput(message, param="url") from None
    groups: dict[str, Any] = defaultdict(SimpleNamespace)
    for operation in OPERATIONS.values():
        setattr(groups[operation.group], operation.method, partial(_call, connection, operation))
    return Backend(settings=settings, **groups), caller


def _read_greeting(greeting: Mapping[str, Any]) -> tuple[str, Settings]:
    if greeting["version"] != wire.VERSION:
        raise ValueError("another version")
    return greeting["caller"], wire.read_settings(greeting["settings"])


def _call(connection: Connection, operation: Operation, /, *args: Any, **kwargs: Any) -> Any:
    arguments = operation.signature.bind(*args, **kwargs).arguments
    if operation.is_paged and arguments.get("limit", 0) is None:
        return _all_pages(connection, operation, arguments)
    return _send(connection, operation, arguments)


def _send(connection: Connection, operation: Operation, arguments: Mapping[str, Any]) -> Any:
    encoded = {
        name: encode_argument(_plain_messages(value) if operation.parameters[name] == NewMessages else value, name)
        for name, value in arguments.items()
    }
    return connection.post(
        wire.CALL_PATH,
        {"operation": operation.name, "key": secrets.token_hex(32), "arguments": encoded},
        lambda answer: ResultDecoder().decode(answer["result"]),
        writes=operation.writes,
    )


def _all_pages(connection: Connection, operation: Operation, arguments: Mapping[str, Any]) -> Page[Any]:
    """For a `limit` of `None`, which is more than one call may ask for."""
    cursor = "after" if "after" in operation.parameters else "before"
    arguments = {**arguments, "limit": wire.PAGE_SIZE}
    pages: list[Page[Any]] = [_send(connection, operation, arguments)]
    while pages[-1].has_more:
        pages.append(_send(connection, operation, {**arguments, cursor: pages[-1].cursor}))
    in_order = reversed(pages) if operation.exposure and operation.exposure.pages_go_back else pages
    return replace(pages[0], items=tuple(item for page in in_order for item in page), cursor=None)


def _plain_messages(messages: object) -> object:
    """Other libraries' objects cannot travel, so they are read here. The server checks what comes of them."""
    if formats.is_one(messages):
        messages = [messages]
    if isinstance(messages, str | bytes) or not isinstance(messages, Iterable):
        return messages
    given = formats.without_frameworks(messages, "messages")
    return [
        formats.as_json(item) if isinstance(item, Mapping) or hasattr(item, "model_dump") else item for item in given
    ]
