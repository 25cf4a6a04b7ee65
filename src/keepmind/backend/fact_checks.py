"""The checks that saving, changing and forgetting a fact share."""

from collections.abc import Iterable
from dataclasses import replace

from keepmind import limits
from keepmind._util.checks import check_flag, check_id, check_line, check_metadata, check_text
from keepmind._util.clock import parse_time, to_micros, zone_of
from keepmind._util.projects import check_project
from keepmind.backend.protocol import FactChanges, NewFact
from keepmind.conversations import places
from keepmind.errors import Conflict, InvalidInput, NotFound
from keepmind.facts.items import Content, FactRecord
from keepmind.facts.values import Attribution, FactFilter
from keepmind.facts.wire import check_micros
from keepmind.forgetting.ledger import Ledger
from keepmind.store.database import Transaction
from keepmind.values import KEEP


def check_fact(text: object) -> str:
    return check_text(text, "text", limits.FACT_CHARS)


def check_topic(topic: object) -> str | None:
    return None if _is_blank(topic) else check_line(topic, "topic")


def check_expiry(value: object, timezone: str) -> int | None:
    """A date counts to its end."""
    if value is None:
        return None
    return check_micros(
        to_micros(parse_time(value, "expires_at", end_of_day=True, zone=zone_of(timezone))), "expires_at"
    )


def content_of(new: NewFact, timezone: str) -> Content:
    return Content(
        check_fact(new.text),
        check_topic(new.topic),
        check_flag(new.pinned, "pinned"),
        check_project(new.project),
        check_metadata(new.metadata),
        check_expiry(new.expires_at, timezone),
    )


def changed(old: Content, changes: FactChanges, timezone: str) -> Content:
    return Content(
        old.text if changes.text is None else check_fact(changes.text),
        old.topic if changes.topic is KEEP else check_topic(changes.topic),
        old.pinned if changes.pinned is None else check_flag(changes.pinned, "pinned"),
        old.project if changes.project is KEEP else check_project(changes.project),
        old.metadata if changes.metadata is None else check_metadata(changes.metadata),
        old.expires_at if changes.expires_at is KEEP else check_expiry(changes.expires_at, timezone),
    )


def check_filter(wanted: FactFilter) -> FactFilter:
    projects = wanted.projects and tuple(map(check_project, wanted.projects))
    return replace(wanted, projects=projects, metadata=check_metadata(wanted.metadata))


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
