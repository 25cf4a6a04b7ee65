"""Dates named in a query, as ranges of days since 1970."""

import calendar
import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np

from keepmind.recall.arrays import Floats, Ints

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WRITTEN = re.compile(
    rf"(?P<lead>\b(?:in|during|last|this|of|since|early|late|mid)[\s-]+)?"
    rf"(?:\b(?P<before>\d{{1,2}})(?:st|nd|rd|th)?\.?\s*(?:of\s+)?|\b){_MONTH}(?![a-z])\.?"
    rf"(?:\s*(?P<after>\d{{1,2}})(?:st|nd|rd|th)?\b)?(?:[,\s]*(?P<year>\d{{4}})\b)?",
    re.IGNORECASE | re.ASCII,
)
_NUMERIC = re.compile(r"(?<![\d-])(\d{4})[-/年](\d{1,2})(?:[-/月](\d{1,2}))?(?!\d)", re.ASCII)
_RELATIVE = re.compile(r"\b(today|yesterday|(?:last|this) (?:week|month))\b", re.IGNORECASE | re.ASCII)
_EPOCH = date(1970, 1, 1)
_MOST_YEARS = 20

PERIOD, DAY = 2.0, 3.0
_DAY_MICROS = 86_400_000_000

Days = tuple[int, int]


class NamedDates(NamedTuple):
    """The dates in a query, each as its first and last day.

    Attributes:
        days: Single days.
        periods: Weeks and months. A calendar date adds its month here too.
    """

    days: list[Days]
    periods: list[Days]
    rest: str
    """The query without the words that name the dates."""

    def __bool__(self) -> bool:
        return bool(self.days or self.periods)

    def boost(self, times: Ints) -> Floats:
        """What a message gains for each of these times, in microseconds: `PERIOD`, and `DAY` more on a named day."""
        days = times // _DAY_MICROS
        first, last = int(days.min()), int(days.max())

        def marked(ranges: list[Days], weight: float) -> Floats:
            weights = np.zeros(last - first + 1, np.float32)
            for start, end in ranges:
                weights[max(start - first, 0) : max(end - first + 1, 0)] = weight
            return weights

        return (marked(self.periods, PERIOD) + marked(self.days, DAY)).take(days - first)  # type: ignore[no-any-return]


def named_dates(query: str, now: datetime) -> NamedDates:
    """Find the dates in a query. One without a year stands for that date in each recent year."""
    today, found = now.date(), NamedDates([], [], _RELATIVE.sub(" ", _NUMERIC.sub(" ", _WRITTEN.sub(" ", query))))
    for year, month, day in set(_calendar_dates(query)):
        for each in [year] if year else range(today.year - _MOST_YEARS, today.year + 2):
            if 1 <= month <= 12 and 1 <= each <= 9999:
                length = calendar.monthrange(each, month)[1]
                found.periods.append(_days(date(each, month, 1), date(each, month, length)))
                if 1 <= day <= length:
                    found.days.append(_days(date(each, month, day), date(each, month, day)))
    for phrase in {phrase.lower() for phrase in _RELATIVE.findall(query)}:
        (found.periods if " " in phrase else found.days).append(_days(*_relative(phrase, today)))
    return found


def _calendar_dates(query: str) -> Iterator[tuple[int, int, int]]:
    """Year, month and day, with 0 for what is not given."""
    for match in _WRITTEN.finditer(query):
        name, day = match["name"].lower(), match["before"] or match["after"]
        # "May", "Jan" and "march" have other meanings, so such a word alone is not a date.
        if day or match["year"] or match["lead"] or name.endswith(("ber", "ary")):
            yield int(match["year"] or 0), _MONTHS.index(name[:3]) + 1, int(day or 0)
    for year, month, day in _NUMERIC.findall(query):
        yield int(year), int(month), int(day or 0)


def _relative(phrase: str, today: date) -> tuple[date, date]:
    monday, first = today - timedelta(today.weekday()), today.replace(day=1)
    yesterday, month_end = today - timedelta(1), first - timedelta(1)
    return {
        "today": (today, today),
        "yesterday": (yesterday, yesterday),
        "this week": (monday, today),
        "last week": (monday - timedelta(7), monday - timedelta(1)),
        "this month": (first, today),
        "last month": (month_end.replace(day=1), month_end),
    }[phrase]


def _days(first: date, last: date) -> Days:
    return (first - _EPOCH).days, (last - _EPOCH).days
