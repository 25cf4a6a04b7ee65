"""What is being forgotten, and whether a sentence tells of it by its exact values and words."""

import copy
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from keepmind.facts.wording import EVERYDAY
from keepmind.forgetting.telling import grammar, pieces
from keepmind.forgetting.telling.vocabulary import CALENDAR
from keepmind.forgetting.telling.wording import EVERYDAY_WEIGHT, SPECIAL_WEIGHT, Sentence, Word, Wording
from keepmind.recall.sentences import Span
from keepmind.recall.terms import stem_terms, terms_of

if TYPE_CHECKING:
    from keepmind.forgetting.telling.meaning import Meaning
    from keepmind.recall.encoding.encoder import Encoder

SURE_SHARE, POSSIBLE_SHARE = 0.75, 0.4
"""How much of a wording's weight a sentence must hold."""
# A field of a tool's data with more terms than this is prose, in which a name may stand for any reason.
_FIELD_TERMS = 6
# A fact with more special words than this is a story, and no one of them gives it away unless it is a name
# or a technical word.
_FEW_SPECIAL = 3
_TRAIT_SHARE = 0.2


class Verdict(NamedTuple):
    sure: bool
    why: str
    score: float


class Subject:
    """What is being forgotten.

    Args:
        texts: Every wording that the fact ever had.
        kept: The texts of the facts that stay. A sentence that tells only of one of those is spared.
        encoder: With one, `find` also judges by meaning. It is run here, so build a subject outside transactions.

    Example:
        >>> Subject(["Lives in Lisbon"], [], None).spans_in("Hello. I live in Lisbon.")
        [(7, 24)]
    """

    def __init__(self, texts: Sequence[str], kept: Sequence[str], encoder: "Encoder | None") -> None:
        self.texts = list(dict.fromkeys(text for text in texts if text.strip()))
        self.wordings = [Wording(text) for text in self.texts]
        self._kept_texts = kept
        self._kept_wordings: dict[str, Wording] = {}
        self.meaning: Meaning | None = None
        if encoder and self.wordings:
            # Imported here because it needs NumPy.
            from keepmind.forgetting.telling import meaning

            self.meaning = meaning.of(self.wordings, encoder)

    def by_words_alone(self) -> "Subject":
        """Return the same subject without its encoder."""
        plain = copy.copy(self)
        plain.meaning = None
        return plain

    def spans_in(self, text: str, *, echo: bool = False) -> list[Span]:
        """Return the sentences that surely tell of it, by exact values and words alone. In JSON they are fields.

        It uses neither the encoder nor the database, so it may run inside a write transaction.

        Args:
            text: Any text.
            echo: The text was written by someone who knew the fact, so that its distinctive word is enough.
        """
        return [span for span, verdict in self.verdicts(text, echo=echo) if verdict.sure]

    def verdicts(
        self, text: str, speaker: str | None = None, *, echo: bool = False, familiar: Collection[int] = ()
    ) -> Iterator[tuple[Span, Verdict]]:
        """Yield the sentences that surely or possibly tell of it.

        `familiar` has the terms that are no echo on their own, such as the names of those who talk.
        """
        is_data = pieces.is_json(text)
        for (start, end), key in pieces.field_spans(text) if is_data else ((s, "") for s in pieces.clause_spans(text)):
            sentence = Sentence(text[start:end], speaker, key.replace("_", " "))
            bare = is_data and (len(sentence.terms) <= _FIELD_TERMS or "://" in sentence.text)
            if verdict := self.judge(sentence, echo=echo or bare, familiar=familiar):
                yield (start, end), verdict

    def judge(self, sentence: Sentence, *, echo: bool = False, familiar: Collection[int] = ()) -> Verdict | None:
        """Return what the sentence's values and words say, or `None` if they do not point to the subject."""
        found = (self._judge(each, sentence, echo, familiar) for each in self.wordings)
        return max(filter(None, found), default=None, key=rank)

    def _judge(self, wording: Wording, sentence: Sentence, echo: bool, familiar: Collection[int]) -> Verdict | None:
        if any(value.is_in(sentence.folded) and value.bare not in self._kept_values for value in wording.values):
            return Verdict(True, "value", 1.0)
        if not wording.words:
            return Verdict(True, "words", 1.0) if _holds_verbatim(sentence, wording.text) else None
        if wording.terms.isdisjoint(sentence.forms):
            return None
        held = wording.held_by(sentence)
        share = wording.share(held)
        if not echo and share < _TRAIT_SHARE:
            return None
        if not self.tells_of_kept(wording, sentence):
            if _states(wording, sentence, held) and not grammar.is_of_someone_else(sentence, wording):
                return Verdict(True, "words", share)
            if echo and self._echoes(wording, sentence, familiar):
                return Verdict(True, "echo", share)
        return Verdict(False, "words", share) if share >= POSSIBLE_SHARE else None

    def distinctive(self, wording: Wording) -> list[Word]:
        """Return the words that give a wording away even alone. If there are none, it takes two of the others."""
        own = self.own_words(wording)
        special = [word for word in own if word.weight == SPECIAL_WEIGHT]
        if sum(word.weight == SPECIAL_WEIGHT for word in wording.words) > _FEW_SPECIAL:
            return [word for word in special if word.is_name or word.is_technical]
        return special or (own if len(own) == 1 and not (wording.values or wording.is_long) else [])

    def rests_on(self, term: int) -> bool:
        """Tell whether the term is a wording's only word of its own, or a name of one word."""
        for wording in self.wordings:
            joined = {part for name in wording.names if name.next_name for part in (name.written, name.next_name)}
            names = [name.term for name in wording.names if name.written not in joined]
            if term in names or [word.term for word in self.own_words(wording)] == [term]:
                return True
        return False

    def own_words(self, wording: Wording) -> list[Word]:
        """Return the words that are neither everyday words nor dates, and that no kept fact has."""
        telling = (word for word in wording.words if word.weight > EVERYDAY_WEIGHT and word.term not in CALENDAR)
        return [word for word in telling if word.term not in self._kept_terms]

    def _echoes(self, wording: Wording, sentence: Sentence, familiar: Collection[int]) -> bool:
        named = [word for word in self.distinctive(wording) if word.term not in familiar and word.is_named_in(sentence)]
        if any(word != wording.person or not grammar.only_addresses(sentence, word) for word in named):
            return True
        said = [word for word in self.own_words(wording) if word.is_in(sentence)]
        return len(said) > 1 and not wording.values and wording.share(wording.held_by(sentence)) >= 0.5

    def tells_of_kept(self, wording: Wording, sentence: Sentence) -> bool:
        """Tell whether a fact that stays explains all that the sentence shares with the wording, and fits it better."""
        held = wording.held_by(sentence)
        terms = {word.term for word in held if word.weight > EVERYDAY_WEIGHT}
        if not terms or not terms <= self._kept_terms:
            return False
        for text, kept_terms in self._kept:
            if terms <= kept_terms:
                kept = self._kept_wordings.get(text) or self._kept_wordings.setdefault(text, Wording(text))
                also = kept.held_by(sentence)
                if (kept.share(also), len(also)) > (wording.share(held), len(held)):
                    return True
        return False

    @cached_property
    def _kept(self) -> list[tuple[str, set[int]]]:
        return [(text, set(terms_of(text))) for text in self._kept_texts]

    @cached_property
    def _kept_terms(self) -> set[int]:
        return set[int]().union(*(terms for _, terms in self._kept))

    @cached_property
    def _kept_values(self) -> set[str]:
        values = [value for wording in self.wordings for value in wording.values]
        kept = "\n\n\n\n".join(self._kept_texts).casefold()
        return {value.bare for value in values if value.is_in(kept)}


def rank(verdict: Verdict) -> tuple[bool, float]:
    return verdict.sure, verdict.score


def _holds_verbatim(sentence: Sentence, text: str) -> bool:
    """For a wording without terms. A short one, such as "no", would be found in any sentence."""
    wanted, said = (each.casefold().strip(" .!?") for each in (text, sentence.text))
    return wanted == said or (len(wanted) >= 8 and wanted in said)


def _states(wording: Wording, sentence: Sentence, held: list[Word]) -> bool:
    """Tell whether the sentence has enough of the wording's words to be sure, whoever wrote it."""
    said = [word for word in held if word.is_in(sentence)]
    # All that Ann says holds "Ann", so "Ann has pets" asks as much of her sentences as "Has pets" does.
    own = wording.words[1:] if wording.names_speaker(sentence) else wording.words
    telling = [word for word in own if word.weight > EVERYDAY_WEIGHT]
    if wording.has_other_number_than(sentence) or (grammar.only_asks(sentence) and len(said) < 3):
        return False
    if any(name not in held or wording.is_only_spelt_like(name, sentence) for name in wording.names):
        return _only_says(sentence, wording, said)
    if len(telling) == 1:
        return telling[0] in said and _says_of_someone(sentence, wording, telling[0])
    if wording.share(held) >= SURE_SHARE and any(word.weight > EVERYDAY_WEIGHT for word in said):
        return True
    return _only_says(sentence, wording, said)


def _only_says(sentence: Sentence, wording: Wording, said: list[Word]) -> bool:
    """Tell whether it is like "I'm on sertraline": a person, a special word of the fact, and only everyday words."""
    special = [word for word in wording.words if word.weight == SPECIAL_WEIGHT]
    more = sentence.terms - EVERYDAY - {term for word in said for term in word.terms}
    if more or len(special) > _FEW_SPECIAL or sentence.text.endswith("?"):
        return False
    if any(word.is_name for word in said) and grammar.gives_a_name(sentence):
        return True
    traits = [word for word in special if word in said and not word.written.istitle()]
    return wording.share(traits) >= _TRAIT_SHARE and grammar.says_of_a_person(sentence)


def _says_of_someone(sentence: Sentence, wording: Wording, word: Word) -> bool:
    """For a wording with one telling word, which must stand as it does there: "moved to Lisbon", "you're diabetic"."""
    if word.is_common and not (word.is_name or word.is_named_in(sentence) or sentence.text.islower()):
        return False
    if word.is_name and grammar.names_a_thing(sentence, word, wording):
        return False
    others = {term for each in wording.words if each is not word for term in each.terms}
    if others & sentence.lead_terms:
        return True
    for index, each in enumerate(sentence.words):
        if not word.terms.isdisjoint((*terms_of(each), *stem_terms([each], sentence.languages))):
            before, after = sentence.words[max(index - 4, 0) : index], sentence.words[index + 1 : index + 6]
            beside = [*before, *after] if grammar.is_turned_round(after) else before
            if others.intersection((*terms_of(" ".join(beside)), *stem_terms(beside, sentence.languages))):
                return True
            if not (word.is_name and others) and grammar.leads_to_a_trait(before):
                return True
            if not others and word.weight == SPECIAL_WEIGHT and grammar.leads_to_something_owned(before):
                return True
    return not others and sentence.terms == {word.term}
