"""Storing the conversations of keepmind's own export, with their ids, positions, archives and summaries."""

import contextlib
from dataclasses import replace
from functools import partial
from itertools import groupby

from keepmind import limits
from keepmind._util.checks import check_id, check_json
from keepmind._util.clock import from_micros, new_id, parse_time, to_micros
from keepmind.conversations import archives, catalog, places, reading, summaries
from keepmind.conversations.keeping import Keeping
from keepmind.conversations.summaries import Summary
from keepmind.conversations.writing import TranscriptWriter
from keepmind.errors import Conflict
from keepmind.messages import withheld
from keepmind.messages.drafts import Draft, read_message
from keepmind.store import texts
from keepmind.store.database import Database, Transaction
from keepmind.transfer import marks
from keepmind.transfer.batches import Batch, MemoryBudget, is_full
from keepmind.transfer.importing.chats import UniqueNames
from keepmind.transfer.report import Tally
from keepmind.transfer.restoring.schema import ConversationRow, MessageRow, SummaryRow
from keepmind.turns import records
from keepmind.turns.values import Turn
from keepmind.values import to_json


class RestoredChat:
    """Restores one exported conversation. What the store already has of it is left unchanged.

    Add its messages, then its summaries, then its turns, and call `finish`. If `batch` is a `Database` and not a
    `Batch`, this is a dry run, which only counts.
    """

    def __init__(
        self,
        row: ConversationRow,
        where: str,
        caller: str,
        names: UniqueNames,
        tally: Tally,
        batch: Batch | Database,
        transcripts: TranscriptWriter,
    ) -> None:
        self.row, self._where, self._caller, self._names, self._tally = row, where, caller, names, tally
        self._batch, self._transcripts = batch, transcripts
        self._metadata = catalog.encode_metadata(row.metadata)
        self._source = marks.restored(row.id, row.created_at)
        self._waiting: list[tuple[MessageRow, Draft]] = []
        self._size = self._position = self._added = 0
        self._summaries: list[SummaryRow] = []
        self._budget = MemoryBudget("The summaries of one conversation")
        self._id: str | None = None
        self._begun = self._finished = False
        # Whether each message has the same place here as in the export. Only then do the export's summaries hold.
        self._same_as_export = True

    def add_message(self, row: MessageRow) -> bool:
        """Add the next message. Return False if it is out of order or names an unknown archive."""
        unknown_archive = row.archive_id and row.archive_id not in self.row.archives
        if self._finished or row.position <= self._position or unknown_archive:
            return False
        draft = read_message(row.message, "The message", notes=row.notes, recallable=row.recallable)
        # Send before adding, so that the last messages and the summaries are stored in one transaction.
        if is_full(len(self._waiting), self._size):
            self._send(last=False)
        draft = replace(draft, id=row.id, turn_id=row.turn_id, preloaded=row.preloaded, fact_ids=row.fact_ids)
        if row.withheld or row.withheld_parts:
            draft = draft.withholding(withheld.checked(draft.as_message(row.id, "", 0), row.withheld_parts))
        self._waiting.append((row, draft))
        self._size += len(draft.body)
        self._position = row.position
        return True

    def add_summary(self, row: SummaryRow) -> None:
        self._budget.count(row.text)
        self._summaries.append(row)

    def add_turn(self, turn: Turn) -> None:
        size = len(check_json(to_json(turn), "The turn", limits.MESSAGE_BYTES))
        check_id(turn.id)
        turn = replace(turn, started_at=parse_time(turn.started_at, "started_at"))
        self.finish()
        if isinstance(self._batch, Batch):
            self._batch.add(partial(self._write_turn, turn), 2, size)

    def finish(self) -> None:
        """Pass the last messages and the summaries to the batch. Later calls do nothing."""
        if not self._finished:
            self._send(last=True)
        self._finished = True

    def _write_turn(self, turn: Turn, tx: Transaction) -> None:
        exists = self._id and catalog.find(tx, self._caller, self._id)
        if exists and not marks.find(tx, self._caller, self._source, [turn.id]):
            marks.add(tx, self._caller, self._source, {turn.id: turn.id})
            with contextlib.suppress(Conflict):
                records.create(tx, self._caller, replace(turn, conversation_id=self._id))

    def _send(self, *, last: bool) -> None:
        waiting, size, self._waiting, self._size = self._waiting, self._size, [], 0
        if isinstance(self._batch, Batch):
            self._batch.add(partial(self._step, waiting, last, True), len(waiting) + 5, size)
        else:
            with self._batch.read() as tx:
                self._step(waiting, last, False, tx)

    def _step(self, waiting: list[tuple[MessageRow, Draft]], last: bool, write: bool, tx: Transaction) -> None:
        if not self._begun:
            self._begun, self._id = True, self._open(tx, write=write)
        info = catalog.find(tx, self._caller, self._id) if self._id else None
        if self._id is None or (write and info is None):
            return
        end = catalog.last_position(tx, self._caller, self._id) if info else 0
        new = self._new(tx, self._id, waiting, end)
        self._tally.messages += len(new)
        self._added += len(new)
        if write and info:
            self._append(tx, info.id, new, end)
            if new:
                updated_at = max(to_micros(info.updated_at), self.row.updated_at)
                catalog.set_updated_at(tx, self._caller, info.id, updated_at)
            if last:
                self._close(tx, info.id)

    def _open(self, tx: Transaction, *, write: bool) -> str | None:
        """Find or create the conversation and return its id, or `None` if it was imported and then deleted."""
        row, caller = self.row, self._caller
        marked = marks.find(tx, caller, self._source, [marks.ITSELF]).get(marks.ITSELF)
        found = catalog.find(tx, caller, marked or row.id)
        # An id can be used again after a deletion, or by another store, so the time of creation must agree too.
        same = found is not None and to_micros(found.created_at) == row.created_at
        if marked and not same:
            self._tally.skip(self._where, "It was imported before, and has been deleted since.")
            return None
        id = marked or (row.id if same or found is None else new_id("conv"))
        if not same:
            self._tally.conversations += 1
            if found:
                self._tally.warn(f"Another conversation has the id {row.id!r}, so the imported one gets a new id.")
        if write and not same:
            catalog.create(tx, caller, id, None, at=row.created_at)
            catalog.set_name(tx, caller, id, self._names.free(tx, row.name), by_model=row.named_by_model)
            options = catalog.Options(
                memory_enabled=row.memory_enabled, model=row.model, metadata=self._metadata, project=row.project
            )
            catalog.set_options(tx, caller, id, options | {"keep": int(Keeping[row.retention.upper()])})
            catalog.set_updated_at(tx, caller, id, row.updated_at)
            for archive_id, at in row.archives.items():
                archives.create(tx, caller, id, archive_id, at)
        if write and not marked:
            marks.add(tx, caller, self._source, {marks.ITSELF: id})
        return id

    def _new(
        self, tx: Transaction, id: str, waiting: list[tuple[MessageRow, Draft]], end: int
    ) -> list[tuple[MessageRow, Draft]]:
        """Return the waiting messages that the store lacks and has not erased. `end` is the store's last position."""
        if not waiting:
            return []
        ids = [row.id for row, _ in waiting]
        used = texts.existing(tx, self._caller, ids)
        marked = marks.find(tx, self._caller, self._source, ids)
        here = {}
        if waiting[0][0].position <= end:
            parts = [reading.LIVE, *(archive.id for archive in archives.listing(tx, self._caller, id))]
            found = places.between(tx, self._caller, id, parts, waiting[0][0].position, waiting[-1][0].position)
            here = {each.position: (each.id, each.archive_id or None, bool(each.withheld)) for each in found}
        new = []
        for row, draft in waiting:
            if row.id in used:
                self._tally.already_there += 1
            elif row.id in marked or (row.position <= end and row.position not in here):
                self._tally.skip(f"{self._where}, message {row.id}", "It has been erased since.")
            else:
                used.add(row.id)
                new.append((row, draft))
                if row.position > end:
                    continue
            self._same_as_export &= here.get(row.position) == (row.id, row.archive_id, row.withheld)
        return new

    def _append(self, tx: Transaction, id: str, new: list[tuple[MessageRow, Draft]], end: int) -> None:
        """Store messages at their exported positions, gaps included. If those are taken, they go at the end."""
        runs = groupby(enumerate(new), lambda each: (each[1][0].archive_id, each[1][0].position - each[0]))
        for (archive_id, _), numbered in runs:
            run = [pair for _, pair in numbered]
            if archive_id and archive_id not in (archive.id for archive in archives.listing(tx, self._caller, id)):
                archives.create(tx, self._caller, id, archive_id, self.row.archives[archive_id])
            if run[0][0].position <= end:
                self._same_as_export = False
                marks.add(tx, self._caller, self._source, {row.id: row.id for row, _ in run})
            elif run[0][0].position > end + 1:
                end = run[0][0].position - 1
                catalog.skip_to_position(tx, self._caller, id, end)
            drafts = [draft for _, draft in run]
            part = archive_id or reading.LIVE
            self._transcripts.append(tx, self._caller, id, drafts, archive_id=part, origin="restore")
            end += len(run)

    def _close(self, tx: Transaction, id: str) -> None:
        """Move the conversation's end to that of the export, and store the summaries that hold here too."""
        if catalog.last_position(tx, self._caller, id) < self.row.last_position:
            catalog.skip_to_position(tx, self._caller, id, self.row.last_position)
        # Without new messages, a summary that is missing here was dropped on purpose.
        if not (self._same_as_export and self._added and self._summaries):
            return
        parts = [reading.LIVE, *(archive.id for archive in archives.listing(tx, self._caller, id))]
        have = {
            (part, each.through) for part in parts for each in summaries.listing(tx, self._caller, id, archive_id=part)
        }
        for row in self._summaries:
            part = row.archive_id or reading.LIVE
            if part in parts and (part, row.through) not in have and not texts.existing(tx, self._caller, [row.id]):
                have.add((part, row.through))
                summary = Summary(row.id, row.text, row.through, from_micros(row.created_at))
                summaries.put(tx, self._caller, id, summary, archive_id=part)
