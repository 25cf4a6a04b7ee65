"""What an import tells while it runs and when it ends."""

from dataclasses import dataclass, field
from typing import Literal

from keepmind.transfer.readers.records import Skipped

LISTED = 1_000
Stage = Literal["checking", "importing"]


@dataclass(frozen=True)
class Progress:
    """The files are read twice: once to check them, once to import them. Sizes are unpacked bytes."""

    stage: Stage
    done: int
    total: int


@dataclass(frozen=True)
class ImportReport:
    """The first three counts are of what is new; `already_there` is of the messages and facts that are not."""

    dry_run: bool
    formats: tuple[str, ...]
    conversations: int
    messages: int
    facts: int
    already_there: int
    skipped_count: int
    skipped: tuple[Skipped, ...]
    """The first thousand."""
    warnings: tuple[str, ...]


@dataclass
class Tally:
    formats: set[str] = field(default_factory=set)
    conversations: int = 0
    messages: int = 0
    facts: int = 0
    already_there: int = 0
    skipped_count: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    warnings: dict[str, None] = field(default_factory=dict)

    def skip(self, where: str, reason: str) -> None:
        self.skipped_count += 1
        if len(self.skipped) < LISTED:
            self.skipped.append(Skipped(where, reason))

    def warn(self, text: str) -> None:
        if len(self.warnings) < LISTED:
            self.warnings[text] = None

    def warn_of_missing_ids(self) -> None:
        self.warn(
            "Some entries have no ids, so keepmind cannot know whether you deleted or forgot them after an earlier "
            "import. If you did, this import brings them back."
        )

    def report(self, *, dry_run: bool) -> ImportReport:
        counts = self.conversations, self.messages, self.facts, self.already_there, self.skipped_count
        return ImportReport(dry_run, tuple(sorted(self.formats)), *counts, tuple(self.skipped), tuple(self.warnings))
