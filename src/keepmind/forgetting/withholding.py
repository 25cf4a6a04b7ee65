"""Taking what told of something away from models, within the transaction that forgets it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from keepmind.conversations import withheld as stored
from keepmind.facts.items import FactRecord
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting import applying, derived, parts, sources, suggested
from keepmind.forgetting.nearness import Nearness
from keepmind.forgetting.parts import Finding
from keepmind.forgetting.sources import Gathered, Target
from keepmind.forgetting.telling import Found, Subject
from keepmind.forgetting.values import Choices, Removed
from keepmind.store.database import Transaction


@dataclass(frozen=True)
class Plan:
    """What was worked out for one caller before the transaction began, and what they chose."""

    target: Target
    found: Found = sources.NOT_SEARCHED
    nearness: Nearness = field(default_factory=dict)
    choices: Choices = field(default_factory=Choices)
    gathered: Gathered | None = None


def plan_for(tx: Transaction, scope: Scope, forgotten: Sequence[FactRecord], made: Plan | None = None) -> Plan:
    """The plan for facts that have been erased. What `made` did not foresee goes by links, values and words."""
    if made and made.target.records == Target.of_facts(forgotten, made.target.subject).records:
        return made
    kept = sources.kept_texts(forgotten, (record.fact for record in FactReader(tx, scope).all()))
    target = Target.of_facts(forgotten, Subject(sources.wordings(forgotten), kept, None))
    if made is None or not set(made.target.fact_ids) <= set(target.fact_ids):
        return Plan(target)
    # A fact was changed meanwhile, and its new text has not been looked for.
    target = replace(target, request_ids=made.target.request_ids)
    return replace(made, target=target, found=made.found._replace(through=0), gathered=None)


def carry_out(tx: Transaction, caller: str, plan: Plan) -> Removed:
    """Withhold or erase the caller's own messages, and mend what was made of them."""
    target, choices = plan.target, plan.choices
    found = sources.gather(tx, caller, target, plan.found, earlier=plan.gathered).sources
    going = sources.chosen(tx, caller, found, target.subject, choices)
    suggested.bar(tx, caller, target, found, plan.nearness, going.values())
    if not choices.with_sources:
        derived.mend_summaries_and_names(tx, caller, target, going.values(), plan.nearness)
        changing = {id: each.parts for id, each in going.items() if _changes(each)}
        applying.apply(tx, caller, "withhold", changing)
        # The request to forget a text always goes, so counting it would hide that nothing else was found.
        return Removed(withheld=len(changing if target.records else changing.keys() - target.request_ids))
    whole = {id: finding._replace(parts={}) for id, finding in going.items() if is_erased_whole(finding)}
    derived.mend_summaries_and_names(tx, caller, target, (going | whole).values(), plan.nearness)
    applying.apply(tx, caller, "cut", {id: finding.parts for id, finding in going.items() if id not in whole})
    applying.apply(tx, caller, "erase", parts.parts_of(whole))
    return Removed(erased=len(going))


def carry_out_for_reader(tx: Transaction, caller: str, plan: Plan) -> None:
    """For another reader of the scope, who chose nothing and is not counted. It goes by links and words."""
    found = sources.gather(tx, caller, plan.target, own=False, earlier=plan.gathered).sources
    suggested.bar(tx, caller, plan.target, found, {})
    derived.mend_summaries_and_names(tx, caller, plan.target, found.told.values(), {})
    applying.apply(tx, caller, "hide", parts.parts_of(found.told))


def _changes(finding: Finding) -> bool:
    return not finding.message.withheld or stored.with_more(finding.message, finding.parts) != finding.message


def is_erased_whole(finding: Finding) -> bool:
    """With `with_sources`, an instruction still loses only its sentences."""
    return not (parts.is_instruction(finding.message) and finding.parts)
