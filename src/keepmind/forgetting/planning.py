"""The slow half of a forget: judging by meaning, before the write transaction begins."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from keepmind.facts.items import FactRecord
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting import derived, sources, suggested
from keepmind.forgetting.nearness import nearness_of
from keepmind.forgetting.sources import Target
from keepmind.forgetting.telling import Found, Subject
from keepmind.forgetting.values import Choices
from keepmind.forgetting.withholding import Plan
from keepmind.recall.encoding.loader import EncoderLoader
from keepmind.store import callers
from keepmind.store.database import Database

if TYPE_CHECKING:
    from keepmind.recall.searcher import Searcher

# Each fact takes a search of its own. When more go at once, they go by links, values and words.
_MOST_AT_ONCE = 20


@dataclass(frozen=True)
class Planner:
    """Its methods run the encoder, so call them outside any transaction."""

    db: Database
    encoders: EncoderLoader
    searcher: Callable[[], "Searcher"]

    def subject(self, caller: str, texts: Sequence[str], kept: Sequence[str]) -> Subject:
        """The encoder is not loaded for a caller who has neither messages nor suggestions."""
        with self.db.read(caller) as tx:
            has_text = callers.state(tx, caller).passages > 0 or bool(suggested.sentences_to_score(tx, caller))
        return Subject(texts, kept, self.encoders.get() if has_text else None)

    def search(self, caller: str, target: Target) -> Found:
        return sources.search(self.db, self.searcher(), caller, target)

    def plan(self, scope: Scope, caller: str, target: Target, choices: Choices) -> Plan:
        return self._with_derived(scope, caller, Plan(target, self.search(caller, target), choices=choices))

    def plan_for_ids(self, scope: Scope, caller: str, ids: Iterable[str]) -> Plan | None:
        """For the facts that an edit or a sync is about to forget. Returns `None` if there is nothing to search."""
        if not (wanted := set(ids)):
            return None
        with self.db.read(caller) as tx:
            reader = FactReader(tx, scope)
            if not (going := reader.records(wanted)) or not callers.state(tx, caller).passages:
                return None
            kept = sources.kept_texts(going, (record.fact for record in reader.all()))
        if len(going) > _MOST_AT_ONCE or not self.encoders.enabled:
            by_words = Subject(sources.wordings(going), kept, None)
            return self._with_derived(scope, caller, Plan(Target.of_facts(going, by_words)))

        def target_of(records: Sequence[FactRecord]) -> Target:
            return Target.of_facts(records, self.subject(caller, sources.wordings(records), kept))

        searches = [self.search(caller, target_of([record])) for record in going]
        found = Found([match for each in searches for match in each.matches], min(each.through for each in searches))
        return self._with_derived(scope, caller, Plan(target_of(going), found))

    def _with_derived(self, scope: Scope, caller: str, plan: Plan) -> Plan:
        target, subject = plan.target, plan.target.subject
        with self.db.read(caller) as tx:
            plan = replace(plan, gathered=(gathered := sources.gather(tx, caller, target, plan.found)))
            if subject.meaning is None:
                return plan
            going = sources.chosen(tx, caller, gathered.sources, subject, plan.choices)
            sentences = derived.sentences_to_score(tx, scope, caller, going.values())
            sentences += suggested.sentences_to_score(tx, caller)
        return replace(plan, nearness=nearness_of(sentences, subject))
