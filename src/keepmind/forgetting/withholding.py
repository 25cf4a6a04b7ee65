"""Taking what told of something away from models, within the transaction that forgets it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from keepmind.conversations import fact_links, removal
from keepmind.conversations import withheld as stored
from keepmind.facts.items import FactRecord
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting import derived, parts, sources, suggested
from keepmind.forgetting.nearness import Nearness
from keepmind.forgetting.parts import Finding, Findings
from keepmind.forgetting.sources import Target
from keepmind.forgetting.telling import Found, Subject
from keepmind.forgetting.values import Choices, Removed
from keepmind.messages.message import Message
from keepmind.store.database import Transaction


@dataclass(frozen=True)
class Plan:
    """What was worked out for one caller before the transaction began, and what they chose."""

    target: Target
    found: Found = sources.NOT_SEARCHED
    nearness: Nearness = field(default_factory=dict)
    choices: Choices = field(default_factory=Choices)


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
    return replace(made, target=target, found=made.found._replace(through=0))


def withhold_sources(tx: Transaction, scope: Scope, author: str, plan: Plan) -> Removed:
    """Carry out the author's plan, and go by links and words for the scope's other readers, who are not counted."""
    removed = Removed()
    for caller in scope.readers(tx):
        if scope.is_shared:
            tx.lock(caller)
        if caller == author:
            removed = carry_out(tx, caller, plan)
        else:
            target = replace(plan.target, request_ids=())
            told = (found := sources.gather(tx, caller, target, own=False)).told
            suggested.bar(tx, caller, target, found, {})
            derived.mend_summaries_and_names(tx, caller, target, told.values(), {})
            stored.withhold(tx, caller, {id: finding.parts for id, finding in told.items()})
        fact_links.drop_for_facts(tx, caller, plan.target.fact_ids)
    return removed


def carry_out(tx: Transaction, caller: str, plan: Plan) -> Removed:
    """Withhold or erase the caller's own messages, and mend what was made of them."""
    target, choices = plan.target, plan.choices
    found = sources.gather(tx, caller, target, plan.found)
    going = sources.chosen(tx, caller, found, target.subject, choices)
    suggested.bar(tx, caller, target, found, plan.nearness, going.values())
    if not choices.with_sources:
        derived.mend_summaries_and_names(tx, caller, target, going.values(), plan.nearness)
        changed = {message.id for message in withhold(tx, caller, going)}
        # The request to forget a text always goes, so counting it would hide that nothing else was found.
        return Removed(withheld=len(changed if target.records else changed.difference(target.request_ids)))
    whole = {id: finding._replace(parts={}) for id, finding in going.items() if is_erased_whole(finding)}
    derived.mend_summaries_and_names(tx, caller, target, (going | whole).values(), plan.nearness)
    stored.cut_out(tx, caller, {id: finding.parts for id, finding in going.items() if id not in whole})
    removal.erase_messages(tx, caller, whole, with_summaries=False)
    return Removed(erased=len(going))


def withhold(tx: Transaction, caller: str, going: Findings) -> list[Message]:
    """Returns the messages that changed.

    With no model, keepmind writes the replies itself, and they only quote memory. There the text is erased.
    """
    if not going:
        return []
    quotes = stored.never_recalled(
        tx, caller, (each.message for each in going.values() if each.message.role == "assistant")
    )
    cut = stored.cut_out(tx, caller, {id: going[id].parts for id in quotes})
    return cut + stored.withhold(tx, caller, {id: each.parts for id, each in going.items() if id not in quotes})


def is_erased_whole(finding: Finding) -> bool:
    """With `with_sources`, an instruction still loses only its sentences."""
    return not (parts.is_instruction(finding.message) and finding.parts)
