"""Dates as exports and people spell them. Without a zone a time is in UTC."""

import re
from datetime import UTC, datetime, timedelta

from keepmind.errors import InvalidInput
from keepmind.transfer.readers.records import BrokenEntry

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"-?\d{9,19}(\.\d+)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])")
_OFFSET = re.compile(r"\b(?:GMT|UTC)\s*(?=[+-]\d)")
_AMERICAN_ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_HOURS = {**_AMERICAN_ZONE_HOURS, "CET": 1, "CEST": 2, "JST": 9}


class Dates:
    """Reads the dates of one file.

    Args:
        day_first: Whether 01/02/2024 is in February. With `None`, such a date is refused.
    """

    def __init__(self, day_first: bool | None = None) -> None:
        self._day_first = day_first

    def read(self, value: object, where: str) -> datetime | None:
        """Return the time in UTC, or `None` for an empty `value`. `where` names the entry in errors.

        Raises:
            BrokenEntry: `value` is not a date.
            InvalidInput: The order of day and month is ambiguous.
        """
        if isinstance(value, str):
            value = value.strip()
        if value is None or value == "":
            return None
        try:
            if isinstance(value, str) and not _NUMBER.fullmatch(value):
                moment = self._from_text(value, where)
                return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            if isinstance(value, str | int | float) and not isinstance(value, bool):
                return _from_number(float(value))
        except (ValueError, OverflowError):
            pass
        raise BrokenEntry(f"{str(value)[:60]!r} is not a date")

    def _from_text(self, text: str, where: str) -> datetime:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            if len(text) > 100:
                raise
        from dateutil import parser

        day_first = False
        if found := _DAY_AND_MONTH.search(text):
            first, second = int(found[1]), int(found[3])
            if first <= 12 and second <= 12 and first != second and self._day_first is None:
                raise InvalidInput(
                    f"{where}: the date {text!r} is ambiguous, as either number may be the month. "
                    "Write it as YYYY-MM-DD, or give the order with --dates day-first or --dates month-first.",
                    param="dates",
                )
            day_first = first > 12 or bool(self._day_first)
        # dateutil takes GMT+2 the POSIX way, as two hours behind.
        text = _OFFSET.sub("", re.sub(r"\s*\([^()]*\)\Z", "", text))
        text = re.sub(r"(\d{4})年\s*(\d+)月\s*(\d+)日", r"\1-\2-\3 ", text)
        # dateutil fills in a missing year, month or day from its default. Parsing with two defaults reveals that.
        one, other = (
            parser.parse(text, default=default.replace(tzinfo=None), dayfirst=day_first, tzinfos=_zone_offset)
            for default in (_EPOCH, _EPOCH + timedelta(days=425))
        )
        if one != other:
            raise ValueError(text)
        return one


def _zone_offset(name: str | None, offset: int | None) -> int:
    if offset is not None or name is None:
        return offset or 0
    if name not in _ZONE_HOURS:
        raise ValueError(name)
    return _ZONE_HOURS[name] * 3600


def _from_number(number: float) -> datetime:
    """Read a count since 1970. Its size tells whether it is of seconds, milliseconds, microseconds or nanoseconds."""
    for _ in range(3):
        if abs(number) >= 1e11:
            number /= 1000
    return _EPOCH + timedelta(seconds=number)
