"""One wording of a fact, and how much of it a sentence holds."""

import itertools
import re
from functools import cached_property
from typing import NamedTuple

from keepmind.facts.wording import EVERYDAY, GERMAN, telling_terms
from keepmind.forgetting.telling.exact_values import values_in
from keepmind.forgetting.telling.pieces import escaped_forms, unescaped
from keepmind.forgetting.telling.vocabulary import ALIKE, CALENDAR, NAMING, ORDINARY, OTHERS
from keepmind.recall.languages.detection import LANGUAGES, guess, is_plainly_english
from keepmind.recall.languages.stop_words import BY_LANGUAGE
from keepmind.recall.sentences import sentence_spans
from keepmind.recall.terms import WORD, stem_terms, terms_of, terms_of_word, words_of

# How much a word gives away.
EVERYDAY_WEIGHT, ORDINARY_WEIGHT, SPECIAL_WEIGHT = 0.3, 0.6, 1.0
_LONG, _TECHNICAL_LETTERS = 6, 9
_DERIVED = re.compile(r"(?:-.*|ing|ed|ly|ful|ive|ment|ness|ship|[ae]nce|ation|it(?:y|ie)|ous|able|ate|[ae]nt|er|al)s?$")
_POSSESSIVE = re.compile(r"'s$")
# What begins a fact and is in no message: "the user" in scripts without spaces, and "is" or "has" in other languages.
_PREAMBLE = re.compile("^(?:用户|用戶|ユーザー[はの]?|Hat |Ist |Est |Es )(?=.)")
_DAY = re.compile(r"(\d\d?)(?:st|nd|rd|th)?")
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"\d+(?:st|nd|rd|th|s|[ap]m)?|[\d.:/-]+")


class Sentence:
    """A sentence to judge.

    Args:
        written: The sentence as it stands in its message.
        speaker: The name of whoever said it. "I paint" from Ann holds all of "Ann paints".
        lead: What it is read after: the question that it answers, or its key in a JSON object.
    """

    def __init__(self, written: str, speaker: str | None = None, lead: str = "") -> None:
        self.text, self.speaker, self.lead = unescaped(written), speaker, lead
        self.words = words_of(self.text)
        self.terms = {term for word in self.words for term in terms_of_word(word)}
        self.languages = guess(self.text, self.words).languages
        self.forms = self.terms.union(stem_terms(self.words, self.languages))
        """Its terms, and those of its stems if it is not in English."""
        self.speaker_terms = set(terms_of(speaker)) if speaker else set()
        self.lead_terms = set(terms_of(lead)) if lead else set()

    @cached_property
    def folded(self) -> str:
        return self.text.casefold().replace("’", "'")


class Word(NamedTuple):
    """A word of a fact.

    Attributes:
        written: The word without its accents. `spelling` has them.
        terms: Its own `term`, those of its stems, and those of the words that can stand for it.
        next_name: The next word, if the two are one name.
    """

    written: str
    spelling: str
    term: int
    terms: frozenset[int]
    weight: float
    is_name: bool
    next_name: str = ""

    @property
    def is_common(self) -> bool:
        """Whether it has many uses, whatever it stands for here."""
        return self.term in ORDINARY or self.term in EVERYDAY

    @property
    def is_technical(self) -> bool:
        """Whether it looks like "sertraline": long, and not made from a shorter English word."""
        return len(self.written) >= _TECHNICAL_LETTERS and not _DERIVED.search(self.written)

    def is_in(self, sentence: Sentence) -> bool:
        return not self.terms.isdisjoint(sentence.forms)

    def is_named_in(self, sentence: Sentence) -> bool:
        """Like `is_in`, but "Hope that helps" does not name Hope, and "develop" is not "developer"."""
        if self.term not in sentence.terms:
            return False
        words = [_POSSESSIVE.sub("", word) for word in sentence.words]
        if self.next_name and self.next_name not in words:
            # "San Francisco" does not name San Diego, nor "New plans" New York.
            following = (after for word, after in itertools.pairwise(words) if word == self.written)
            if self.is_common or self.written not in words or any(after.istitle() for after in following):
                return False
        if not self.is_common:
            return True
        if not self.is_name:
            return any(word.casefold().removesuffix("s") == self.written.casefold().removesuffix("s") for word in words)
        if self.written in words[1:]:
            return True
        stands_apart = len(words) == 1 or sentence.text.startswith(tuple(self.written + mark for mark in ",'’"))
        return words[0] == self.written and (stands_apart or _is_verb(words[1]))


def _is_verb(word: str) -> bool:
    return word in ("is", "was", "has", "will", "would", "can", "and") or (len(word) > 4 and word.endswith(("s", "ed")))


class Wording:
    """One text that a fact had.

    Attributes:
        words: Its words, without those that any sentence has.
        values: Its exact values.
        names: Those of its words that are names.
        person: The name that it begins with, as in "Alice lives in Lisbon". That may be the user's, or anyone's.
        numbers: Those that are whole numbers.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.values = values_in(text)
        self.words = _words_in(text)
        self.weight = sum(word.weight for word in self.words)
        self.terms = frozenset(term for word in self.words for term in word.terms)
        self.names = [word for word in self.words if word.is_name]
        self.person = next((word for word in self.words[:1] if _is_person(word, text)), None)
        self.numbers = [word for word in self.words if word.written.isdecimal()]

    @cached_property
    def lookups(self) -> dict[Word, list[list[set[int]]]]:
        """For each word, the ways to find it by stored terms. In each way, a passage needs a term from every set."""
        forms = {word: escaped_forms(word.spelling) if word.weight > EVERYDAY_WEIGHT else () for word in self.words}
        return {
            word: [[set(word.terms)], *([{term} for term in terms_of(form)] for form in each)]
            for word, each in forms.items()
        }

    def has_other_number_than(self, sentence: Sentence) -> bool:
        """Tell whether the sentence has a value or a number of its own in place of the wording's."""
        if not _DIGIT.search(sentence.text) and "@" not in sentence.text:
            return False
        if self.values:
            return not any(value.is_in(sentence.folded) for value in self.values) and bool(values_in(sentence.text))
        return bool(self.numbers) and not any(word.is_in(sentence) for word in self.numbers)

    def is_only_spelt_like(self, name: Word, sentence: Sentence) -> bool:
        """Tell whether the name is an ordinary word there: "I hope my wife agrees", but not "My wife hope agrees"."""
        if not (name.is_common and name.is_in(sentence)) or name.is_named_in(sentence) or sentence.text.islower():
            return False
        if name.written in sentence.words[1:]:
            return False
        pairs = (f"{word} {name.written}".casefold() for word in words_of(self.text) if word != "the")
        return name.term not in sentence.speaker_terms and not any(pair in sentence.folded for pair in pairs)

    @property
    def is_long(self) -> bool:
        """Whether it is more like a story than a trait, so that no single word of it says much."""
        return len(self.words) >= _LONG

    def names_speaker(self, sentence: Sentence) -> bool:
        """Tell whether it begins with the name of whoever said the sentence."""
        return bool(self.words) and self.words[0].term in sentence.speaker_terms

    def held_by(self, sentence: Sentence) -> list[Word]:
        """Return the words that the sentence holds, with those of its speaker's name and of its lead."""
        around = sentence.speaker_terms | sentence.lead_terms
        return [word for word in self.words if word.is_in(sentence) or not word.terms.isdisjoint(around)]

    def share(self, words: list[Word]) -> float:
        """Return how much of the wording these words are, from 0 to 1."""
        return sum(word.weight for word in words) / self.weight if words else 0.0


def _is_person(first: Word, text: str) -> bool:
    name, verb, more = [*words_of(text), "", "", ""][:3]
    if _POSSESSIVE.sub("", name) != first.written or not name[0].isupper() or first.is_common or first.term in OTHERS:
        return False
    if name != first.written or verb in ("is", "was", "has", "had"):
        return True
    # A fact may begin with its verb: "Adores dogs and cats". Then only a well-known verb can follow a name.
    is_sure = not _is_verb(name) or not EVERYDAY.isdisjoint(terms_of(verb))
    return bool(more) and verb.islower() and _is_verb(verb) and is_sure


def _words_in(text: str) -> list[Word]:
    telling, capitals_name = telling_terms(text), not GERMAN.search(text)
    guessed = guess(text, words_of(text))
    languages = guessed.languages or (() if is_plainly_english(words_of(text)) else LANGUAGES)
    small = {word for language in guessed.languages if guessed.is_foreign for word in BY_LANGUAGE[language]}
    spellings = {plain: spelling for spelling in WORD.findall(text) for plain in words_of(spelling)}
    found: dict[int, Word] = {}
    text = _PREAMBLE.sub("", text)
    for start, end in sentence_spans(text):
        words = words_of(text[start:end])
        for index, (word, after) in enumerate(itertools.pairwise([*words, ""])):
            bare = _POSSESSIVE.sub("", word)
            capital = capitals_name and bare[0].isupper() and (index > 0 or word != bare)
            for term, written in _parts(bare):
                is_name = capital and term not in CALENDAR and term not in NAMING
                weight = (
                    SPECIAL_WEIGHT if is_name else _weight(term, word, term in telling and word.lower() not in small)
                )
                terms = ALIKE.get(term, frozenset([term])).union(() if is_name else _other_forms(written, languages))
                next_name = after if is_name and after.istitle() and f"{word} {after}" in text else ""
                spelling = spellings.get(written, written)
                found.setdefault(term, Word(written, spelling, term, terms, weight, is_name, next_name))
    return [word for word in found.values() if word.term not in NAMING] or list(found.values())


def _parts(word: str) -> list[tuple[int, str]]:
    """The terms that count as the fact's words, each with its letters."""
    terms = terms_of_word(word)
    if len(terms) <= 1 or (word.isascii() and word.isalpha()):
        return [(term, word) for term in terms[:1]]
    if word.isascii():
        return [(term, word) for term in (terms[1:] if len(terms) > 2 else terms)]
    # A script without spaces has a term for each pair of letters, and for some single ones.
    pieces = (word[at : at + size] for size in (1, 2) for at in range(len(word) - size + 1))
    letters = {term: piece for piece in pieces for term in terms_of_word(piece)[:1]}
    return [(term, letters.get(term, word)) for term in terms]


def _weight(term: int, word: str, is_telling: bool) -> float:
    if not is_telling:
        return EVERYDAY_WEIGHT
    return ORDINARY_WEIGHT if term in ORDINARY or term in CALENDAR or _NUMBER.fullmatch(word) else SPECIAL_WEIGHT


def _other_forms(word: str, languages: tuple[str, ...]) -> list[int]:
    if day := _DAY.fullmatch(word):
        return terms_of(" ".join(day[1] + ending for ending in ("", "st", "nd", "rd", "th")))
    return stem_terms([word], languages) if word.isalpha() else []
