"""What a turn writes: its messages and its record, under its lease."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from keepmind._util.clock import new_id
from keepmind.conversations import leases, reading, removal, writing
from keepmind.conversations.leases import Lease
from keepmind.conversations.writing import LeaseChange
from keepmind.errors import Conflict
from keepmind.forgetting import arrivals
from keepmind.forgetting.running_turns import FactWatch
from keepmind.messages import references
from keepmind.messages.drafts import Draft
from keepmind.messages.message import Message
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction
from keepmind.turns import opening, records
from keepmind.turns.values import Turn

_LOST = "The turn's lease ran out and another took the conversation, so its reply was not stored."
_FRESH_SECONDS = 1.0


class Journal:
    """A turn's messages, held in memory alone.

    `unstored` is what the transcript does not have.
    """

    def __init__(self, turn: Turn, given: Sequence[Draft]) -> None:
        self.turn = turn
        self.input = self._as_messages(given, 0)
        self.output: list[Message] = []
        self.facts = FactWatch()
        self.has_begun = False
        self.unstored = list(given)

    @property
    def is_as_expected(self) -> bool:
        """Whether, a moment ago, the store was as `expect` found it but for the turn's input."""
        return False

    def expect(self, tx: Transaction) -> None:
        """Note how the store stands in the snapshot that the turn's first context is read from."""

    @property
    def messages(self) -> list[Message]:
        return self.input + self.output

    @property
    def stored_ids(self) -> tuple[str, ...]:
        return ()

    def note(self, **fields: Any) -> None:
        """Change the record. It is stored with the next message."""
        self.turn = replace(self.turn, **fields)

    def begin(self, work: "asyncio.Task[Any]") -> None:
        """`work` runs the turn, and is cancelled to stop it."""
        self.has_begun = True

    def add(self, drafts: Sequence[Draft]) -> list[Message]:
        added = self._as_messages(drafts, len(self.messages))
        self.output += added
        self.unstored += drafts
        return added

    def end(self, drafts: Sequence[Draft]) -> None:
        self.add(drafts)

    def close(self) -> None:
        """Called last, whether or not the turn's end could be stored."""

    def _as_messages(self, drafts: Iterable[Draft], first: int) -> list[Message]:
        here, placed = self.turn.conversation_id or "", enumerate(drafts, reading.END // 2 + first)
        return [draft.as_message(draft.id or new_id("msg"), here, at, self.turn.id) for at, draft in placed]


class StoredJournal(Journal):
    """A turn's messages, stored in a conversation's transcript."""

    def __init__(self, turn: Turn, given: Sequence[Draft], runtime: Runtime, caller: str, id: str) -> None:
        super().__init__(turn, given)
        self._given = given
        self._runtime = runtime
        self._caller = caller
        self._db = runtime.db
        self._key = (caller, id)
        self._lease = Lease(caller, id, turn.id)
        self._expected: opening.Standing | None = None
        self._expected_until = 0.0
        self.on_end: Callable[[Transaction, Turn], None] | None = None
        """Called in the transaction that ends the turn."""

    @property
    def stored_ids(self) -> tuple[str, ...]:
        return tuple(message.id for message in self.messages)

    @property
    def is_as_expected(self) -> bool:
        return time.monotonic() < self._expected_until

    def expect(self, tx: Transaction) -> None:
        self._expected = opening.standing(self._runtime, tx, *self._key)

    def begin(self, work: "asyncio.Task[Any]") -> None:
        with self._db.write(self._caller, ahead=self._ask_to_begin) as tx:
            kept = self._runtime.leases.holders(self._caller)
            leases.require_idle(tx, *self._key, kept)
            records.require_unused(tx, self._caller, self.turn.id)
            unchanged = self._expected and self._expected == opening.standing(self._runtime, tx, *self._key)
            stored = self._taken_over(tx, records.latest_if_failed(tx, *self._key))
            if stored or not self._given:
                unchanged = False
                leases.acquire(tx, *self._lease, kept)
            else:
                stored = self._append(tx, self._given)
            turn = replace(self.turn, input_ids=tuple(message.id for message in stored))
            records.add(tx, self._caller, turn)
        if unchanged and list(map(_as_shown, stored)) == list(map(_as_shown, self.input)):
            self._expected_until = time.monotonic() + _FRESH_SECONDS
        self.turn, self.input, self.has_begun, self.unstored = turn, stored, True, []
        self._work = work
        self._runtime.leases.keep(self._lease, work)

    def add(self, drafts: Sequence[Draft]) -> list[Message]:
        with self._db.write(self._caller, ahead=self._ask_to_add) as tx:
            stored, turn = self._write(tx, drafts)
        return self._written(drafts, stored, turn)

    def end(self, drafts: Sequence[Draft]) -> None:
        """Store the last messages and the record together. Raises `Conflict` if other work has the conversation."""
        with self._db.write(self._caller, ahead=self._ask_to_add) as tx:
            if is_held := leases.status(tx, *self._lease) != "lost":
                if not drafts:
                    leases.release(tx, *self._lease)
                stored, turn = self._write(tx, drafts, "release")
                if self.on_end:
                    self.on_end(tx, turn)
            else:
                has_record = records.save(tx, self._caller, replace(self.turn, status="failed", error=_LOST))
        if is_held:
            self._written(drafts, stored, turn)
        elif has_record:
            raise Conflict(_LOST)
        elif self.turn.status != "failed":
            self.note(status="stopped")  # The conversation was deleted, and the record with it.

    def close(self) -> None:
        self._runtime.leases.let_go(self._lease, self._work)

    def _ask_to_add(self, tx: Transaction) -> None:
        leases.status(tx, *self._lease)
        opening.ask_counters(self._runtime, tx, self._caller)
        writing.ask_for_turn(tx, *self._key)

    def _ask_to_begin(self, tx: Transaction) -> None:
        self._ask_to_add(tx)
        opening.ask_standing(self._runtime, tx, *self._key)
        records.require_unused(tx, self._caller, self.turn.id)
        records.latest_if_failed(tx, *self._key)

    def _write(self, tx: Transaction, drafts: Sequence[Draft], lease: LeaseChange = None) -> tuple[list[Message], Turn]:
        stored = self._append_output(tx, drafts, lease) if drafts else []
        turn = replace(self.turn, output_ids=(*self.turn.output_ids, *(message.id for message in stored)))
        records.save(tx, self._caller, turn)
        return stored, turn

    def _append_output(self, tx: Transaction, drafts: Sequence[Draft], lease: LeaseChange) -> list[Message]:
        self.facts.catch_up(self._runtime.facts_with_common(tx, self._caller))
        if self.facts.saw_forgotten(tx, self._caller):
            drafts = list(map(writing.without_reply, drafts))
        stored = self._runtime.transcripts.append(tx, *self._key, drafts, turn_id=self.turn.id, lease=lease)
        if forgotten := self.facts.subject():
            stored = arrivals.screen(tx, self._caller, stored, forgotten)
        return self._runtime.resolve(tx, self._caller, stored)

    def _written(self, drafts: Sequence[Draft], stored: list[Message], turn: Turn) -> list[Message]:
        """The turn keeps what the model said and called as it was; the transcript has references and markers."""
        whole = self._as_messages(drafts, 0)
        added = [
            replace(kept, content=made.content, tool_calls=made.tool_calls) if made.role == "assistant" else kept
            for kept, made in zip(stored, whole, strict=True)
        ]
        self.turn = turn
        self.output += added
        return added

    def _append(self, tx: Transaction, drafts: Sequence[Draft]) -> list[Message]:
        stored = self._runtime.transcripts.append(tx, *self._key, drafts, turn_id=self.turn.id, lease="take")
        return self._runtime.resolve(tx, self._caller, stored)

    def _taken_over(self, tx: Transaction, earlier: Turn | None) -> list[Message]:
        """A retry of a failed turn takes over its stored input, if nothing has been said since. Returns that input."""
        if earlier is None or len(earlier.input_ids) != len(self.input):
            return []
        found = reading.by_id(tx, self._caller, earlier.input_ids)
        stored = [found[id] for id in earlier.input_ids if id in found and not found[id].archive_id]
        given = self._as_messages(map(references.strip, self._given), 0)
        if not stored or list(map(_substance, stored)) != list(map(_substance, given)):
            return []
        since = reading.span(tx, *self._key, after=stored[-1].position, limit=reading.END)
        if any(message.turn_id is None for message in since):
            return []
        # Tools that ran stay on record. A reply that broke off is about to be given again.
        removal.erase_messages(tx, self._caller, [m.id for m in since if m.notes.get("broken_off")])
        writing.hand_over(tx, self._caller, earlier.input_ids, self.turn.id)
        return [replace(message, turn_id=self.turn.id) for message in stored]


def _as_shown(message: Message) -> object:
    return _substance(message), message.withheld


def _substance(message: Message) -> Mapping[str, Any]:
    return {name: getattr(message, name) for name in ("role", "content", "name", "tool_calls", "tool_call_id")}
