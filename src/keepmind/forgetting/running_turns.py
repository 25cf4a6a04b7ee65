"""A fact can be forgotten while a turn runs, by that turn or by anyone else."""

from collections.abc import Iterable

from keepmind.conversations import leases
from keepmind.facts.cache import FactSnapshot
from keepmind.facts.values import Event
from keepmind.messages.prompt import PromptMessage
from keepmind.store.database import Transaction


class FactWatch:
    """What one turn knows of the facts.

    `seen` has the ids of those that its model was shown. `forgotten` has the texts of those that have gone since
    the turn began, which are masked in its later requests.
    """

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self.forgotten: set[str] = set()
        self._texts: dict[str, str] = {}

    def note_changes(self, changes: Iterable[Event]) -> None:
        self._texts |= {change.fact_id: change.text or change.previous_text or "" for change in changes}

    def catch_up(self, facts: FactSnapshot) -> bool:
        """Returns whether a fact has gone since the last call."""
        before = self._texts
        self._texts = {id: each.record.fact.text for each in facts.by_id.values() for id in each.record.ids}
        gone = {before[id] for id in before.keys() - self._texts.keys()}
        self.forgotten |= gone
        return bool(gone)

    def saw_forgotten(self, facts: FactSnapshot) -> bool:
        """Whether the model was shown a fact that is gone now, so that its reply may repeat it."""
        missing = self.seen - facts.by_id.keys()
        return bool(missing and missing.difference(*(each.record.ids for each in facts.by_id.values())))


def to_finish(tx: Transaction, caller: str, here: str, turn: list[PromptMessage]) -> list[PromptMessage] | None:
    """A turn that forgets a fact is withheld at once, but its model has yet to answer.

    If `turn` is such a turn, this gives what the model may still see of it: all but the model's own words and
    reasoning, which may repeat the fact.
    """
    if not any(each.source.withheld for each in turn):
        return None
    last = next((each for each in reversed(turn) if each.role == "tool" or each.text.strip()), turn[-1])
    in_own_loop = last.role == "tool" and last.source.turn_id is None
    if not (in_own_loop and any(call.name == "forget_fact" for each in turn for call in each.calls)):
        running = leases.running_turn(tx, caller, here)
        if running is None or all(each.source.turn_id != running for each in turn):
            return None
    return [
        each.changed(text="", reasoning=()) if each.source.withheld and each.role == "assistant" else each
        for each in turn
    ]
