"""`Caller`: one user's conversations and facts."""

from typing import TYPE_CHECKING

from keepmind.checks import check_count, check_id, check_query
from keepmind.clock import Moment, parse_time, to_micros
from keepmind.conversation import Conversation, Conversations
from keepmind.facts.collection import Facts
from keepmind.facts.hits import Hits, read_hits
from keepmind.facts.ledger import open_ledger
from keepmind.recall.values import Reach
from keepmind.store import callers

if TYPE_CHECKING:
    from keepmind.memory import Memory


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
        reach = Reach(
            conversation,
            None if since is None else to_micros(parse_time(since, "since")),
            None if until is None else to_micros(parse_time(until, "until", end_of_day=True)),
        )
        return self.recall_within(reach, query, limit)

    def recall_within(self, reach: Reach, query: str, limit: int) -> Hits:
        query, limit = check_query(query), check_count(limit, "limit")
        hits = self.memory.searcher.search(
            self.name, query, limit, reach, lambda tx, found: read_hits(tx, self.facts, found)
        )
        return Hits(hits, notice=self.memory.encoders.notice)

    @property
    def memory_enabled(self) -> bool:
        with self.memory.db.read() as tx:
            return bool(callers.state(tx, self.name).memory_enabled)

    def disable_memory(self, everywhere: bool = False) -> int:
        """Erase this caller's facts and their history, and save none until `enable_memory`. Returns the count."""
        with open_ledger(self.memory.db, self.name, self.name) as ledger:
            count = ledger.count()
            ledger.wipe()
            callers.change(ledger.tx, self.name, memory_enabled=0)
        return count

    def enable_memory(self) -> None:
        with self.memory.db.write(self.name) as tx:
            callers.change(tx, self.name, memory_enabled=1)

    def erase(self) -> None:
        """Erase all that this store holds of the caller. Facts that the deployment shares stay."""
        with self.memory.db.write(self.name) as tx:
            callers.erase(tx, self.name)

    def __repr__(self) -> str:
        return f"Caller({self.name!r})"
