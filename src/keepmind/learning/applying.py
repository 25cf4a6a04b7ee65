"""Saving or suggesting a batch's proposals, in the transaction that marks its messages as read."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from keepmind.conversations import fact_links, reading
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.facts.items import Content, FactRecord
from keepmind.facts.values import Event
from keepmind.forgetting.ledger import Ledger
from keepmind.learning import batches, leases, proposals, queue
from keepmind.learning.batches import Batch
from keepmind.learning.holding import hold
from keepmind.learning.known import plain, with_speaker
from keepmind.learning.pending import known_facts, pending
from keepmind.learning.proposals import Proposal
from keepmind.learning.values import Learnt, Rights
from keepmind.runtime import Runtime
from keepmind.suggestions import marks
from keepmind.suggestions.marks import Mark
from keepmind.suggestions.stored import StoredSuggestion

ACTOR = "learning"


class Outdated(Exception):
    """Something that the model read was forgotten, erased or read by another node meanwhile. Nothing was stored."""


def apply(runtime: Runtime, batch: Batch, answers: Sequence[Any], rights: Rights, holder: str) -> Learnt:
    caller, checked, dropped = batch.chat.caller, [], []
    for given in answers:
        try:
            checked.append(proposals.checked(given, batch.said, allows_secrets=runtime.settings.facts.allow_secrets))
        except (InvalidInput, LimitExceeded) as error:
            dropped.append(error.message)
    with runtime.ledger(caller, with_transcripts=True) as ledger:
        if not (leases.is_held_by(ledger.tx, caller, holder) and _still_holds(runtime, ledger, batch)):
            raise Outdated
        outcome = _Outcome(runtime, ledger, batch, rights)
        for proposal in sorted(checked, key=lambda each: each.message.position):
            try:
                outcome.take(proposal)
            except InvalidInput as error:
                dropped.append(error.message)
        ids = set(hold(ledger.tx, caller, outcome.waiting)) & {each.id for each in outcome.waiting}
        marks.add(ledger.tx, caller, (Mark(each.message.id, "read") for each in batch.said))
        queue.remove(ledger.tx, caller, batch.ids)
    with runtime.db.read(caller) as tx:
        waiting = (
            [each.suggestion for each in pending(runtime, tx, caller, ()) if each.suggestion.id in ids] if ids else []
        )
    return Learnt(len(batch.said), tuple(outcome.changes), tuple(reversed(waiting)), tuple(dropped))


def _still_holds(runtime: Runtime, ledger: Ledger, batch: Batch) -> bool:
    tx, caller = ledger.tx, batch.chat.caller
    chat = batches.open_chat(runtime, tx, caller, batch.chat.id)
    if chat is None or (chat.version, chat.project) != (batch.chat.version, batch.chat.project):
        return False
    living = {id for cached in runtime.facts_of(tx, caller).by_id.values() for id in cached.record.ids}
    said = list(batches.read(runtime, tx, caller, batch.ids))
    return said == batch.said and living.issuperset(cached.record.id for cached in batch.facts.ordered)


class _Outcome:
    """Takes the proposals one by one."""

    def __init__(self, runtime: Runtime, ledger: Ledger, batch: Batch, rights: Rights) -> None:
        self.changes: list[Event] = []
        self.waiting: list[StoredSuggestion] = []
        self._ledger, self._rights, self._project = ledger, rights, batch.chat.project
        self._limit = runtime.settings.facts.limit
        self._known = known_facts(runtime, ledger.tx, ledger.author, self._project)
        self._revisions = {cached.record.fact.id: cached.record.fact.revision for cached in batch.facts.ordered}
        self._saved: set[str] = set()

    def take(self, proposal: Proposal) -> None:
        """Raises `InvalidInput` with the reason to drop it."""
        is_shared, id = self._ledger.scope.is_shared, proposal.fact_id
        text = with_speaker(proposal.text, proposal.message) if is_shared else proposal.text
        if not (self._rights.may_update if id else self._rights.may_add):
            raise InvalidInput(f"The tool {'update_fact' if id else 'remember_fact'} is off.")
        if id and id not in self._revisions:
            raise InvalidInput("It would update a fact that the model was not shown.")
        if self._known.has_text(text) or plain(text) in self._saved:
            raise InvalidInput("It is a fact already.")
        old = self._ledger.get(id) if id else None
        if self._rights.saves and not is_shared and (self._may_replace(old, proposal) if old else self._has_room()):
            self._save(old, proposal)
        else:
            place = proposal.message.id, proposal.span
            self.waiting.append(StoredSuggestion(text, None, self._project, proposal.reason, id, *place))

    def _save(self, old: FactRecord | None, proposal: Proposal) -> None:
        ledger, text = self._ledger, proposal.text
        content = Content.of(old.fact)._replace(text=text) if old else Content(text, project=self._project)
        change = ledger.save(old, content, reason=proposal.reason, actor=ACTOR)
        fact_links.add(ledger.tx, ledger.author, change.fact.id, [proposal.message.id])
        marks.add(ledger.tx, ledger.author, [Mark(proposal.message.id, "decided", *proposal.span)])
        self._revisions[change.fact.id] = change.fact.revision
        self._saved.add(plain(text))
        self.changes += filter(None, [change.event])

    def _has_room(self) -> bool:
        return not self._limit or self._ledger.count_in(self._project) < self._limit

    def _may_replace(self, old: FactRecord, proposal: Proposal) -> bool:
        """Otherwise a person decides: what is said in one project may not hold in all, and old words may be stale."""
        fact = old.fact
        is_as_shown = fact.revision == self._revisions.get(fact.id) and not fact.conflicts
        is_free = is_as_shown and not fact.pinned and fact.project == self._project
        return is_free and proposal.message.timestamp >= self._true_at(old)

    def _true_at(self, record: FactRecord) -> datetime:
        """When the fact was last known to hold. One that was learnt from old history is as old as that."""
        tx, caller = self._ledger.tx, self._ledger.author
        linked = fact_links.messages_of(tx, caller, list(record.ids)) if record.heads[0].actor == ACTOR else ()
        return max(
            (each.timestamp for each in reading.by_id(tx, caller, linked).values()), default=record.fact.updated_at
        )
