"""Times and ids. The store keeps times as microseconds since 1970, UTC."""

import os
import re
import threading
import time
from datetime import UTC, date, datetime, timedelta, tzinfo
from datetime import time as datetime_time
from zoneinfo import ZoneInfo

from keepmind.errors import InvalidInput

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_lock = threading.Lock()
_latest = 0

LOCAL = "local"
"""The name of this machine's own time zone."""

Moment = datetime | date | str | int | float


def now_micros() -> int:
    """Return the time. Each call gives a later one, so times keep the order of what one process writes."""
    global _latest
    with _lock:
        _latest = max(_latest + 1, time.time_ns() // 1000)
        return _latest


def from_micros(micros: int) -> datetime:
    """Turn a stored time into a datetime in UTC."""
    return _EPOCH + timedelta(microseconds=micros)


def to_micros(moment: datetime) -> int:
    """Turn a datetime that has a zone into a stored time."""
    return (moment - _EPOCH) // _MICROSECOND


def zone_of(name: object, param: str = "timezone") -> tzinfo:
    """Return the time zone with this IANA name, such as `Europe/Lisbon`, or this machine's for `local`."""
    if str(name).lower() == LOCAL:
        from dateutil.tz import tzlocal

        return tzlocal()
    try:
        return UTC if str(name).upper() == "UTC" else ZoneInfo(str(name))
    except (KeyError, ValueError, OSError):
        raise InvalidInput(
            f"{param} is not a time zone: {name!r:.60}. Write it like Europe/Lisbon.", param=param
        ) from None


def in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    """Return the same moment in a zone, by default the local one. At the calendar's very ends it stays as it is."""
    try:
        return moment.astimezone(zone)
    except (OverflowError, ValueError, OSError):
        return moment


def parse_time(
    value: object, param: str, *, end_of_day: bool = False, local: bool = False, zone: tzinfo = UTC
) -> datetime:
    """Read a time, and return it in UTC.

    Args:
        value: A datetime, a date, ISO 8601 text or Unix seconds.
        param: The argument's name, for the error.
        end_of_day: Take a date for its last moment, not its first.
        local: Take a time without a zone for local time.
        zone: The zone of a time that has none.

    Raises:
        InvalidInput: `value` is not a time.
    """
    moment = value
    try:
        if isinstance(value, str):
            text = value.strip().upper()
            moment = date.fromisoformat(text) if len(text) <= len("2026-01-31") else datetime.fromisoformat(text)
        if isinstance(moment, date) and not isinstance(moment, datetime):
            moment = datetime.combine(moment, datetime_time.max if end_of_day else datetime_time.min)
        if isinstance(moment, datetime):
            return moment.astimezone(UTC) if moment.tzinfo or local else moment.replace(tzinfo=zone).astimezone(UTC)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return _EPOCH + timedelta(seconds=value)
    except (ValueError, OverflowError, OSError):
        pass
    raise InvalidInput(f"{param} is not a time: {value!r:.60}. Write it like 2026-03-02T08:00:00Z.", param=param)


def new_id(prefix: str) -> str:
    """Return a new id. Ids sort by the time they were made, which keeps inserts at the end of an index."""
    return f"{first_id_at(prefix, now_micros())}{os.urandom(5).hex()}"


def first_id_at(prefix: str, micros: int) -> str:
    """Return the text that sorts just before every id made at or after `micros`."""
    return f"{prefix}_{micros:014x}"


def time_of_id(id: str) -> int | None:
    """Return when `new_id` made this id, or `None` if it did not."""
    made = re.fullmatch(r"[a-z]+_([0-9a-f]{14})[0-9a-f]{10}", id)
    return int(made[1], 16) if made else None
