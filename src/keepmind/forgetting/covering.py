"""Reaching every caller who read a fact that has been forgotten, or has expired.

The transaction that takes the fact away does it for the caller who asked. Other readers, and a long transcript that
nobody has searched yet, are covered in steps. Until then the fact's wordings are kept, where no read can reach them.
"""

import json
from collections.abc import Sequence
from dataclasses import replace

from keepmind._util.checks import dump_json
from keepmind._util.clock import new_id
from keepmind.conversations import fact_links
from keepmind.facts.items import FactRecord, Item, records_of
from keepmind.facts.scope import SHARED, Scope
from keepmind.facts.wire import item_from_json, item_to_json
from keepmind.forgetting import expired, sources
from keepmind.forgetting.values import Removed
from keepmind.forgetting.withholding import Plan, carry_out, carry_out_for_reader, plan_for
from keepmind.store import callers, steps, texts
from keepmind.store.database import Transaction
from keepmind.store.steps import Kind, Stepper, Work
from keepmind.suggestions import marks

# A longer transcript is searched before its transaction, and not inside it.
_FEW_PASSAGES = 300
_READERS_LISTED = 10


def withhold_sources(tx: Transaction, scope: Scope, author: str, plan: Plan) -> Removed:
    """Carry out the author's plan, and go by links and words for the scope's other readers, who are not counted."""
    readers, removed = scope.readers(tx), Removed()
    if author in readers:
        if scope.is_shared:
            tx.lock(author)
        if not steps.in_the_way(tx, author) and (plan.gathered or plan.found.matches or _is_short(tx, author)):
            removed = carry_out(tx, author, plan)
            fact_links.drop_for_facts(tx, author, plan.target.fact_ids)
            readers.remove(author)
    _leave(tx, scope, readers, plan.target.records, {"author": author})
    return removed


def bar_expired(tx: Transaction, scope: Scope, records: Sequence[FactRecord]) -> None:
    """Keep what told of these facts, which have just been erased, from being suggested to any reader."""
    if scope.caller:
        _bar(tx, scope, scope.caller, records)
    else:
        _leave(tx, scope, scope.readers(tx), records, {"expired": True})


def _bar(tx: Transaction, scope: Scope, caller: str, records: Sequence[FactRecord], plan: Plan | None = None) -> None:
    ids = [id for record in records for id in record.ids]
    expired.bar(tx, scope, caller, records, plan)
    marks.drop(tx, caller, ids)
    fact_links.drop_for_facts(tx, caller, ids)


def _is_short(tx: Transaction, caller: str) -> bool:
    return callers.state(tx, caller).passages <= _FEW_PASSAGES


def _leave(
    tx: Transaction, scope: Scope, readers: list[str], records: Sequence[FactRecord], how: dict[str, object]
) -> None:
    if not readers:
        return
    id, details = new_id("cover"), {"scope": scope.key}
    items: list[Item] = [item for record in records for item in record.revisions]
    items += (item for record in records for item in record.aliases)
    texts.put(tx, scope.key, {id: dump_json({"items": list(map(item_to_json, items)), **how})})
    whole = [Work(scope.key, Kind.COVERING_ALL, id, details)] if scope.is_shared else []
    steps.leave(tx, [*whole, *(Work(reader, Kind.COVERING, id, details) for reader in readers)])


class _Cover:
    """What one change asks for each of its readers."""

    def __init__(self, tx: Transaction, scope: Scope, body: str) -> None:
        stored = json.loads(body)
        self.scope, self._author, self._is_expiry = scope, stored.get("author"), "expired" in stored
        self._records = records_of(map(item_from_json, stored["items"]))
        self.plan = plan_for(tx, scope, self._records)

    @classmethod
    def read(cls, stepper: Stepper, work: Work) -> "_Cover | None":
        """Returns `None` if another process has finished the work."""
        scope = Scope.from_key(work.details["scope"])
        with stepper.read() as tx:
            body = texts.read(tx, scope.key, [work.id]).get(work.id)
            return None if body is None else cls(tx, scope, body)

    def searched(self, tx: Transaction, caller: str) -> Plan:
        own = self._is_expiry or caller == self._author
        return replace(self.plan, gathered=sources.gather(tx, caller, self.plan.target, own=own))

    def carry_out(self, tx: Transaction, work: Work, plan: Plan) -> None:
        if self._is_expiry:
            _bar(tx, self.scope, work.caller, self._records, plan)
        else:
            (carry_out if work.caller == self._author else carry_out_for_reader)(tx, work.caller, plan)
            fact_links.drop_for_facts(tx, work.caller, plan.target.fact_ids)
        steps.remove(tx, work)


def _cover_one(stepper: Stepper, work: Work) -> None:
    if (cover := _Cover.read(stepper, work)) is None:
        with stepper.step(work.caller) as tx:
            steps.remove(tx, work)
        return
    with stepper.read() as tx:
        plan = cover.searched(tx, work.caller)
    with stepper.step(work.caller) as tx:
        if steps.in_the_way(tx, work.caller) == work:
            cover.carry_out(tx, work, plan)
            if not cover.scope.is_shared:
                texts.erase(tx, work.caller, [work.id])


def _cover_all(stepper: Stepper, work: Work) -> None:
    """Readers with short transcripts share steps. The others take their own."""
    if (cover := _Cover.read(stepper, work)) is None:
        return
    is_done = False
    while not is_done:
        alone = []
        with stepper.step(work.caller) as tx:
            tx.lock(SHARED.key)
            if is_done := not (readers := steps.sharing_id(tx, Kind.COVERING, work.id, _READERS_LISTED)):
                texts.erase(tx, work.caller, [work.id])
                steps.remove(tx, work)
            for reader in readers:
                tx.lock(reader.caller)
                if steps.in_the_way(tx, reader.caller) == reader and _is_short(tx, reader.caller):
                    cover.carry_out(tx, reader, cover.plan)
                else:
                    alone.append(reader.caller)
                if not stepper.has_time():
                    break
        for caller in dict.fromkeys([*alone, *(each.caller for each in tx.left)]):
            stepper.finish_for(caller)


steps.register(Kind.COVERING, _cover_one)
steps.register(Kind.COVERING_ALL, _cover_all)
