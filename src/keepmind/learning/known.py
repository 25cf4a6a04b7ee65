"""Telling whether a sentence is a fact already."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from keepmind.facts.items import FactRecord
from keepmind.facts.speakers import saying_who
from keepmind.facts.wording import telling_terms
from keepmind.messages.message import Message
from keepmind.recall.terms import terms_of

# What a sentence may have beyond its fact, and say no more.
_FILLER = frozenset(
    terms_of("actually also btw fyi hello hey hi just mind note now oh ok okay please really remember user way well")
)
_DENIAL = re.compile(r"\b(?:not|no|never|cannot|nicht|kein\w*|pas|jamais|nunca|non|não|niet|geen)\b|n['’]t\b", re.I)
_SOMEONE_ELSE = frozenset(
    terms_of(
        """wife husband partner girlfriend boyfriend son daughter kid child children baby mother mum mom father dad
        parent sister brother friend colleague boss dog cat"""
    )
)


def plain(text: str) -> str:
    """The text without case and punctuation, to tell repeats by."""
    return " ".join(re.findall(r"[\w+#]+", text.casefold())) or text


def with_speaker(text: str, message: Message) -> str:
    """Where facts are shared, one person's "I'm vegetarian" must not be everyone's."""
    return saying_who(text, [(message.name, message.text)])


class _Wording(NamedTuple):
    record: FactRecord
    is_current: bool
    terms: frozenset[int]
    denies: bool


class KnownFacts:
    """The facts that hold in one project."""

    def __init__(self, records: Iterable[FactRecord]) -> None:
        self.by_id: dict[str, FactRecord] = {}
        self._texts: set[str] = set()
        self._by_term: dict[int, list[_Wording]] = {}
        for record in records:
            self.by_id |= dict.fromkeys(record.ids, record)
            self._texts.add(plain(record.fact.text))
            for text in {revision.text for revision in record.revisions}:
                terms = frozenset(terms_of(text))
                wording = _Wording(record, text == record.fact.text, terms, bool(_DENIAL.search(text)))
                for term in terms:
                    self._by_term.setdefault(term, []).append(wording)

    def has_text(self, text: str) -> bool:
        return plain(text) in self._texts

    def covers(self, sentence: str, message: Message, linked_ids: Iterable[str], *, is_shared: bool) -> bool:
        """Whether a fact says what the user's sentence does. `linked_ids` are the facts that its message led to."""
        if self.has_text(sentence) or self.has_text(with_speaker(sentence, message)):
            return True
        saved = (each.text for id in linked_ids if id in self.by_id for each in self.by_id[id].revisions)
        if any(sentence == message.text.strip() or _are_mostly_alike(sentence, text) for text in saved):
            return True
        terms, denies = set(terms_of(sentence)) - _FILLER, bool(_DENIAL.search(sentence))
        if is_shared and message.name:
            terms.update(terms_of(message.name))
        return any(
            terms <= each.terms
            and denies == each.denies
            and not (each.terms - terms) & _SOMEONE_ELSE
            # What a fact once said is news again if it is said after the change.
            and (each.is_current or message.timestamp <= each.record.fact.updated_at)
            for each in (self._by_term.get(min(terms), ()) if terms else ())
        )


def _are_mostly_alike(one: str, other: str) -> bool:
    ours, theirs = telling_terms(one) - _FILLER, telling_terms(other) - _FILLER
    return 2 * len(ours & theirs) > max(len(ours), len(theirs))
