"""The days that a query names, in the zone of whoever asks."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

import numpy as np

from keepmind._util.clock import to_micros
from keepmind.recall.arrays import Floats, Ints
from keepmind.recall.ranking.date_phrases import Phrase, is_range, phrases_in

PERIOD, DAY = 2.0, 3.0

_MOST_YEARS = 20
_DAY_MICROS = 86_400_000_000
_EPOCH = date(1970, 1, 1)
_DAYS, _WEEKS, _MONTHS, _YEARS, _WEEKENDS = range(5)
_UNIT_DAYS = (1, 7, 30.44, 365.25, 7)
# "Three months ago" is seldom exact, so it reaches this many days to each side.
_UNIT_MARGIN = (0, 3, 15, 90, 0)
_SEVERAL = ((2, 3), (2, 5))
_HALVES = {_YEARS: (_MONTHS, 6), _MONTHS: (_WEEKS, 2)}
_NEAR = ((0,), (1,), (2,), (0, 1))
_EAST_ASIAN = r"(?<![0-9])([0-9]{4})年([0-9]{1,2})月?(?:([0-9]{1,2})日?)?(?![0-9])"
# A weekday or a month is this near to the phrase that settles it, as in "March of last year".
_MOST_CHARS_BETWEEN = len(" dell'")

Days = tuple[date, date]
"""A first and a last day."""


class NamedDates(NamedTuple):
    """The dates in a query.

    Attributes:
        days: Single days.
        periods: Weeks, months, years and ranges.
        nearby: The months around the days that were named by the calendar.
        rest: The query without the words that name the dates.
        zone: Where the days begin and end.
    """

    days: list[Days]
    periods: list[Days]
    nearby: list[Days]
    rest: str
    zone: tzinfo = UTC

    def __bool__(self) -> bool:
        return bool(self.days or self.periods)

    def boost(self, times: Ints, *, nearby: bool = False) -> Floats:
        """What a message gains for each of these times, in microseconds: `PERIOD` in a period, and `DAY` on a day.

        With `nearby`, a day's month counts as a period, because people often tell of a day on another one near it.
        """
        if not len(times):
            return np.zeros(0, np.float32)
        first, last = (_EPOCH.toordinal() + int(time) // _DAY_MICROS for time in (times.min(), times.max()))

        def bounds(ranges: list[Days]) -> Ints:
            near = {days for days in ranges if days[0].toordinal() <= last + 1 and days[1].toordinal() >= first - 1}
            pairs = [(self._midnight(start), self._midnight(end + timedelta(1))) for start, end in near]
            return np.array(pairs, np.int64).reshape(-1, 2)

        periods, days = bounds(self.periods + self.nearby if nearby else self.periods), bounds(self.days)
        edges = np.array(sorted({*periods.ravel().tolist(), *days.ravel().tolist()}), np.int64)
        weights = np.zeros((2, len(edges) + 1), np.float32)
        for row, weight, ranges in ((0, PERIOD, periods), (1, DAY, days)):
            for start, end in edges.searchsorted(ranges, "right").tolist():
                weights[row, start:end] = weight
        return weights.sum(axis=0).take(edges.searchsorted(times, "right"))  # type: ignore[no-any-return]

    def _midnight(self, day: date) -> int:
        return to_micros(datetime.combine(day, time.min, self.zone))


class _Meaning(NamedTuple):
    days: list[Days]
    periods: list[Days]
    nearby: Sequence[Days] = ()


def named_dates(query: str, now: datetime) -> NamedDates:
    """Find the dates in a query. One without a year stands for that date in each recent year.

    Args:
        query: Any text.
        now: What "today" and "last week" count from. Its zone is the one in which days begin.
    """
    today, rest, at = now.date(), [], 0
    found = NamedDates([], [], [], query, now.tzinfo or UTC)
    phrases = _longest([each for each in [*phrases_in(query), *_east_asian(query)] if any(_meaning(each, today))])
    for phrase, following in zip(phrases, [*phrases[1:], None], strict=False):
        rest.append(query[at : phrase.start])
        is_settled = phrase.start < at
        at = max(at, phrase.end)
        if is_settled:
            continue
        meaning = _meaning(phrase, today)
        is_beside = following and following.start - phrase.end <= _MOST_CHARS_BETWEEN
        if following and is_beside and (joined := _settled(phrase, following, today)):
            meaning, at = joined, following.end
        elif following and is_range(query, phrase, following):
            found.periods.extend(_between(meaning, _meaning(following, today)))
        found.days.extend(meaning.days)
        found.periods.extend(meaning.periods)
        found.nearby.extend(meaning.nearby)
    return found._replace(rest=" ".join([*rest, query[at:]]))


def _longest(phrases: list[Phrase]) -> list[Phrase]:
    """Of phrases that overlap, the longest, in the query's order. "Last week" is a week before it is seven days."""
    taken: set[int] = set()
    kept = []
    for phrase in sorted(phrases, key=lambda each: (each.start - each.end, each.kind == "past")):
        if taken.isdisjoint(span := range(phrase.start, phrase.end)):
            taken.update(span)
            kept.append(phrase)
    return sorted(kept, key=lambda each: each.start)


def _settled(phrase: Phrase, following: Phrase, today: date) -> _Meaning | None:
    """What two phrases mean together: "March last year", "Tuesday last week" or "Saturday, 14 March"."""
    outer, unit = _meaning(following, today), following.values.get("unit") if following.kind == "unit" else None
    if phrase.kind == "calendar" and unit == _YEARS and "year" not in phrase.values:
        return _meaning(phrase._replace(values={**phrase.values, "year": outer.periods[0][0].year}), today)
    if phrase.kind == "weekday" and unit == _WEEKS:
        return _Meaning([_single(outer.periods[0][0] + timedelta(phrase.values["weekday"]))], [])
    return outer if phrase.kind == "weekday" and outer.days and following.kind in ("calendar", "digits") else None


def _between(first: _Meaning, last: _Meaning) -> list[Days]:
    """The ranges from one to the other. An end that lacks a year takes the nearest one."""
    starts, ends = sorted(start for start, _ in first.days or first.periods), last.days or last.periods
    start_of = {min((end for _, end in ends if end > start), default=None): start for start in starts}
    return [(start, end) for end, start in start_of.items() if end]


def _meaning(phrase: Phrase, today: date) -> _Meaning:
    """The days that a phrase names, or none if it is not a date after all."""
    meaning = _READERS[phrase.kind](phrase, today)
    if "since" not in phrase.values:
        return meaning
    starts = [start for start, _ in meaning.days or meaning.periods if start <= today]
    return _Meaning([], [(max(starts), today)]) if starts else meaning


def _calendar(phrase: Phrase, today: date) -> _Meaning:
    values = phrase.values
    month, day = values["month"] + 1, values.get("day", 0)
    year = values.get("year") or (today.year if "this" in values else None)
    if values.keys() & {"last_before", "last_after"}:
        year = year or today.year - (month >= today.month)
    if "until_month" in values:
        last = values["until_month"] + 1
        return _Meaning(
            [], [(_month(each - (last < month), month)[0], _month(each, last)[1]) for each in _years(year, today)]
        )
    if "until_day" not in values:
        return _date(year, month, day, today)
    starts, ends = (_date(year, month, each, today).days for each in (day, values["until_day"]))
    pairs = [(start, end) for start, _ in starts for end, _ in ends if start.year == end.year and start < end]
    return _Meaning(pairs, [], [_month(start.year, month) for start, _ in pairs])


def _date(year: int | None, month: int, day: int, today: date) -> _Meaning:
    """A day, or the whole month if the day is 0 or does not exist."""
    months = [_month(each, month) for each in _years(year, today)]
    days = [_single(start.replace(day=day)) for start, end in months if 1 <= day <= end.day]
    return _Meaning(days, [], months) if days else _Meaning([], months)


def _year(phrase: Phrase, today: date) -> _Meaning:
    year = phrase.values["year"]
    # No message is from the future, and 2000 is far more often an amount.
    return _Meaning([], [(date(year, 1, 1), date(year, 12, 31))] if 2000 < year <= today.year else [])


def _digits(phrase: Phrase, today: date) -> _Meaning:
    meaning = _Meaning([], [])
    for year, month, day in _digit_readings(phrase):
        if 1 <= month <= 12 and (year is None or 1900 <= year < 2200):
            found = _date(year, month, day or 0, today)
            if found.days or day is None:
                meaning = _Meaning(meaning.days + found.days, found.periods, [*meaning.nearby, *found.nearby])
    return meaning


def _digit_readings(phrase: Phrase) -> list[tuple[int | None, int, int | None]]:
    """The years, months and days that digits may stand for. Short ones need a word such as "on" before them."""
    word, is_announced = phrase.word, bool(phrase.values.keys() & {"on", "since", "dotted"})
    signs = set(word).difference("0123456789")
    if len(signs) != 1 or (sign := signs.pop()) not in "./-" or len(word) > len("2026-03-14"):
        return []
    parts = word.split(sign)
    lengths, numbers = [len(part) for part in parts], [int(part) for part in parts]
    year: int | None
    match lengths:
        case [4, 1 | 2, 1 | 2] if sign != ".":
            return [(numbers[0], numbers[1], numbers[2])]
        case [4, 2] | [2, 4] if sign != ".":
            return [(max(numbers), min(numbers), None)]
        case [1 | 2, 1 | 2, 4]:
            year = numbers[2]
        case [1 | 2, 1 | 2, 2] if sign == "/" or (is_announced and lengths == [2, 2, 2]):
            year = 2000 + numbers[2]
        # With no year, "3/4" is a fraction and "3.11" a version.
        case [2, 2] | [1, 2] | [2, 1] if is_announced and (sign == "/" or (sign == "." and parts[1][0] == "0")):
            year = None
        case [1 | 2, 1 | 2] if sign == "." and "dotted" in phrase.values:
            year = None
        case _:
            return []
    day_first, month_first = (year, numbers[1], numbers[0]), (year, numbers[0], numbers[1])
    return [day_first] if sign == "." else [day_first, month_first]


def _east_asian(query: str) -> Iterator[Phrase]:
    for found in re.finditer(_EAST_ASIAN, query) if "年" in query else ():
        year, month, day = (int(part or 0) for part in found.groups())
        if 1900 <= year < 2200 and 1 <= month <= 12:
            yield Phrase("calendar", {"year": year, "month": month - 1, "day": day}, found[0], *found.span())


def _near(phrase: Phrase, today: date) -> _Meaning:
    return _Meaning([_single(today - timedelta(back)) for back in _NEAR[phrase.values["near"]]], [])


def _weekday(phrase: Phrase, today: date) -> _Meaning:
    """The latest such day. "Last Monday" may also be last week's, and a plain "Monday" may be today."""
    in_this_week = today + timedelta(phrase.values["weekday"] - today.weekday())
    before = in_this_week - timedelta(7)
    days = {in_this_week if in_this_week < today else before}
    if phrase.values.keys() & {"last_before", "last_after"}:
        days.add(before)
    elif "this" in phrase.values:
        days = {in_this_week}
    elif in_this_week == today and "since" not in phrase.values:
        days.add(today)
    return _Meaning([_single(day) for day in days], [])


def _ago(phrase: Phrase, today: date) -> _Meaning:
    unit = phrase.values["unit"]
    if "half" not in phrase.values:
        least, most = _counts(phrase)
    elif unit in _HALVES:
        unit, least = _HALVES[unit]
        most = least
    else:
        return _Meaning([], [(today - timedelta(_UNIT_DAYS[unit] // 2 + 1), today)])
    if most * _UNIT_DAYS[unit] > 100 * _UNIT_DAYS[_YEARS]:
        return _Meaning([], [])
    start, end = _unit_back(unit, most, today)[0], _unit_back(unit, least, today)[1]
    if margin := _UNIT_MARGIN[unit]:
        start = min(start, today - timedelta(round(most * _UNIT_DAYS[unit]) + margin))
        end = max(end, today - timedelta(round(least * _UNIT_DAYS[unit]) - margin))
    return _Meaning([(start, end)], []) if start == end else _Meaning([], [(start, end)])


def _past(phrase: Phrase, today: date) -> _Meaning:
    unit, is_counted = phrase.values["unit"], bool(phrase.values.keys() & {"count", "number", "tens", "several"})
    if unit == _WEEKENDS:
        return _Meaning([], [_unit_back(unit, 1, today)])
    # "The last day" is a trip's or a job's, and "the past weeks" are a few.
    is_one_day = unit == _DAYS and not is_counted and phrase.word in ("day", "tag", "dag")
    count = _counts(phrase)[1] if is_counted else _SEVERAL[1][1] if unit == _DAYS else 1
    if is_one_day or count * _UNIT_DAYS[unit] > 100 * _UNIT_DAYS[_YEARS]:
        return _Meaning([], [])
    return _Meaning([], [(today - timedelta(round(count * _UNIT_DAYS[unit])), today)])


def _unit(phrase: Phrase, today: date) -> _Meaning:
    unit, back = phrase.values["unit"], "this" not in phrase.values
    return _Meaning([], [] if unit == _DAYS else [_unit_back(unit, back, today)])


_READERS: dict[str, Callable[[Phrase, date], _Meaning]] = {
    "calendar": _calendar,
    "year": _year,
    "digits": _digits,
    "near": _near,
    "weekday": _weekday,
    "ago": _ago,
    "past": _past,
    "unit": _unit,
}


def _counts(phrase: Phrase) -> tuple[int, int]:
    """The least and the most that its number may be."""
    if "several" in phrase.values:
        return _SEVERAL[phrase.values["several"]]
    tens = 10 * (phrase.values["tens"] + 2) if "tens" in phrase.values else 0
    count = phrase.values.get("count") or tens + phrase.values.get("number", -1) + 1
    return count, count


def _unit_back(unit: int, count: int, today: date) -> Days:
    """The calendar's day, week, month, year or weekend that lies `count` before the present one."""
    if unit == _DAYS:
        return _single(today - timedelta(count))
    if unit == _MONTHS:
        year, month = divmod(today.year * 12 + today.month - 1 - count, 12)
        return _month(year, month + 1)
    if unit == _YEARS:
        return date(today.year - count, 1, 1), date(today.year - count, 12, 31)
    monday = today - timedelta(today.weekday() + 7 * count)
    return monday + timedelta(5 if unit == _WEEKENDS else 0), monday + timedelta(6)


def _years(year: int | None, today: date) -> range:
    return range(year, year + 1) if year else range(today.year - _MOST_YEARS, today.year + 2)


def _month(year: int, month: int) -> Days:
    return date(year, month, 1), date(year + month // 12, month % 12 + 1, 1) - timedelta(1)


def _single(day: date) -> Days:
    return day, day
