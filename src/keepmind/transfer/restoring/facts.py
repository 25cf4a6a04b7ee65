"""Storing the facts of keepmind's own export: the union of its history with the store's, as in a sync."""

from collections import Counter
from itertools import groupby, takewhile

from keepmind._util.clock import now_micros
from keepmind.facts.items import FactRecord, Item, Revision, Tombstone, forgotten_in, records_of, sameness
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting.ledger import open_ledger
from keepmind.store.database import Database
from keepmind.transfer.batches import ErasureWatch, MemoryBudget
from keepmind.transfer.importing.new_facts import refuse_past_limit
from keepmind.transfer.readers.records import BrokenEntry
from keepmind.transfer.report import Tally


class RestoredFacts:
    """Restores the exported history of one scope. `add` each item, then call `rehearse` or `save`."""

    def __init__(self, database: Database, scope: Scope, where: str, limit: int, tally: Tally) -> None:
        self.scope = scope
        self.forgotten: list[FactRecord] = []
        """The export's facts that this store has forgotten."""
        self._database, self._where, self._limit, self._tally = database, where, limit, tally
        self._items: list[Item] = []
        self._revisions: set[str] = set()
        self._budget = MemoryBudget("The facts")

    def add(self, item: Item) -> None:
        """Add the next item, or raise `BrokenEntry` if it does not follow from the earlier ones."""
        self._budget.count(item.text if isinstance(item, Revision) else "")
        if isinstance(item, Revision):
            if item.id in self._revisions or not self._revisions.issuperset(item.parents):
                raise BrokenEntry("it repeats a revision, or follows one that the file does not have")
            self._revisions.add(item.id)
        self._items.append(item)

    def rehearse(self, planned: Counter[str | None]) -> Counter[str | None]:
        """Return each project's new facts. Raise `LimitExceeded` if they and the `planned` would pass the limit."""
        with self._database.read() as tx:
            return self._count_new(FactReader(tx, self.scope), planned)

    def save(self, before_wipe: int, watch: ErasureWatch) -> None:
        """Store the history. The first `before_wipe` items date from before a wipe, and give no events."""
        with open_ledger(self._database, self.scope, self.scope.keeper) as ledger:
            watch.check(ledger.tx, self.scope.key)
            self._count_new(ledger, Counter())
            if ledger.position:
                ledger.absorb(self._items)
                return
            # `absorb` sorts items by kind, so an empty store takes them run by run, to keep the order of the events.
            # Other stores cannot: a fact would be merged with any of theirs that equals one of its earlier texts.
            hidden = list(takewhile(lambda item: not isinstance(item, Revision), self._items[:before_wipe]))
            for part in (hidden, self._items[len(hidden) :]):
                for _, run in groupby(part, type):
                    ledger.absorb(run)
                if part is hidden:
                    ledger.close_history()

    def _count_new(self, reader: FactReader, planned: Counter[str | None]) -> Counter[str | None]:
        tally = self._tally
        if self._revisions and not self.scope.state(reader.tx).memory_enabled:
            tally.skip(self._where, f"Memory is turned off for {self.scope.key}, so the facts were left out.")
            self._items = [item for item in self._items if isinstance(item, Tombstone)]
        forgotten_there = forgotten_in(self._items)
        gone_here = reader.tombstones(item.fact_id for item in self._items)
        forgotten_here = forgotten_in(gone_here.values())
        living = reader.all()
        staying = [record for record in living if not record.ids & forgotten_there]
        ids, texts = {id for record in staying for id in record.ids}, {sameness(each.fact) for each in staying}
        new, now = Counter[str | None](), now_micros()
        for record in records_of(self._items):
            if record.ids & forgotten_here:
                self.forgotten.append(record)
                tally.skip(f"{self._where}, {record.id}", "It has been forgotten since.")
            elif record.ids & gone_here.keys() or record.has_expired(now):
                tally.skip(f"{self._where}, {record.id}", "It has expired.")
            elif record.ids & ids or sameness(record.fact) in texts:
                tally.already_there += 1
            else:
                new[record.fact.project] += 1
        if leaving := len(living) - len(staying):
            tally.warn(f"Facts that the export records as forgotten are forgotten here too ({leaving}).")
        kind = "common" if self.scope.is_common else "shared"
        whose = f"The {kind} memory" if self.scope.is_shared else f"The memory of {self.scope.key}"
        held = Counter(record.fact.project for record in staying)
        for project, count in new.items():
            refuse_past_limit(self._limit, held[project], count + planned[project], whose, project)
        tally.facts += new.total()
        return new
