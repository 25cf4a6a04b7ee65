"""What a turn writes: its messages and its record, under its lease."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import update

from keepmind._util.clock import new_id, now_micros
from keepmind.api.conversation import Conversation
from keepmind.conversations import catalog, leases, reading, removal
from keepmind.forgetting import resolving
from keepmind.messages import references
from keepmind.messages.drafts import Draft
from keepmind.messages.message import Message, decode
from keepmind.store import tables
from keepmind.store.database import Transaction
from keepmind.turns import records
from keepmind.turns.values import Turn


class Journal:
    """A turn's messages, held in memory alone.

    `facts_seen` are the facts that its model has been shown, and `fact_texts` all that it knows to exist, by id.
    `unstored` is what the transcript does not have.
    """

    def __init__(self, turn: Turn, given: Sequence[Draft]) -> None:
        self.turn = turn
        self.input = self._as_messages(given, 0)
        self.output: list[Message] = []
        self.facts_seen: set[str] = set()
        self.fact_texts: dict[str, str] = {}
        self.has_begun = False
        self.unstored = list(given)

    @property
    def messages(self) -> list[Message]:
        return self.input + self.output

    @property
    def stored_ids(self) -> tuple[str, ...]:
        return ()

    def note(self, **fields: Any) -> None:
        """Change the record. It is stored with the next message."""
        self.turn = replace(self.turn, **fields)

    def begin(self) -> None:
        self.has_begun = True

    def add(self, drafts: Sequence[Draft]) -> list[Message]:
        added = self._as_messages(drafts, len(self.messages))
        self.output += added
        self.unstored += drafts
        return added

    def end(self, drafts: Sequence[Draft]) -> None:
        self.add(drafts)

    def _as_messages(self, drafts: Iterable[Draft], first: int) -> list[Message]:
        here, turn_id = self.turn.conversation_id or "", self.turn.id
        return [
            decode((d.id or new_id("msg"), d.role, d.at or now_micros(), here, at, turn_id, "", d.withheld, d.body))
            for at, d in enumerate(drafts, reading.END // 2 + first)
        ]


class StoredJournal(Journal):
    """The same, in a conversation's transcript."""

    def __init__(self, turn: Turn, given: Sequence[Draft], chat: Conversation) -> None:
        super().__init__(turn, given)
        self._given = [references.strip(draft) for draft in given]
        self.chat = chat
        self._caller = chat.caller
        self._db = chat.caller.memory.db
        self._key = (chat.caller.name, chat.id)

    @property
    def stored_ids(self) -> tuple[str, ...]:
        return tuple(message.id for message in self.messages)

    def begin(self) -> None:
        with self._db.write(self._caller.name) as tx:
            earlier = records.latest(tx, *self._key)
            leases.acquire(tx, *self._key, self.turn.id)
            stored = self._taken_over(tx, earlier) or self._append(tx, self._given)
            turn = replace(self.turn, input_ids=tuple(message.id for message in stored))
            records.create(tx, self._caller.name, turn)
        self.turn, self.input, self.has_begun, self.unstored = turn, stored, True, []
        self._caller.memory.backlog.wake(self._caller.name)

    def add(self, drafts: Sequence[Draft]) -> list[Message]:
        with self._db.write(self._caller.name) as tx:
            stored, turn = self._write(tx, drafts)
        return self._written(drafts, stored, turn)

    def end(self, drafts: Sequence[Draft]) -> None:
        with self._db.write(self._caller.name) as tx:
            if leases.status(tx, *self._key, self.turn.id) == "lost":
                drafts = ()
            stored, turn = self._write(tx, drafts)
            leases.release(tx, *self._key, self.turn.id)
        self._written(drafts, stored, turn)

    def _write(self, tx: Transaction, drafts: Sequence[Draft]) -> tuple[list[Message], Turn]:
        if drafts and self._saw_forgotten(tx):
            drafts = [replace(draft, withheld=True) for draft in drafts]
        stored = self._append(tx, [references.strip(draft) for draft in drafts]) if drafts else []
        turn = replace(self.turn, output_ids=(*self.turn.output_ids, *(message.id for message in stored)))
        records.save(tx, self._caller.name, turn)
        return stored, turn

    def _written(self, drafts: Sequence[Draft], stored: list[Message], turn: Turn) -> list[Message]:
        """The turn keeps its calls as the model made them; the transcript has references."""
        whole = self._as_messages(drafts, 0)
        added = [replace(kept, tool_calls=made.tool_calls) for kept, made in zip(stored, whole, strict=True)]
        self.turn = turn
        self.output += added
        self._caller.memory.backlog.wake(self._caller.name)
        return added

    def _append(self, tx: Transaction, drafts: Sequence[Draft]) -> list[Message]:
        caller, conversation_id = self._key
        return resolving.append(tx, caller, self._caller.facts.scope, conversation_id, drafts, self.turn.id)

    def _saw_forgotten(self, tx: Transaction) -> bool:
        if not self.facts_seen:
            return False
        cards = self._caller.facts.snapshot(tx).cards
        missing = self.facts_seen - cards.keys()
        return bool(missing and missing.difference(*(card.record.ids for card in cards.values())))

    def _taken_over(self, tx: Transaction, earlier: Turn | None) -> list[Message]:
        """The input of the turn before, if that turn failed on this very input and nothing has been said since."""
        if earlier is None or earlier.status != "failed" or len(earlier.input_ids) != len(self.input):
            return []
        found = reading.by_id(tx, self._caller.name, earlier.input_ids)
        stored = [found[id] for id in earlier.input_ids if id in found and not found[id].archive_id]
        given = self._as_messages(self._given, 0)
        if not stored or list(map(_substance, stored)) != list(map(_substance, given)):
            return []
        since = reading.span(tx, *self._key, after=stored[-1].position, limit=reading.END)
        if any(message.turn_id is None for message in since):
            return []
        # Tools that ran stay on record. A reply that broke off is about to be given again.
        removal.erase_messages(tx, self._caller.name, [m.id for m in since if m.notes.get("broken_off")])
        rows = tables.messages
        mine = (rows.c.caller == self._caller.name) & rows.c.id.in_(earlier.input_ids)
        tx.execute(update(rows).where(mine).values(turn_id=self.turn.id))
        if any(message.withheld for message in stored):
            catalog.change(tx, *self._key, turn_withheld=1)
        return [replace(message, turn_id=self.turn.id) for message in stored]


def _substance(message: Message) -> Mapping[str, Any]:
    return {name: getattr(message, name) for name in ("role", "content", "name", "tool_calls", "tool_call_id")}
