"""The memory of an AI agent."""

import importlib
from typing import TYPE_CHECKING, Any

from keepmind.errors import (
    Busy,
    Conflict,
    InvalidInput,
    KeepmindError,
    LimitExceeded,
    ModelError,
    NotFound,
    StorageError,
    SyncError,
)

if TYPE_CHECKING:
    from keepmind.agent.agent import Agent as Agent
    from keepmind.api.caller import Caller as Caller
    from keepmind.api.conversation import Conversation as Conversation
    from keepmind.api.conversations import Conversations as Conversations
    from keepmind.api.facts import Facts as Facts
    from keepmind.api.memory import Memory as Memory
    from keepmind.contexts.searching import Hit as Hit
    from keepmind.contexts.values import Context as Context
    from keepmind.conversations.archives import Archive as Archive
    from keepmind.facts.values import Event as Event
    from keepmind.facts.values import Fact as Fact
    from keepmind.messages.message import Message as Message
    from keepmind.settings import Settings as Settings
    from keepmind.syncing.values import SyncStatus as SyncStatus
    from keepmind.turns.values import Reply as Reply
    from keepmind.values import Page as Page

__version__ = "0.1.0"

# Imported on first use, so that `keepmind --help` loads neither a database driver nor NumPy.
_HOMES = {
    "Agent": "agent.agent",
    "Archive": "conversations.archives",
    "Caller": "api.caller",
    "Context": "contexts.values",
    "Conversation": "api.conversation",
    "Conversations": "api.conversations",
    "Event": "facts.values",
    "Fact": "facts.values",
    "Facts": "api.facts",
    "Hit": "contexts.searching",
    "Memory": "api.memory",
    "Message": "messages.message",
    "Page": "values",
    "Reply": "turns.values",
    "Settings": "settings",
    "SyncStatus": "syncing.values",
}
__all__ = [
    "Busy",
    "Conflict",
    "InvalidInput",
    "KeepmindError",
    "LimitExceeded",
    "ModelError",
    "NotFound",
    "StorageError",
    "SyncError",
]
__all__ += _HOMES


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'keepmind' has no attribute {name!r}")
        return getattr(importlib.import_module(f"keepmind.{_HOMES[name]}"), name)
