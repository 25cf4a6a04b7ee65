"""What an import reports while it runs and when it ends."""

from dataclasses import dataclass, field
from typing import Literal

from keepmind.transfer.readers.records import Skipped

MOST_LISTED = 1_000
Stage = Literal["checking", "importing"]


@dataclass(frozen=True)
class Progress:
    """How far an import is. It reads the files twice: once to check them, and once to import them.

    Attributes:
        stage: "checking" or "importing".
        done: The unpacked bytes read so far in this stage.
        total: The unpacked bytes of all the files.
    """

    stage: Stage
    done: int
    total: int


@dataclass(frozen=True)
class ImportReport:
    """What an import added, or would add in a dry run.

    Attributes:
        dry_run: Whether this was only a trial, which stored nothing.
        formats: The formats that were recognised, such as "chatgpt" and "markdown".
        conversations: How many conversations are new.
        messages: How many messages are new.
        facts: How many facts are new.
        already_there: How many of the messages and facts the store had already.
        skipped_count: How many entries and files were not imported.
        skipped: The first thousand of those, each with its place and reason.
        warnings: Things to know about what was imported.
        suggested: How many facts had no room under `facts.limit`, and now wait as suggestions.
    """

    dry_run: bool
    formats: tuple[str, ...]
    conversations: int
    messages: int
    facts: int
    already_there: int
    skipped_count: int
    skipped: tuple[Skipped, ...]
    warnings: tuple[str, ...]
    suggested: int = 0


@dataclass
class Tally:
    """The counts of a running import, which become its `ImportReport`."""

    formats: set[str] = field(default_factory=set)
    conversations: int = 0
    messages: int = 0
    facts: int = 0
    suggested: int = 0
    already_there: int = 0
    skipped_count: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    warnings: dict[str, None] = field(default_factory=dict)

    def skip(self, where: str, reason: str) -> None:
        """Count something that is not imported."""
        self.skipped_count += 1
        if len(self.skipped) < MOST_LISTED:
            self.skipped.append(Skipped(where, reason))

    def warn(self, text: str) -> None:
        """Add a warning, unless it is there already."""
        if len(self.warnings) < MOST_LISTED:
            self.warnings[text] = None

    def warn_of_missing_ids(self) -> None:
        self.warn(
            "Some entries have no ids, so keepmind cannot know whether you deleted or forgot them after an earlier "
            "import. If you did, this import brings them back."
        )

    def report(self, *, dry_run: bool) -> ImportReport:
        counts = self.conversations, self.messages, self.facts, self.already_there, self.skipped_count
        remarks = tuple(self.skipped), tuple(self.warnings)
        return ImportReport(dry_run, tuple(sorted(self.formats)), *counts, *remarks, self.suggested)
