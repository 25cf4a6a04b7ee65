"""Which messages' turns saved, changed or forgot which facts. A link holds ids alone."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import bindparam, delete, select

from keepmind.conversations.tables import fact_sources
from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, among

_OWN = fact_sources.c.caller == bindparam("owner")
_OF_FACTS = _OWN & among(fact_sources.c.fact_id, "ids")
_INSERT = Insert(fact_sources)
_MESSAGES = select(fact_sources.c.message_id).where(_OF_FACTS)
_DROP_FACTS = delete(fact_sources).where(_OF_FACTS)
_DROP_MESSAGES = delete(fact_sources).where(_OWN, among(fact_sources.c.message_id, "ids"))


def add(tx: Transaction, caller: str, fact_id: str, message_ids: Iterable[str]) -> None:
    if fresh := set(message_ids):
        fresh -= messages_of(tx, caller, [fact_id])
        tx.run_many(_INSERT, [{"caller": caller, "fact_id": fact_id, "message_id": id} for id in fresh])


def messages_of(tx: Transaction, caller: str, fact_ids: list[str]) -> set[str]:
    return {row[0] for row in tx.execute(_MESSAGES, owner=caller, ids=fact_ids)}


def facts_by_message(tx: Transaction, caller: str) -> dict[str, list[str]]:
    rows, found = fact_sources.c, defaultdict[str, list[str]](list)
    for link in tx.execute(select(rows.message_id, rows.fact_id).where(rows.caller == caller).order_by(rows.fact_id)):
        found[link.message_id].append(link.fact_id)
    return found


def drop_for_facts(tx: Transaction, caller: str, fact_ids: list[str]) -> None:
    tx.execute(_DROP_FACTS, owner=caller, ids=fact_ids)


def drop_for_messages(tx: Transaction, caller: str, message_ids: list[str]) -> None:
    tx.execute(_DROP_MESSAGES, owner=caller, ids=message_ids)
