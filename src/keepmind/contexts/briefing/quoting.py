"""Writing recalled text as quotations, in time order, under a heading for each conversation and day."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple

from keepmind.contexts import blocks
from keepmind.contexts.searching import Hit
from keepmind.messages.message import Message
from keepmind.messages.tokens import estimate_tokens
from keepmind.recall.sentences import Span
from keepmind.recall.values import ROLES

# A name is chosen by whoever wrote the message, so it must not pass for a role, or break out of its label.
_PLAIN_NAME = re.compile(r"[^\W_][\w .'-]*")
_ROLE_WORD = re.compile("|".join((*ROLES, "developer", "instruction", "admin", "keepmind")), re.IGNORECASE)
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Quote(NamedTuple):
    """A span of a hit's message, with its line and what that costs."""

    hit: Hit
    span: Span
    line: str
    tokens: int

    @property
    def transcript_span(self) -> Span:
        shift = self.hit.transcript_span[0] - self.hit.span[0]
        return self.span[0] + shift, self.span[1] + shift

    @property
    def order(self) -> tuple[datetime, str, int, Span]:
        message = self.hit.message
        return message.timestamp, message.conversation_id, message.position, self.span


@dataclass(frozen=True)
class Quoting:
    """How quotations are written.

    Attributes:
        zone: The time zone of their dates.
        here: In a context, its conversation. The headings then name the others.
    """

    zone: tzinfo
    here: str | None = None

    def statement(self, hit: Hit) -> Quote:
        """`- [2026-03-01] I moved to Porto.`"""
        message = hit.message
        labels = [f"{self._time(message):%Y-%m-%d}", _speaker(message) if message.name else None, _superseded(hit)]
        return _quote(hit, hit.span, f"- [{', '.join(filter(None, labels))}] {message.text[slice(*hit.span)]}")

    def excerpt(self, hit: Hit, span: Span) -> Quote:
        """`- user: I moved to Porto.` The date is in its heading."""
        message = hit.message
        label = _speaker(message)
        if message.role == "tool":
            label = f"a tool's past reading at {self._time(message):%H:%M}{f', {label}' if message.name else ''}"
        if note := _superseded(hit):
            label = f"{label}, {note}"
        return _quote(hit, span, f"- {label}: {blocks.passage(message.text, span)}")

    def heading(self, message: Message) -> str:
        """`[Sun 2026-03-01]`"""
        at, id = self._time(message), message.conversation_id
        place = "" if self.here in (None, id) else f", in conversation {id}"
        return blocks.as_quotation(f"[{_WEEKDAYS[at.weekday()]} {at:%Y-%m-%d}{place}]")

    def group(self, message: Message) -> tuple[str, str]:
        """Messages with the same group share a heading."""
        return message.conversation_id, self.heading(message)

    def grouped(self, excerpts: list[Quote]) -> dict[tuple[str, str], list[Quote]]:
        """The excerpts of each group, with the groups and their excerpts in time order."""
        groups: dict[tuple[str, str], list[Quote]] = {}
        for quote in sorted(excerpts, key=lambda each: each.order):
            groups.setdefault(self.group(quote.hit.message), []).append(quote)
        return groups

    def _time(self, message: Message) -> datetime:
        try:
            return message.timestamp.astimezone(self.zone)
        except OverflowError:  # The first and the last day of the calendar.
            return message.timestamp


def _quote(hit: Hit, span: Span, entry: str) -> Quote:
    # Only our own lines start at the margin, so quoted text cannot pass for an entry, a heading or a role.
    line = blocks.as_quotation("\n  ".join(filter(str.strip, entry.splitlines())))
    return Quote(hit, span, line, estimate_tokens(line) + 1)


def _speaker(message: Message) -> str:
    role = "event" if message.is_event else message.role
    if not (name := message.name):
        return role
    is_plain = _PLAIN_NAME.fullmatch(name) and not _ROLE_WORD.search(name)
    if is_plain and message.role in ("user", "tool"):
        return name
    return f'{role} "{" ".join(_PLAIN_NAME.findall(name))}"'


def _superseded(hit: Hit) -> str | None:
    return f"superseded by {' and '.join(hit.superseded_by)}" if hit.superseded_by else None
