"""Which conversation a history belongs to, for a client that does not say. A wrong guess would join two chats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keepmind._util.checks import dump_json
from keepmind.conversations import catalog, reading
from keepmind.recording import entries
from keepmind.recording.entries import Entry
from keepmind.recording.planning import Plan
from keepmind.recording.recorder import Recorder
from keepmind.runtime import Runtime

_MOST_COMPARED, _PROBE_CHARS, _NEWEST_READ = 8, 80, 64

Messages = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Match:
    """How a history that ends with a reply stands to one conversation.

    Attributes:
        conversation_id: That conversation.
        shared: How many of the history's messages it has, or has erased.
        shared_replies: How many of the history's replies it has.
        unknown_replies: How many it has never had.
        adds: Whether recording the history would store anything.
        replaces: Whether the conversation goes on where the history does not.
        is_sure: Whether the history can be taken for this conversation's, unless another fits as well.
    """

    conversation_id: str
    shared: int
    shared_replies: int
    unknown_replies: int
    adds: bool
    replaces: bool
    is_sure: bool

    @property
    def rank(self) -> tuple[bool, int, bool]:
        return self.is_sure, self.shared, not self.replaces


def match(runtime: Runtime, caller: str, id: str, history: Messages) -> Match:
    own, plan = Recorder(runtime, caller, id, history).preview()
    replies = list(filter(_is_reply, own))
    copies = [found[0].message for reply in replies if (found := plan.pairs.get(reply)) and found[0].message]
    unknown = sum(reply.is_speech and reply not in plan.pairs for reply in replies)
    if _is_waiting(runtime, caller, id, history[-1]):
        # The client has only its own calls of that message, so its copy need not look like ours.
        return Match(id, len({*plan.pairs, *own[-1:]}), len(copies) or 1, unknown, False, False, plan.is_anchored)
    is_sure = plan.is_anchored and bool(copies)
    if plan.replaced:
        # Programs open every request with the same made-up exchange. Only a reply of our own shows whose end this is.
        is_sure &= any(copy.turn_id for copy in copies) and _is_small_edit(plan, len(copies))
    unknown += sum(not reply.is_speech and reply in plan.new and reply not in plan.pairs for reply in replies)
    return Match(
        id, len(plan.pairs), len(copies), unknown, bool(plan.new or plan.prompts), bool(plan.replaced), is_sure
    )


def matches(runtime: Runtime, caller: str, history: Messages, project: str | None) -> list[Match]:
    """The conversations that share a reply with the history, best first. With `project`, only those in it."""
    if not (probes := [_probe(reply) for reply in entries.of_history(history) if _is_reply(reply)]):
        return []
    # Any one of them may have been edited or erased, or be as common as "OK".
    needles = {probes[0], *probes[-2:], max(probes, key=len)}
    with runtime.db.read(caller) as tx:
        ids = reading.conversations_replying(tx, caller, needles, _MOST_COMPARED)
        ids = [id for id in ids if project is None or catalog.get(tx, caller, id).project == project]
    found = (match(runtime, caller, id, history) for id in ids)
    return sorted((each for each in found if each.shared_replies), key=lambda each: each.rank, reverse=True)


def only_one(found: Sequence[Match]) -> Match | None:
    """The best of `matches`, if it is sure and no other is as good."""
    return (
        found[0] if found and found[0].is_sure and not any(each.rank == found[0].rank for each in found[1:]) else None
    )


def _is_reply(entry: Entry) -> bool:
    return entry.kind in ("assistant", "call")


def _probe(reply: Entry) -> str:
    """Text that the stored reply's JSON must hold. It may be stored in pieces, which a line break has joined."""
    return dump_json(reply.key.partition("\n" if reply.is_speech else " ")[0][:_PROBE_CHARS].strip())[1:-1]


def _is_small_edit(plan: Plan, shared_replies: int) -> bool:
    """Chats that share a greeting and then part are two. A reply that was edited or cut short does not make two."""
    return sum(entry.is_speech for entry in plan.new) <= min(shared_replies, 2)


def _is_waiting(runtime: Runtime, caller: str, id: str, reply: Mapping[str, Any]) -> bool:
    """Whether the conversation's last word is this reply's tool calls."""
    if not (wanted := {call["id"] for call in reply.get("tool_calls") or ()}):
        return False
    with runtime.db.read(caller, within=id) as tx:
        newest = reading.span(tx, caller, id, limit=_NEWEST_READ + len(wanted), newest=True)
    last = next((each for each in reversed(newest) if each.role in ("user", "assistant")), None)
    return last is not None and wanted <= {call.id for call in last.tool_calls}
