"""Telling a model what day it is, and on which days the messages before were written.

The system message names the day of the first message shown, and a note stands wherever the day changes. Both follow
from stored times, so the next prompt repeats them exactly and a provider's cache holds, also across midnight.
"""

from collections.abc import Sequence
from datetime import date, datetime, tzinfo
from typing import NamedTuple

from keepmind._util.clock import in_zone, zone_of
from keepmind.contexts.blocks import line_tokens
from keepmind.messages.prompt import PromptStep

DATE_TAG = "keepmind-date"

# `strftime` would follow the process's locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_LONGEST_DAY = date(2000, 11, 29)


class Calendar(NamedTuple):
    """Today, and the zone whose days a prompt shows."""

    today: date
    zone: tzinfo
    zone_name: str

    @classmethod
    def now_in(cls, zone_name: str) -> "Calendar":
        zone = zone_of(zone_name)
        return cls(datetime.now(zone).date(), zone, zone_name)

    def noted(
        self, history: Sequence[PromptStep], request: PromptStep | None
    ) -> tuple[list[PromptStep], PromptStep | None]:
        """The steps, with a note on each that begins a new day. A request from another day is noted with today's."""
        steps, is_due = [*history, request] if request else list(history), False
        days = list(map(self._day_of, steps))
        for index in range(1, len(steps)):
            is_due = is_due or days[index] != days[index - 1]
            if is_due and _may_part(steps[index - 1], steps[index]):
                steps[index], is_due = steps[index].with_note(_new_day(days[index])), False
        if request and days[-1] != self.today:
            late = f"The next message is from {_written(days[-1])}. Today is {_written(self.today)}."
            steps[-1] = request.with_note(_tagged(late))
        return (steps[:-1], steps[-1]) if request else (steps, None)

    def opened(self, steps: Sequence[PromptStep], *, has_request: bool) -> tuple[str, list[PromptStep]]:
        """The line for the system message, and the steps without the first one's note if that line replaces it."""
        first = self._day_of(steps[0]) if steps else self.today
        if steps and steps[0].note == _new_day(first):
            steps = [steps[0].with_note(""), *steps[1:]]
        return self._opening(first, None if has_request else self.today), list(steps)

    def opening_tokens(self, *, has_request: bool) -> int:
        """The most that the line for the system message takes."""
        return line_tokens(self._opening(_LONGEST_DAY, None if has_request else _LONGEST_DAY)) + 2

    def _day_of(self, step: PromptStep) -> date:
        return in_zone(step.head.at, self.zone).date()

    def _opening(self, first: date, today: date | None) -> str:
        present = f"Today is {_written(today)}." if today else "That is today, unless a later note gives a new date."
        return _tagged(f"The messages below begin on {_written(first)} ({self.zone_name} time). {present}")


def _may_part(previous: PromptStep, step: PromptStep) -> bool:
    """Whether a note may stand between them. Within a turn it would change what the model was sent already."""
    turn = step.head.source.turn_id
    return step.head.role == "user" or not (previous.results or (turn and turn == previous.head.source.turn_id))


def _new_day(day: date) -> str:
    return _tagged(f"The date is now {_written(day)}.")


def _tagged(text: str) -> str:
    return f"<{DATE_TAG}>{text}</{DATE_TAG}>"


def _written(day: date) -> str:
    return f"{_WEEKDAYS[day.weekday()]}, {day.isoformat()}"
