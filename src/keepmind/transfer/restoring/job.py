"""Taking in keepmind's own export, record by record."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from keepmind._util.checks import EVERYONE, OWNER
from keepmind._util.clock import from_micros
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.facts.items import FactRecord, Item
from keepmind.facts.scope import COMMON, Scope
from keepmind.forgetting.ledger import open_ledger
from keepmind.runtime import Runtime
from keepmind.store import callers
from keepmind.store.database import Transaction
from keepmind.transfer import marks
from keepmind.transfer.batches import Batch, ErasureWatch
from keepmind.transfer.importing.chats import UniqueNames
from keepmind.transfer.readers.records import BrokenEntry, ReadFact, ReadRow
from keepmind.transfer.report import Tally
from keepmind.transfer.restoring import schema, suggestions
from keepmind.transfer.restoring.chats import RestoredChat
from keepmind.transfer.restoring.facts import RestoredFacts

Mode = Literal["check", "rehearse", "write"]


class Restore:
    """One pass over the records of any number of exports.

    Args:
        mode: "check" looks only at the files' structure and facts, "rehearse" counts everything, and "write" stores it.
        on_fact: Gets each fact that was exported without its history, to import like another system's.
        watch: Stops the pass if a caller is erased meanwhile.
    """

    def __init__(
        self,
        runtime: Runtime,
        caller: str,
        tally: Tally,
        mode: Mode,
        on_fact: Callable[[ReadFact], None],
        watch: ErasureWatch,
    ) -> None:
        self.planned = defaultdict[Scope, Counter[str | None]](Counter)
        """New facts for each scope and project."""
        self._caller, self._tally, self._mode, self._on_fact = caller, tally, mode, on_fact
        self._runtime, self._database, self._scope = runtime, runtime.db, runtime.scope_of(caller)
        self._watch = watch
        self._header: schema.Header | None = None
        self._named: str | None = None
        self._facts: RestoredFacts | None = None
        self._chat: RestoredChat | None = None
        self._forgotten: list[tuple[Scope, list[FactRecord]]] = []
        self._messages_before = 0
        self._before_wipe: dict[str, int] = {}
        self._begin(caller)

    def add(self, record: ReadRow) -> None:
        """Take the next record. A broken one is reported as skipped."""
        try:
            self._add(schema.read_row(record.row, record.where), record.where)
        except BrokenEntry as error:
            self._tally.skip(record.where, f"It is broken: {error}.")

    def end_of_file(self, name: str) -> None:
        """Raise `InvalidInput` if an export has begun and not ended."""
        if self._header:
            raise InvalidInput(f"{name} is truncated: the export's last line is missing. Export or copy it again.")

    def withhold_forgotten(self) -> None:
        """Withhold what the restored messages and reasons tell of facts that were forgotten since the export."""
        for scope, records in self._forgotten:
            with open_ledger(self._database, scope, scope.keeper) as ledger:
                ledger.cover_again(records, in_messages=self._tally.messages > self._messages_before)
        self._forgotten = []

    def _add(self, row: schema.Row, where: str) -> None:
        if isinstance(row, schema.Header):
            self.end_of_file(where)
            if row.all_callers and self._caller != OWNER:
                raise InvalidInput(f"{where}: this export holds every caller's data, so only the owner can import it.")
            self._header, self._named, self._messages_before = row, None, self._tally.messages
        elif self._header is None:
            raise InvalidInput(f"{where}: a keepmind export must begin with its header line.")
        elif isinstance(row, schema.End):
            self._end()
        elif isinstance(row, schema.LedgerRow):
            scope = COMMON if row.common else Scope.from_key(self._target(row, where))
            self._add_item(schema.item_of(row.model_dump()), scope, where)
        else:
            name = self._target(row, where)
            self._finish_facts()
            if isinstance(row, schema.FactRow):
                at = from_micros(row.created_at)
                fact = ReadFact("keepmind", where, row.text, row.id, row.topic, row.pinned, at, project=row.project)
                end = None if row.expires_at is None else from_micros(row.expires_at)
                self._on_fact(replace(fact, metadata=row.metadata, expires_at=end))
            elif self._mode != "check":
                self._add_other(row, name, where)

    @property
    def _has_all_callers(self) -> bool:
        return self._header is not None and self._header.all_callers

    def _target(self, row: schema.Owned, where: str) -> str:
        """Return the caller who gets this record. An export of one caller goes to whoever imports it."""
        if row.caller == EVERYONE and not isinstance(row, schema.LedgerRow | schema.MarksRow):
            raise BrokenEntry(f"only facts can belong to {EVERYONE}")
        if self._has_all_callers:
            return row.caller
        if row.caller != EVERYONE:
            self._named = self._named or row.caller
            if row.caller != self._named:
                raise InvalidInput(f"{where}: this export names a second caller, which only an export of all may do.")
        return self._caller

    def _add_item(self, item: Item, scope: Scope, where: str) -> None:
        if scope.is_common:
            if not scope.is_written_by(self._caller):
                self._tally.skip(where, "It is of a common fact, which only the owner can import.")
                return
        elif not self._has_all_callers:
            scope = self._scope
            if self._caller != scope.keeper:
                self._tally.skip(where, "Facts are shared here, so only the owner can import their history.")
                return
        elif scope.is_shared != self._scope.is_shared:
            kept = "shared" if scope.is_shared else "caller"
            self._tally.warn(f'Some of the facts show only with the setting facts.scope = "{kept}".')
        if self._facts is None or self._facts.scope != scope:
            self._finish_facts()
            self._finish_chat()
            self._batch.commit()
            file = where.rpartition(", entry")[0]
            self._facts = RestoredFacts(self._database, scope, file, self._runtime.settings.facts.limit, self._tally)
        self._facts.add(item)

    def _add_other(self, row: schema.Owned, name: str, where: str) -> None:
        if isinstance(row, schema.MarksRow) and ":" not in row.source and not self._has_all_callers:
            # These are marks of facts, which go where the facts went.
            name = self._scope.key
            if self._caller != self._scope.keeper:
                return
        if name != self._name:
            self._finish_chat()
            self._batch.commit()
            self._begin(name)
        try:
            if isinstance(row, schema.InConversation):
                self._add_to_chat(row)
                return
            self._finish_chat()
            if isinstance(row, schema.ConversationRow):
                writer = self._batch if self._mode == "write" else self._database
                self._chat = RestoredChat(row, where, name, self._names, self._tally, writer, self._runtime.transcripts)
            elif isinstance(row, schema.MarksRow) and self._mode == "write":
                self._batch.add(partial(_add_marks, name, row), len(row.items))
            elif isinstance(row, schema.SuggestionRow) and self._mode == "write":
                self._batch.add(partial(suggestions.add, name, self._runtime.scope_of(name), row))
            elif isinstance(row, schema.SuggestionMarksRow) and self._mode == "write":
                self._batch.add(partial(suggestions.add_marks, name, row), len(row.marks))
            elif isinstance(row, schema.CallerRow) and self._mode == "write":
                self._before_wipe[name] = row.before_wipe
                self._batch.add(partial(_add_caller, name, row, self._tally))
            elif isinstance(row, schema.CallerRow):
                with self._database.read() as tx:
                    _warn_of_memory_off(name, row, self._tally, tx)
        except (InvalidInput, LimitExceeded) as error:
            self._tally.skip(where, error.message)

    def _add_to_chat(self, row: schema.InConversation) -> None:
        if self._chat is None or self._chat.row.id != row.conversation_id:
            raise BrokenEntry("its conversation is not above it")
        if isinstance(row, schema.SummaryRow):
            self._chat.add_summary(row)
        elif isinstance(row, schema.TurnRow):
            self._chat.add_turn(row.turn)
        elif isinstance(row, schema.MessageRow) and not self._chat.add_message(row):
            raise BrokenEntry("it is out of order, or names an archive that its conversation does not have")

    def _begin(self, name: str) -> None:
        self._name, self._names, self._batch = name, UniqueNames(name), Batch(self._database, name, self._watch)

    def _finish_facts(self) -> None:
        facts, self._facts = self._facts, None
        if facts and self._mode == "write":
            facts.save(self._before_wipe.pop(facts.scope.key, 0), self._watch)
            self._forgotten += [(facts.scope, facts.forgotten)] if facts.forgotten else []
        elif facts:
            self.planned[facts.scope] += facts.rehearse(self.planned[facts.scope])

    def _finish_chat(self) -> None:
        chat, self._chat = self._chat, None
        if chat:
            chat.finish()

    def _end(self) -> None:
        self._finish_facts()
        self._finish_chat()
        self._batch.commit()
        self.withhold_forgotten()
        self._header = None


def _add_caller(name: str, row: schema.CallerRow, tally: Tally, tx: Transaction) -> None:
    """Create the caller. Turning memory off erases facts, so the export does that only to a caller who is new here."""
    is_new = not callers.state(tx, name).index_epoch
    _warn_of_memory_off(name, row, tally, tx)
    if callers.ensure(tx, name).memory_enabled and not row.memory_enabled and is_new:
        callers.set_memory_enabled(tx, name, False)


def _warn_of_memory_off(name: str, row: schema.CallerRow, tally: Tally, tx: Transaction) -> None:
    here = callers.state(tx, name)
    if row.memory_enabled or not here.memory_enabled:
        return
    if here.index_epoch:
        tally.warn(f"Memory is off in the export. It stays on for {name} here, as turning it off erases facts.")
    else:
        tally.warn(f"Memory is off in the export, so it is off for {name} here too. `keepmind memory on` turns it on.")


def _add_marks(name: str, row: schema.MarksRow, tx: Transaction) -> None:
    known = marks.find(tx, name, row.source, row.items)
    marks.add(tx, name, row.source, {item: target for item, target in row.items.items() if item not in known})
