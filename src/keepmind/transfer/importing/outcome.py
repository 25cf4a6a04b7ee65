"""Refusing a file or a folder in which nothing could be read."""

from collections import defaultdict
from dataclasses import dataclass, field

from keepmind.errors import InvalidInput
from keepmind.transfer.importing.chats import valid_drafts
from keepmind.transfer.readers.records import LeftOut, ReadConversation, Record, Skipped


@dataclass
class _Outcome:
    has_content: bool = False
    was_understood: bool = False
    faults: list[Skipped] = field(default_factory=list)


class Outcomes:
    """What came of each file, folder or archive that the person named."""

    def __init__(self) -> None:
        self._of = defaultdict[str, _Outcome](_Outcome)

    def see(self, given: str, record: Record) -> None:
        outcome = self._of[given]
        if outcome.has_content:
            return
        if isinstance(record, LeftOut):
            outcome.was_understood = True
        elif isinstance(record, Skipped):
            outcome.faults = [*outcome.faults, record][:3]
        elif not isinstance(record, ReadConversation) or any(valid_drafts(record.messages)):
            outcome.has_content = True
        else:
            self.see(given, Skipped(record.where, "It has no message that can be read."))

    def check(self, given: str) -> None:
        """Raise `InvalidInput` unless something was read, or all of it was left out on purpose."""
        outcome = self._of[given]
        if not outcome.has_content and (outcome.faults or not outcome.was_understood):
            causes = " ".join(
                each.reason if each.reason.startswith(each.where) else f"{each.where}: {each.reason}"
                for each in outcome.faults
            )
            raise InvalidInput(f"Nothing in {given} could be read. {causes or 'It holds no conversation and no fact.'}")
