"""Checks of what a person or a model gives for a fact."""

from keepmind import limits
from keepmind._util.checks import (
    check_line,
    check_text,
)
from keepmind.errors import Conflict, InvalidInput
from keepmind.facts.items import FactRecord


def check_fact(text: object) -> str:
    return check_text(text, "text", limits.FACT_CHARS)


def check_topic(topic: object) -> str | None:
    return None if _is_blank(topic) else check_line(topic, "topic")


def check_reason(reason: object) -> str | None:
    return None if _is_blank(reason) else check_text(reason, "reason", limits.REASON_CHARS)


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def require_revision(record: FactRecord, expected: int | None) -> None:
    if expected is not None and (not isinstance(expected, int) or isinstance(expected, bool)):
        raise InvalidInput("if_revision must be a fact's revision number.", param="if_revision")
    if expected not in (None, record.fact.revision):
        raise Conflict(
            f"The fact has changed: it is at revision {record.fact.revision}, not {expected}. Read it again.",
            param="if_revision",
        )
