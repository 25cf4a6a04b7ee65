"""Keeping an expired fact from being suggested or learnt again. Nothing is withheld for it."""

from collections.abc import Sequence

from keepmind._util.clock import from_micros
from keepmind.facts.items import FactRecord
from keepmind.facts.scope import Scope
from keepmind.forgetting import sources, suggested
from keepmind.forgetting.sources import Sources
from keepmind.forgetting.withholding import Plan, plan_for
from keepmind.store.database import Transaction
from keepmind.suggestions import marks
from keepmind.suggestions.marks import Mark, Marks


def unmarked(tx: Transaction, caller: str, fact_ids: Sequence[str]) -> list[str]:
    """Those of the expired facts for which `bar` has not been through this caller's messages."""
    done = Marks(tx, caller, fact_ids)
    return [id for id in fact_ids if not done.spans(id, "read")]


def bar(tx: Transaction, scope: Scope, caller: str, records: Sequence[FactRecord], made: Plan | None = None) -> None:
    """Mark what told of these facts while they held. Without a plan, that goes by links, values and words."""
    wanted = set(unmarked(tx, caller, [record.id for record in records]))
    if not (records := [record for record in records if record.id in wanted]):
        return
    plan = plan_for(tx, scope, records, made)
    # What is said again after the expiry is news.
    end = max(max(from_micros(record.expires_at or 0), record.fact.updated_at) for record in records)
    told, possible = (
        {id: finding for id, finding in findings.items() if finding.message.timestamp <= end}
        for findings in sources.gather(tx, caller, plan.target, plan.found, earlier=plan.gathered).sources
    )
    suggested.bar(tx, caller, plan.target, Sources(told, possible), plan.nearness)
    marks.add(tx, caller, (Mark(id, "read") for id in wanted))
