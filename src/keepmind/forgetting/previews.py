"""Showing a person what a forget would take."""

from collections.abc import Callable, Iterable

from keepmind.conversations.withheld import with_more
from keepmind.forgetting.parts import Findings
from keepmind.forgetting.values import Mention
from keepmind.forgetting.withholding import is_erased_whole
from keepmind.messages import withheld
from keepmind.messages.message import Message

Resolve = Callable[[Iterable[Message]], list[Message]]


def mentions(findings: Findings, resolve: Resolve, *, with_sources: bool) -> tuple[Mention, ...]:
    """What is withheld already is left out, unless it would now be erased."""
    listed = [each for each in findings.values() if with_sources or with_more(each.message, each.parts) != each.message]
    listed.sort(key=lambda each: (each.message.conversation_id, each.message.position))
    found = []
    for finding in listed:
        parts = withheld.WHOLE if with_sources and is_erased_whole(finding) else finding.parts
        [readable] = resolve([finding.message])
        found.append(Mention(readable.id, withheld.texts_in(finding.message, parts), finding.why, readable))
    return tuple(found)
