"""The facts of an import that have no room under the limit, and wait as suggestions."""

from collections.abc import Iterable, Iterator

from keepmind.learning.holding import hold
from keepmind.learning.known import plain
from keepmind.store.database import Transaction
from keepmind.suggestions import stored
from keepmind.suggestions.stored import StoredSuggestion
from keepmind.transfer import marks
from keepmind.transfer.readers.records import ReadFact
from keepmind.transfer.report import Tally

_Waiting = list[tuple[ReadFact, StoredSuggestion]]
_BATCH = 10_000


class Overflow:
    """Call `load`, `add` each fact, `save` each of the `batches`, and then `report`."""

    def __init__(self, caller: str, tally: Tally, limit: int) -> None:
        self._caller, self._tally, self._limit = caller, tally, limit
        self._ids: dict[tuple[str | None, str], str] = {}
        self._gone: set[tuple[str, str | None]] = set()
        self._new: _Waiting = []
        self._repeats = 0

    def load(self, tx: Transaction, formats: Iterable[str]) -> None:
        """Read what waits already, and what once did."""
        waiting = stored.listing(tx, self._caller)
        self._ids = {(each.project, plain(each.text)): each.id for each in waiting}
        ids = {each.id for each in waiting}
        for format in formats:
            marked = marks.find(tx, self._caller, _source(format))
            self._gone |= {(format, item) for item, id in marked.items() if id not in ids}

    def was_turned_down(self, fact: ReadFact) -> bool:
        """Whether an earlier import made it wait, and it waits no longer."""
        return (fact.format, fact.id) in self._gone

    def add(self, fact: ReadFact, reason: str) -> None:
        suggestion = StoredSuggestion(fact.text, fact.topic, fact.project, reason)
        if self._ids.setdefault((fact.project, plain(fact.text)), suggestion.id) == suggestion.id:
            self._new.append((fact, suggestion))
        else:
            self._repeats += 1

    def withdraw(self, tx: Transaction, fact: ReadFact) -> None:
        """The fact has found room, so it need not wait."""
        if id := self._ids.get((fact.project, plain(fact.text))):
            stored.erase(tx, self._caller, [id], "decided")

    def batches(self) -> Iterator[_Waiting]:
        return (self._new[start : start + _BATCH] for start in range(0, len(self._new), _BATCH))

    def save(self, tx: Transaction, batch: _Waiting) -> None:
        ids = hold(tx, self._caller, (suggestion for _, suggestion in batch))
        for format in {fact.format for fact, _ in batch}:
            pairs = zip(batch, ids, strict=True)
            targets = {fact.id: id for (fact, _), id in pairs if fact.id and fact.format == format}
            known = marks.find(tx, self._caller, _source(format), targets)
            marks.add(tx, self._caller, _source(format), {item: targets[item] for item in targets.keys() - known})

    def report(self) -> None:
        self._tally.suggested += len(self._new)
        self._tally.already_there += self._repeats
        if count := len(self._new) + self._repeats:
            self._tally.warn(
                f"Facts that have no room under the limit of {self._limit:,} wait as suggestions ({count:,}). "
                "See them with `keepmind suggestions`, or raise the setting facts.limit and import again."
            )


def _source(format: str) -> str:
    return f"waiting:{format}"
