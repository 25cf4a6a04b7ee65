"""What lies behind a handle, for the packages that are built on the handles."""

from keepmind._util.checks import check_id
from keepmind._util.clock import from_micros
from keepmind.api.caller import Caller
from keepmind.api.conversation import Conversation
from keepmind.api.memory import Memory
from keepmind.backend.protocol import Backend
from keepmind.conversations.catalog import ConversationInfo
from keepmind.errors import InvalidInput
from keepmind.runtime import Runtime
from keepmind.tools.memory_tools import CallSite

Target = Conversation | Caller
"""The current conversation, or a caller where there is none."""


def backend_of(handle: Memory | Caller | Conversation) -> Backend:
    return handle._backend


def runtime_of(handle: Memory | Caller | Conversation) -> Runtime:
    """For work that needs the store itself: turns, imports and exports."""
    if isinstance(handle, Memory):
        return handle._runtime
    if not isinstance(handle, Caller | Conversation):
        raise InvalidInput("This needs a `keepmind.Memory`. A handle from `connect` or `keepmind.aio` will not do.")
    return runtime_of(handle.memory if isinstance(handle, Caller) else handle.caller)


def unread_conversation(caller: Caller, id: str) -> Conversation:
    """A handle whose `seen` has only the ids, for a turn, which reads the rest first or else raises `NotFound`."""
    never = from_micros(0)
    seen = ConversationInfo(caller.name, check_id(id), None, False, True, None, {}, never, never, 0, 0)
    return Conversation(caller._backend, seen, caller)


def call_site(target: Target) -> CallSite:
    """The target as plain values."""
    if isinstance(target, Conversation):
        return CallSite(target._backend, target.seen.caller, target.seen)
    if isinstance(target, Caller):
        return CallSite(target._backend, target.name, None)
    raise InvalidInput("Give a conversation, from caller.conversations.open().", param="chat")
