"""Importing files: one pass checks them, so that a refusal stores nothing, and a second stores them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from os import PathLike
from typing import Literal

from keepmind import limits
from keepmind._util.checks import OWNER
from keepmind._util.projects import check_project
from keepmind.api.caller import Caller
from keepmind.api.inside import runtime_of
from keepmind.errors import InvalidInput
from keepmind.transfer.batches import ErasureWatch, MemoryBudget
from keepmind.transfer.importing.chats import ChatImporter
from keepmind.transfer.importing.new_facts import FactImporter
from keepmind.transfer.importing.outcome import Outcomes
from keepmind.transfer.readers import read_part
from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.folders import Folders
from keepmind.transfer.readers.records import Omitted, ReadConversation, ReadFact, ReadProject, ReadRow, Record, Skipped
from keepmind.transfer.readers.sources import File, Sources, Upload
from keepmind.transfer.report import ImportReport, Progress, Stage, Tally
from keepmind.transfer.restoring.job import Mode, Restore

DateOrder = Literal["day-first", "month-first"]
OnProgress = Callable[[Progress], None]
_DAY_FIRST = {None: None, "day-first": True, "month-first": False}


def import_files(
    caller: Caller,
    files: File | Iterable[File],
    *,
    dry_run: bool = False,
    dates: DateOrder | None = None,
    progress: Callable[[Progress], None] | None = None,
    project: str | None = None,
) -> ImportReport:
    """Add the conversations and facts in some files to a caller's memory.

    The format is recognised from the content. What is there already is left alone, so an interrupted import can be
    run again. Keywords find the new messages at once. Their vectors are made in the background, or by `Memory.index`.

    Args:
        caller: Whose memory to add to.
        files: One or more paths of files, folders or ZIP archives, or `Upload`s.
        dry_run: Report what would be imported, and store nothing.
        dates: How to read a date such as 01/02/2024: "day-first" or "month-first". Without it, such a date is refused.
        progress: Called with a `Progress` as the files are read.
        project: The project of the new facts and conversations that name none. keepmind's own export keeps its own.

    Returns:
        How much was new, how much was there already, and what was skipped and why.

    Raises:
        InvalidInput: A file is unreadable, truncated or in an unknown format, nothing in it could be read, or a date
            is ambiguous.
        LimitExceeded: A file is too large, or the facts of keepmind's own export would pass `facts.limit`.
        Conflict: The files hold another system's facts, and the caller's memory is off; or the caller was erased
            during the import.

    Example:
        >>> report = import_files(memory.caller("alice"), ["chatgpt-export.zip", "notes.md"])
        >>> print(report.messages, report.skipped)
    """
    if dates not in _DAY_FIRST:
        raise InvalidInput(f"dates must be day-first or month-first, not {dates!r:.40}.", param="dates")
    with Sources() as sources:
        for file in [files] if isinstance(files, str | PathLike | Upload) else dict.fromkeys(files):
            sources.add(file)
        job = _Import(caller, sources, Dates(_DAY_FIRST[dates]), progress, check_project(project), dry_run=dry_run)
        job.check()
        with runtime_of(caller).backlog.deferred():
            return job.run()


class _Import:
    """One import. Call `check`, which stores nothing, and then `run`."""

    def __init__(
        self,
        caller: Caller,
        sources: Sources,
        dates: Dates,
        progress: OnProgress | None,
        project: str | None,
        *,
        dry_run: bool,
    ) -> None:
        self._caller, self._sources, self._dates, self._progress = caller.name, sources, dates, progress
        self._runtime, self._dry_run, self._project = runtime_of(caller), dry_run, project
        self._tally, self._watch = Tally(), ErasureWatch()
        with self._runtime.db.read() as tx:
            self._watch.check(tx, caller.name)
        excluded = self._runtime.settings.coding.exclude
        self._here, self._elsewhere = Folders(excluded, on_disk=True), Folders(excluded, on_disk=False)
        self._project_names: dict[str, str] = {}
        self._facts = FactImporter(self._runtime, caller.name, self._tally)
        self._chats = ChatImporter(self._runtime, caller.name, self._tally, self._watch, dry_run=dry_run)

    def check(self) -> None:
        for skipped in self._sources.skipped:
            self._tally.skip(skipped.where, skipped.reason)
        restore = Restore(self._runtime, self._caller, Tally(), "check", self._facts.gather, self._watch)
        # A project's name may come in a later file than its facts.
        facts, budget, outcomes, off_branch = [], MemoryBudget("The facts"), Outcomes(), 0
        omitted = Counter[str]()
        for given, record in self._records("checking", restore):
            outcomes.see(given, record)
            if isinstance(record, Omitted):
                omitted[record.what] += record.count
                continue
            if isinstance(record, Skipped):
                self._tally.skip(record.where, record.reason)
                continue
            self._tally.formats.add("keepmind" if isinstance(record, ReadRow) else record.format)
            if isinstance(record, ReadConversation):
                self._chats.survey(record)
                off_branch += record.off_branch
            elif isinstance(record, ReadProject):
                self._project_names[record.id.lower()] = record.name[: limits.PROJECT_CHARS - 12].strip()
            elif isinstance(record, ReadFact):
                budget.count(record.text)
                facts.append(record)
        outcomes.check(self._sources.given)
        uses = Counter(self._project_names.values())
        self._project_names |= {id: f"{name} ({id[:8]})" for id, name in self._project_names.items() if uses[name] > 1}
        for fact in facts:
            self._facts.gather(replace(fact, project=self._project_of(fact)))
        if off_branch:
            self._tally.warn(
                f"Messages that were edited or regenerated are left out ({off_branch:,}). "
                "Each conversation has the branch that was last on the screen."
            )
        if omitted:
            self._tally.warn(f"Left out: {'; '.join(f'{what} ({count:,})' for what, count in omitted.items())}.")
        self._facts.check(restore.planned[self._runtime.scope_of(self._caller)])

    def run(self) -> ImportReport:
        self._facts.save(self._watch, dry_run=self._dry_run)
        mode: Mode = "rehearse" if self._dry_run else "write"
        restore = Restore(self._runtime, self._caller, self._tally, mode, lambda fact: None, self._watch)
        try:
            for _, record in self._records("importing", restore):
                if isinstance(record, ReadConversation):
                    self._chats.add(replace(record, project=self._project_of(record)))
        finally:
            restore.withhold_forgotten()
        self._chats.finish()
        return self._tally.report(dry_run=self._dry_run)

    def _project_of(self, record: ReadConversation | ReadFact) -> str | None:
        if record.project_id is None:
            return self._elsewhere.settled(self._here.settled(record.project)) or self._project
        if (id := record.project_id.lower()) not in self._project_names:
            self._tally.warn("Some projects go by their ids, because the export's file of projects was not given.")
        return self._project_names.get(id, id)

    def _records(self, stage: Stage, restore: Restore) -> Iterator[tuple[str, Record]]:
        """Yield each record, with the name of what the person gave that holds it."""
        total = sum(part.size for part in self._sources.parts)
        done = 0

        def advance(size: int) -> None:
            nonlocal done
            done += size
            if self._progress and size:
                self._progress(Progress(stage, min(done, total), total))

        for number, part in enumerate(self._sources.parts):
            # What a server's callers upload must not tell them which folders its disk has.
            folders = self._elsewhere if part.uploaded and self._caller != OWNER else self._here
            for record in read_part(part, self._dates, folders, advance):
                if isinstance(record, ReadRow):
                    restore.add(record)
                if isinstance(record, ReadConversation):
                    # Files in different folders or archives can share a name.
                    record = replace(record, key=f"{number}:{record.key}")
                yield part.given, record
            restore.end_of_file(part.name)
