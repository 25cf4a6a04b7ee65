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
    from keepmind.agent.values import Reply as Reply
    from keepmind.caller import Caller as Caller
    from keepmind.context import Context as Context
    from keepmind.conversation import Conversation as Conversation
    from keepmind.conversations.archives import Archive as Archive
    from keepmind.conversations.message import Message as Message
    from keepmind.facts.hits import Hit as Hit
    from keepmind.facts.values import Event as Event
    from keepmind.facts.values import Fact as Fact
    from keepmind.memory import Memory as Memory
    from keepmind.settings import Settings as Settings
    from keepmind.sync.values import SyncStatus as SyncStatus
    from keepmind.values import Page as Page

__version__ = "0.1.0"

# Imported on first use, so that `keepmind --help` loads neither a database driver nor NumPy.
_HOMES = {
    "Agent": "agent.agent",
    "Archive": "conversations.archives",
    "Caller": "caller",
    "Context": "context",
    "Conversation": "conversation",
    "Event": "facts.values",
    "Fact": "facts.values",
    "Hit": "facts.hits",
    "Memory": "memory",
    "Message": "conversations.message",
    "Page": "values",
    "Reply": "agent.values",
    "Settings": "settings",
    "SyncStatus": "sync.values",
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
