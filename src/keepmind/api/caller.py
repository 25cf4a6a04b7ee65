"""`Caller`: one user's conversations and facts."""

import os
from typing import TYPE_CHECKING

from keepmind._util.checks import check_count, check_id, check_query
from keepmind._util.clock import Moment, parse_time, to_micros
from keepmind.api.conversation import Conversation, Conversations
from keepmind.api.facts import Facts
from keepmind.contexts.hits import Hits, read_hits
from keepmind.recall.values import SearchFilter
from keepmind.store import callers
from keepmind.syncing import switch
from keepmind.syncing.device import Device
from keepmind.syncing.values import MemoryState, SyncStatus

if TYPE_CHECKING:
    from keepmind.api.memory import Memory


class Caller:
    def __init__(self, memory: "Memory", name: str) -> None:
        self.memory = memory
        self.name = name
        self.facts = Facts(memory.db, memory.settings.facts, memory.shelf, memory.encoders, name)
        self.conversations = Conversations(self)

    def recall(
        self,
        query: str,
        limit: int = 10,
        conversation: Conversation | str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> Hits:
        """The messages that best answer the query. A conversation whose memory is off is searched only by name."""
        if conversation is not None:
            conversation = conversation.id if isinstance(conversation, Conversation) else conversation
            check_id(conversation, "conversation")
        reach = SearchFilter(
            conversation,
            None if since is None else to_micros(parse_time(since, "since")),
            None if until is None else to_micros(parse_time(until, "until", end_of_day=True)),
        )
        return self.recall_within(reach, query, limit)

    def recall_within(self, reach: SearchFilter, query: str, limit: int) -> Hits:
        query, limit = check_query(query), check_count(limit, "limit")
        hits = self.memory.searcher.search(
            self.name, query, limit, reach, lambda tx, found: read_hits(tx, self.facts, found)
        )
        return Hits(hits, notice=self.memory.encoders.notice)

    @property
    def memory_enabled(self) -> bool:
        with self.memory.db.read() as tx:
            return bool(callers.state(tx, self.name).memory_enabled)

    def memory_state(self) -> MemoryState:
        """Whether memory is on, and what turning it off would erase."""
        return switch.state(self.facts)

    def disable_memory(self, everywhere: bool = False, *, if_count: int | None = None) -> int:
        """Erase this caller's facts and their history, and save none until `enable_memory`. Returns the count.

        This device alone is wiped, and its remote is detached. With `everywhere` the facts are forgotten for good on
        the hub and the other devices too: all that the hub holds now or, if it cannot be reached, this device's with
        the next sync, which `sync_status` shows. `if_count` is the count that a person confirmed; any other is a
        `Conflict`.
        """
        return self._device.turn_memory_off(everywhere=everywhere, if_count=if_count)

    def enable_memory(self) -> None:
        switch.turn_on(self.facts)

    def sync(self, remote: str | os.PathLike[str] | None = None, token: str | None = None) -> SyncStatus:
        """Exchange facts with a keepmind server or a database, and remember it. With no argument, the remembered one.

        On a server the token picks the caller. On a database it is this caller's name, or the name given as `token`.
        """
        self._device.sync(remote, token)
        return self.sync_status()

    def sync_status(self) -> SyncStatus:
        return self._device.status()

    def sync_off(self) -> SyncStatus:
        """Go back to local storage. All facts stay, here and on the hub; the credentials are erased."""
        self._device.detach()
        return self.sync_status()

    @property
    def _device(self) -> Device:
        return Device(self.facts, self.memory.settings.sync.interval)

    def erase(self) -> None:
        """Erase all that this store holds of the caller. Facts that the deployment shares stay."""
        with self.memory.db.write(self.name) as tx:
            callers.erase(tx, self.name)

    def __repr__(self) -> str:
        return f"Caller({self.name!r})"
