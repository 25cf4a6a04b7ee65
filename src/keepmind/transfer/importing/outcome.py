"""Refusing a file or a folder in which nothing could be read."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from keepmind.errors import InvalidInput
from keepmind.transfer.importing.chats import valid_drafts
from keepmind.transfer.readers.layouts import is_part_of_split_export
from keepmind.transfer.readers.records import Aside, LeftOut, Omitted, ReadConversation, Record, Skipped


@dataclass
class _Outcome:
    has_content: bool = False
    was_understood: bool = False
    is_aside: bool = False
    faults: list[Skipped] = field(default_factory=list)

    @property
    def was_read(self) -> bool:
        return self.has_content or (self.was_understood and not self.faults)


class Outcomes:
    """What came of each file, folder or archive that the person named."""

    def __init__(self) -> None:
        self._of = defaultdict[str, _Outcome](_Outcome)

    def see(self, given: str, record: Record) -> None:
        outcome = self._of[given]
        if outcome.has_content or isinstance(record, Omitted):
            return
        if isinstance(record, Aside):
            outcome.is_aside = True
        elif isinstance(record, LeftOut):
            outcome.was_understood = True
        elif isinstance(record, Skipped):
            outcome.faults = [*outcome.faults, record][:3]
        elif not isinstance(record, ReadConversation) or any(valid_drafts(record.messages)):
            outcome.has_content = True
        else:
            self.see(given, Skipped(record.where, "It has no message that can be read."))

    def check(self, given: list[str]) -> None:
        """Raise `InvalidInput` unless something was read in each, or all of it was left out on purpose.

        An export's lesser parts pass beside one that was read, so that all of its files can be given at once.
        """
        unread = [name for name in given if not self._of[name].was_read]
        for name in unread:
            outcome = self._of[name]
            is_lesser = (outcome.is_aside and not outcome.faults) or is_part_of_split_export(Path(name).name.lower())
            if not is_lesser or len(unread) == len(given):
                causes = " ".join(
                    each.reason if each.reason.startswith(each.where) else f"{each.where}: {each.reason}"
                    for each in outcome.faults
                )
                raise InvalidInput(
                    f"Nothing in {name} could be read. {causes or 'It holds no conversation and no fact.'}"
                )
