"""Turning the judge's verdicts into the parts of a message that are to be withheld."""

from typing import NamedTuple

from keepmind.forgetting.telling import Match, Subject
from keepmind.messages import references, withheld
from keepmind.messages.message import TEXT, Message, Parts, Span


class Finding(NamedTuple):
    """What is to go of one message, and why."""

    message: Message
    parts: Parts
    why: str

    def adding(self, parts: Parts) -> "Finding":
        return self._replace(parts=withheld.together(self.message, self.parts, parts))


Findings = dict[str, Finding]
"""By message id."""


def parts_of(findings: Findings) -> dict[str, Parts]:
    return {id: finding.parts for id, finding in findings.items()}


def note(findings: Findings, message: Message, parts: Parts | None, why: str) -> None:
    """Add these parts, if there are any, to what was found in the message."""
    if parts is not None:
        findings[message.id] = findings.get(message.id, Finding(message, parts, why)).adding(parts)


def is_instruction(message: Message) -> bool:
    """Losing an instruction changes all that an agent does, so no guess may take one."""
    return (message.role == "system" and not message.is_event) or message.preloaded


def all_text(message: Message) -> Parts | None:
    return {TEXT: ((0, len(message.text)),)} if message.text.strip() else None


def matched(message: Message, match: Match, subject: Subject) -> Parts | None:
    """The parts that a match stands for."""
    parts = {TEXT: match.spans} if match.spans and not _is_reference(message) else {}
    if match.elsewhere:
        # A key and its value may tell of it only together, and then it is not known which value that was.
        everywhere = {place: ((0, len(text)),) for place, text in withheld.other_strings(message) if text}
        parts |= _elsewhere(message, subject) or everywhere
    return parts or None


def echoing(message: Message, subject: Subject) -> Parts | None:
    """The parts that tell of it, in a message whose writer knew it."""
    spans = () if _is_reference(message) else (*subject.spans_in(message.text, echo=True), *quoted(message, subject))
    return ({TEXT: spans} if spans else {}) | _elsewhere(message, subject) or None


def quoted(message: Message, subject: Subject) -> tuple[Span, ...]:
    """Where the message has a whole wording letter for letter. One of several sentences may not be sure in any."""
    text, spans = message.text, []
    for wording in subject.texts:
        start = text.find(wording) if len(wording.split()) > 2 else -1
        while start >= 0:
            spans.append((start, start + len(wording)))
            start = text.find(wording, start + len(wording))
    return tuple(spans)


def _elsewhere(message: Message, subject: Subject) -> dict[str, tuple[Span, ...]]:
    found = {place: tuple(subject.spans_in(text, echo=True)) for place, text in withheld.other_strings(message)}
    return {place: spans for place, spans in found.items() if spans}


def _is_reference(message: Message) -> bool:
    """A memory tool's result is stored without text, and filled in from what still exists."""
    return message.role == "tool" and references.parse_result(message.content) is not None
