"""`Turns`: the records of what an agent did."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from datetime import datetime

from keepmind.api.caller import Caller
from keepmind.api.inside import backend_of
from keepmind.api.memory import Memory
from keepmind.messages.message import Message
from keepmind.turns.records import Status, TurnFilter, reply_of
from keepmind.turns.values import Reply, SeenContext, Turn
from keepmind.values import Page


class Turns:
    """Reads the records of turns. It is also `agent.turns`.

    Each method takes the caller whose turns are meant. Each that takes a `turn_id` raises `NotFound` if that caller
    has no such turn.

    Args:
        memory: The store. For a caller from `connect`, it is `caller.memory`.

    Example:
        for turn in Turns(memory).list(alice, status="failed"):
            print(turn.started_at, turn.error)
    """

    def __init__(self, memory: Memory) -> None:
        self._backend = backend_of(memory)

    def get(self, caller: Caller, turn_id: str) -> Turn:
        """One turn's record."""
        return self._backend.turns.get(caller.name, turn_id)

    def list(
        self,
        caller: Caller,
        conversation: str | None = None,
        status: Status = None,
        before: str | None = None,
        limit: int = 50,
        *,
        since: datetime | None = None,
    ) -> Page[Turn]:
        """The caller's turns, newest first.

        Args:
            caller: Whose turns.
            conversation: Only those of the conversation with this id.
            status: Only those with this status, or with one of these.
            before: The `cursor` of a newer page, or a turn's id.
            limit: The most to return.
            since: Only those that ended at or after this time. A running turn counts by its start.

        Raises:
            NotFound: `before` is no turn of this caller.
        """
        return self._backend.turns.page(caller.name, TurnFilter(conversation, status, since), before, limit)

    def count(
        self, caller: Caller, conversation: str | None = None, status: Status = None, *, since: datetime | None = None
    ) -> int:
        """How many turns `list` would find with these arguments."""
        return self._backend.turns.count(caller.name, TurnFilter(conversation, status, since))

    def messages(self, caller: Caller, ids: Iterable[str]) -> builtins.list[Message]:
        """Those of the messages that still exist, in the order given.

        Args:
            caller: Whose messages.
            ids: Ids from a record, such as `turn.input_ids`.
        """
        return self._backend.messages.get_many(caller.name, builtins.list(ids))

    def reply(self, caller: Caller, turn_id: str) -> Reply:
        """A turn's reply as the transcript has it today. Its changes to facts are in `turn.changes`, as ids."""
        turn = self.get(caller, turn_id)
        return reply_of(turn, self.messages(caller, turn.output_ids))

    def context(self, caller: Caller, turn_id: str) -> SeenContext:
        """The facts, summary and excerpts that a turn's model was given, without what has been erased since."""
        return self._backend.turns.context(caller.name, turn_id)

    def delete(self, caller: Caller, turn_id: str, *, with_messages: bool = False) -> None:
        """Remove a turn's record.

        Args:
            caller: Whose turn.
            turn_id: Its id.
            with_messages: Erase its messages too, and its conversation if that leaves it empty.

        Raises:
            Busy: `with_messages` is given, and the turn is still running.
        """
        self._backend.turns.delete(caller.name, turn_id, with_messages)
