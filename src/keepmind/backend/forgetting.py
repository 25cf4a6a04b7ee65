"""Forgetting a fact or a text, its preview, and readmitting what was withheld."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from keepmind import limits
from keepmind._util.checks import check_flag, check_id, check_text
from keepmind._util.clock import new_id
from keepmind._util.projects import Projects
from keepmind.backend import fact_checks
from keepmind.conversations import catalog, reading, withheld
from keepmind.errors import InvalidInput
from keepmind.facts.items import Content, FactRecord, same_text
from keepmind.facts.reader import FactReader
from keepmind.facts.values import Attribution, Event, Fact
from keepmind.forgetting import derived, previews, sources, withholding
from keepmind.forgetting.sources import Target
from keepmind.forgetting.telling import Subject
from keepmind.forgetting.values import Choices, ForgetPreview, Forgotten, Reach
from keepmind.forgetting.withholding import Plan
from keepmind.messages.message import Message, Span
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction


@dataclass(frozen=True)
class LocalForgetting:
    """Meaning is judged first, outside any transaction. Then one transaction forgets, and withholds all that told."""

    runtime: Runtime
    common: bool = False
    """Work on the common facts, in place of the caller's."""

    def preview_fact(self, caller: str, id: str, with_sources: bool) -> ForgetPreview:
        with self.runtime.db.read() as tx:
            record = self._reader(tx, caller).get(check_id(id))
        return self._preview(caller, self._of_fact(caller, record, None, ()), with_sources)

    def preview_text(self, caller: str, text: str, with_sources: bool) -> ForgetPreview:
        subject, saying = self._of_text(caller, text)
        return replace(self._preview(caller, Target(subject), with_sources), facts=saying)

    def forget_fact(
        self, caller: str, id: str, choices: Choices, remainder: str | None, if_revision: int | None, by: Attribution
    ) -> Event:
        id, choices, by = check_id(id), _checked(choices), fact_checks.attribution(by, caller)
        remainder = None if remainder is None else check_text(remainder, "remainder", limits.FACT_CHARS)
        with self.runtime.db.read() as tx:
            planned = self._reader(tx, caller).get(id)
        fact_checks.require_revision(planned, if_revision)
        if remainder and same_text(planned.fact.text).casefold() in same_text(remainder).casefold():
            raise InvalidInput("remainder still has all of the fact. Give only what is to stay.", param="remainder")
        plan = self._plan(caller, self._of_fact(caller, planned, remainder, by.message_ids), choices)
        with self.runtime.ledger(caller, common=self.common, with_transcripts=True) as ledger:
            record = fact_checks.to_change(ledger, id, if_revision)
            fact_checks.require_messages(ledger.tx, caller, by.message_ids)
            event, old = ledger.forget(record, reason=by.reason, actor=by.actor or caller), record.fact
            if remainder:
                same = next(iter(ledger.with_text(remainder, old.project)), None)
                rest = same or ledger.save(
                    None, Content.of(old)._replace(text=remainder), reason=None, actor=event.actor
                )
                event = replace(event, remainder_id=rest.fact.id)
            removed = ledger.settle(plan)
        self._finish(caller, event.fact_id, plan, by)
        return replace(event, withheld=removed.withheld, erased=removed.erased)

    def forget_text(self, caller: str, text: str, choices: Choices, reach: Reach | None, by: Attribution) -> Forgotten:
        choices, by = _checked(choices), fact_checks.attribution(by, caller)
        subject, saying = self._of_text(caller, text)
        plan = self._plan(caller, Target(subject, request_ids=by.message_ids, reach=reach or Reach()), choices)
        with self.runtime.ledger(caller, common=self.common, with_transcripts=True) as ledger:
            fact_checks.require_messages(ledger.tx, caller, by.message_ids)
            removed = withholding.carry_out(ledger.tx, caller, plan)
            if plan.target.reach.only is None:
                derived.mask_reasons(ledger, subject, plan.nearness, only_of=caller if ledger.scope.is_shared else None)
        outcome = Forgotten(new_id("said"), removed.withheld, removed.erased, saying)
        self._finish(caller, outcome.id, plan, by)
        return outcome

    def reach_from(self, caller: str, conversation_id: str | None, everywhere: bool, projects: Projects) -> Reach:
        if conversation_id and not everywhere:
            return Reach(only=conversation_id)
        with self.runtime.db.read() as tx:
            hidden = catalog.with_memory_off(tx, caller) | catalog.outside(tx, caller, projects)
        return Reach(excluded=frozenset(hidden - {conversation_id}))

    def readmit(
        self, caller: str, conversation_id: str, message_id: str, spans: Sequence[Span] | None = None
    ) -> Message:
        with self.runtime.db.write(caller, within=conversation_id) as tx:
            message = reading.get(tx, caller, conversation_id, check_id(message_id))
            [readable] = self.runtime.resolve(tx, caller, [withheld.readmit(tx, caller, message, spans)])
        self.runtime.backlog.wake(caller)
        return readable

    def _reader(self, tx: Transaction, caller: str) -> FactReader:
        return FactReader(tx, self.runtime.scope_of(caller, common=self.common).seen_by(tx, caller))

    def _facts(self, caller: str) -> list[Fact]:
        with self.runtime.db.read() as tx:
            return self.runtime.facts_of(tx, caller, common=self.common).as_of()

    def _of_fact(self, caller: str, record: FactRecord, remainder: str | None, request_ids: tuple[str, ...]) -> Target:
        kept = sources.kept_texts([record], self._facts(caller))
        subject = self.runtime.planner.subject(
            caller, sources.wordings([record]), [*kept, remainder] if remainder else kept
        )
        return Target.of_facts([record], subject, request_ids)

    def _of_text(self, caller: str, text: str) -> tuple[Subject, tuple[Fact, ...]]:
        """The subject, and the saved facts that say it."""
        texts, facts = [check_text(text, "text", limits.FACT_CHARS)], self._facts(caller)
        alone = Subject(texts, [], None)
        saying = {f.id: f for f in facts if alone.spans_in(f.text) or same_text(f.text) == same_text(texts[0])}
        kept = [fact.text for fact in facts if fact.id not in saying]
        return self.runtime.planner.subject(caller, texts, kept), tuple(saying.values())

    def _plan(self, caller: str, target: Target, choices: Choices) -> Plan:
        return self.runtime.planner.plan(self.runtime.scope_of(caller, common=self.common), caller, target, choices)

    def _preview(self, caller: str, target: Target, with_sources: bool) -> ForgetPreview:
        runtime, with_sources = self.runtime, check_flag(with_sources, "with_sources")
        found = runtime.planner.search(caller, target)
        with runtime.db.read(caller) as tx:
            listed = partial(previews.mentions, resolve=partial(runtime.resolve, tx, caller), with_sources=with_sources)
            told, possible = sources.gather(tx, caller, target, found).sources
            return ForgetPreview(listed(told), listed(possible), notice=runtime.encoders.notice)

    def _finish(self, caller: str, id: str, plan: Plan, by: Attribution) -> None:
        if by.is_tool_call:
            self.runtime.just_forgotten.hold(caller, id, plan.target.subject.texts)
        if plan.target.subject.meaning:
            # What is left of a message needs new vectors.
            self.runtime.backlog.wake(caller)


def _checked(choices: Choices) -> Choices:
    return Choices(
        tuple(check_id(id, "also") for id in choices.also),
        tuple(check_id(id, "keep") for id in choices.keep),
        check_flag(choices.with_sources, "with_sources"),
    )
