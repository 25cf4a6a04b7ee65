"""The checks that saving, changing and forgetting a fact share."""

from collections.abc import Iterable
from dataclasses import replace

from keepmind import limits
from keepmind._util.checks import check_id, check_line, check_text
from keepmind.conversations import places
from keepmind.errors import Conflict, InvalidInput, NotFound
from keepmind.facts.items import FactRecord
from keepmind.facts.values import Attribution
from keepmind.forgetting.ledger import Ledger
from keepmind.store.database import Transaction


def check_fact(text: object) -> str:
    return check_text(text, "text", limits.FACT_CHARS)


def check_topic(topic: object) -> str | None:
    return None if _is_blank(topic) else check_line(topic, "topic")


def check_actor(actor: str | None, caller: str) -> str:
    return caller if actor is None else check_line(actor, "actor")


def attribution(by: Attribution, caller: str) -> Attribution:
    """Check it, and fill in its actor."""
    reason = None if _is_blank(by.reason) else check_text(by.reason, "reason", limits.REASON_CHARS)
    ids = tuple(check_id(id, "source") for id in by.message_ids)
    return replace(by, reason=reason, actor=check_actor(by.actor, caller), message_ids=ids)


def to_change(ledger: Ledger, id: str, if_revision: int | None) -> FactRecord:
    record = ledger.get(id)
    ledger.require_enabled()
    require_revision(record, if_revision)
    return record


def require_messages(tx: Transaction, caller: str, ids: Iterable[str]) -> None:
    if (wanted := set(ids)) and (missing := wanted - {place.id for place in places.locate(tx, caller, wanted)}):
        raise NotFound(f"There is no message with the id {min(missing)!r}.", param="source")


def require_revision(record: FactRecord, expected: int | None) -> None:
    if expected is not None and (not isinstance(expected, int) or isinstance(expected, bool)):
        raise InvalidInput("if_revision must be a fact's revision number.", param="if_revision")
    if expected not in (None, record.fact.revision):
        raise Conflict(
            f"The fact has changed: it is at revision {record.fact.revision}, not {expected}. Read it again.",
            param="if_revision",
        )


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
