"""Scoring passages against a subject, and choosing the ones that told of it."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from keepmind.forgetting.telling import grammar
from keepmind.forgetting.telling.subject import Subject, Verdict
from keepmind.forgetting.telling.vocabulary import OTHERS, TIES
from keepmind.forgetting.telling.wording import EVERYDAY_WEIGHT, SPECIAL_WEIGHT, Sentence, Word, Wording
from keepmind.recall.sentences import Span

if TYPE_CHECKING:
    from keepmind.forgetting.telling.meaning import Nearness

_SURE, _SURE_IF_BEST, _NEAR_BEST, _POSSIBLE = 0.72, 0.55, 0.02, 0.42
# One shared word may be chance, and eight are not. So the words count for more in a longer fact.
_MOST_FOR_WORDS, _WORDS_FOR_MOST = 1 / 3, 8
# Without meaning, a share of the words gives about the score that such passages get with it.
_NO_WORDS, _ALL_WORDS, _LEAST_SHARE = 0.38, 0.8, 0.2
# A long fact may be told over several sentences. Each must add this share of its words.
_MOST_JOINED, _ADDED_SHARE = 3, 0.1
# The encoder takes most of the time, so it reads this much at once. It goes on while half of that tells of the fact.
_CHARS_AT_ONCE, _FEWEST_AT_ONCE, _SCORED_BY_WORDS = 700, 3, 8
_MANY_WORDS = 3
# What a short match loses if it lacks the words that matter most, mentions nobody, or shares only a name.
_WITHOUT_KEY, _IMPERSONAL, _ONLY_A_NAME = 0.12, 0.06, 0.08

Weights = dict[Word, float]
"""How much of a wording each of its words is. They add up to 1."""


class Passage(NamedTuple):
    """The sentences of a passage, by where they stand in its message. `is_reply` means that no person wrote it."""

    message_id: str
    is_reply: bool
    sentences: dict[Span, Sentence]


class Likeness(NamedTuple):
    """How like the subject some sentences of one message are. If `doubted`, no score makes them sure."""

    message_id: str
    is_reply: bool
    spans: tuple[Span, ...]
    score: float
    why: str
    doubted: bool


class _Reading(NamedTuple):
    """One sentence against one wording."""

    span: Span
    sentence: Sentence
    held: frozenset[Word]
    nearness: "Nearness | None"


def weight_of_words(wording: Wording) -> float:
    """Return how much of a score the shared words make up. Meaning makes up the rest."""
    return _MOST_FOR_WORDS * min(len(wording.words) / _WORDS_FOR_MOST, 1)


def verdicts(
    subject: Subject, ranked: Iterable[Passage], weights: dict[Wording, Weights], speakers: Collection[int]
) -> Iterator[tuple[Likeness, Verdict]]:
    """What scores high is sure. So is the best of all, with less: a fact has mostly come from somewhere.

    Args:
        subject: If it has an encoder, that is run.
        ranked: The nearest passages, best first. Only the first few are read.
        weights: The weights of each wording's words.
        speakers: The terms of the names of those who talk.
    """
    passages, found = (_worth_encoding(subject, passage, speakers) for passage in ranked), []
    while batch := _next_batch(passages):
        new = _likenesses(subject, batch, weights, speakers)
        found += new
        if 2 * len({each.message_id for each in new if each.score >= _SURE}) < len(batch):
            break
    rest = _likenesses(subject.by_words_alone(), list(itertools.islice(passages, _SCORED_BY_WORDS)), weights, speakers)
    found += (each._replace(doubted=True) if subject.meaning else each for each in rest)
    best = max((each.score for each in found if not each.doubted), default=0.0)
    # A reply often puts it more plainly than the person did, and is still not where it came from.
    best_of_people = max((each.score for each in found if not (each.doubted or each.is_reply)), default=0.0)
    for each in found:
        least = min(_SURE, max(_SURE_IF_BEST, (best if each.is_reply else best_of_people) - _NEAR_BEST))
        if each.score >= _POSSIBLE:
            yield each, Verdict(each.score >= least and not each.doubted, each.why, each.score)


def _next_batch(passages: Iterator[Passage]) -> list[Passage]:
    batch, chars = [], 0
    for passage in passages:
        batch.append(passage)
        chars += sum(end - start for start, end in passage.sentences)
        if chars >= _CHARS_AT_ONCE and len(batch) >= _FEWEST_AT_ONCE:
            break
    return batch


def _likenesses(
    subject: Subject, passages: Sequence[Passage], weights: dict[Wording, Weights], speakers: Collection[int]
) -> list[Likeness]:
    """Score each sentence alone, and the best of each passage together."""
    sentences = [sentence for passage in passages for sentence in passage.sentences.values()]
    nearness = iter(subject.meaning.compare(sentences) if subject.meaning else [{}] * len(sentences))
    found: list[Likeness] = []
    for passage in passages:
        compared = [(span, sentence, next(nearness)) for span, sentence in passage.sentences.items()]
        for wording in subject.wordings:
            readings = [
                _Reading(span, sentence, frozenset(wording.held_by(sentence)), near.get(wording))
                for span, sentence, near in compared
            ]
            scorer = _Scorer(subject, wording, weights[wording], speakers)
            found += (scorer.likeness(passage, group) for group in scorer.groups(readings))
    return found


def _worth_encoding(subject: Subject, passage: Passage, speakers: Collection[int]) -> Passage:
    """Where some sentences have words of a long fact, the others hardly ever tell of it."""
    if not all(wording.is_long for wording in subject.wordings):
        return passage
    terms = {term for wording in subject.wordings for term in wording.terms}.difference(speakers)
    sharing = {span: sentence for span, sentence in passage.sentences.items() if not terms.isdisjoint(sentence.forms)}
    return passage._replace(sentences=sharing or passage.sentences)


class _Scorer(NamedTuple):
    subject: Subject
    wording: Wording
    weights: Weights
    speakers: Collection[int]

    def groups(self, readings: list[_Reading]) -> Iterator[list[_Reading]]:
        yield from ([each] for each in readings)
        if not self.wording.is_long or len(readings) < 2:
            return
        group = [max(readings, key=lambda each: self._score([each]))]
        while len(group) < _MOST_JOINED:
            more = max(readings, key=lambda each: self._share([*group, each]))
            if self._share([*group, more]) - self._share(group) < _ADDED_SHARE:
                break
            group.append(more)
        if len(group) > 1:
            yield group

    def likeness(self, passage: Passage, group: list[_Reading]) -> Likeness:
        score = self._score(group)
        why = "meaning" if group[0].nearness else "words"
        if self._has_technical_word(group):
            score = max(score, _SURE_IF_BEST)
        doubted = score < _SURE_IF_BEST or self._is_doubted(group, score)
        return Likeness(passage.message_id, passage.is_reply, tuple(each.span for each in group), score, why, doubted)

    def _share(self, group: list[_Reading]) -> float:
        return sum(weight for word, weight in self.weights.items() if any(word in each.held for each in group))

    def _score(self, group: list[_Reading]) -> float:
        share, (first, *others) = self._share(group), (each.nearness for each in group)
        if first is None:
            return _NO_WORDS + (_ALL_WORDS - _NO_WORDS) * share if share >= _LEAST_SHARE else share
        for_words = weight_of_words(self.wording)
        score = (1 - for_words) * first.score(*filter(None, others)) + for_words * share
        said = self._said(group)
        if _are_many(said):
            return score
        sentence = group[0].sentence
        is_personal = grammar.is_personal(sentence) or sentence.lead or self.wording.names_speaker(sentence)
        score -= _WITHOUT_KEY * (not self._has_key(said)) + _IMPERSONAL * (not is_personal)
        return score - _ONLY_A_NAME * self._only_names_it(sentence, said)

    def _only_names_it(self, sentence: Sentence, said: list[Word]) -> bool:
        """To an encoder, "I have a meeting in Lisbon" is as near to "Lives in Lisbon" as "Lisbon is my home"."""
        others = [word for word in self.wording.words if not word.is_name and word != self.wording.person]
        if not (said and others) or any(not word.is_name or word.written.isupper() for word in said):
            return False
        return self.wording.terms.isdisjoint(OTHERS) and not self._is_tied(sentence)

    def _is_tied(self, sentence: Sentence) -> bool:
        ties = [TIES[word.term] for word in self.wording.words if word.term in TIES]
        return any(not each.isdisjoint(sentence.terms) or grammar.holds_a_post(sentence) for each in ties)

    def _said(self, group: list[_Reading]) -> list[Word]:
        return [word for word in self.wording.words if any(word.is_in(each.sentence) for each in group)]

    def _has_key(self, said: list[Word]) -> bool:
        """An encoder finds "I'm a nurse" nearly as close to "Is a doctor" as "I'm a physician"."""
        words = [word for word in self.wording.words if word.term not in self.speakers]
        heaviest = max((word.weight for word in words), default=0.0)
        keys = self._names() or [word for word in words if word.weight == heaviest]
        return any(word in said for word in (*keys, *self.wording.numbers))

    def _has_technical_word(self, group: list[_Reading]) -> bool:
        """A long fact shares little with "I'm on sertraline for my nerves", which is its source if nothing has more."""
        sentence = group[0].sentence
        technical = (word for word in self.wording.words if word.is_technical and word.weight == SPECIAL_WEIGHT)
        said = any(word.is_in(sentence) and word.written.islower() for word in technical)
        return self.wording.is_long and said and grammar.says_of_a_person(sentence)

    def _names(self) -> list[Word]:
        return [name for name in self.wording.names if name.term not in self.speakers]

    def _is_doubted(self, group: list[_Reading], score: float) -> bool:
        wording, sentence, said = self.wording, group[0].sentence, self._said(group)
        if self.subject.tells_of_kept(wording, sentence) or grammar.is_of_someone_else(sentence, wording):
            return True
        if wording.has_other_number_than(sentence):
            return True
        if _are_many(said):
            return False
        if grammar.only_asks(sentence):
            return True
        # "Cats sleep all day" has every word of "Ann has cats" if Ann says it.
        if wording.names_speaker(sentence) and len(said) < 2 and not (grammar.is_personal(sentence) or sentence.lead):
            return True
        names = self._names()
        if names and all(name not in said or wording.is_only_spelt_like(name, sentence) for name in names):
            return True
        means_it = score >= _SURE and group[0].nearness is not None
        if names and not means_it and all(grammar.names_a_thing(sentence, name, wording) for name in names):
            return True
        if score < _SURE and self._only_names_it(sentence, said) and any(word.term in TIES for word in wording.words):
            return True
        if group[0].nearness is None:
            is_enough = (
                len(said) > 1
                or self._has_technical_word(group)
                or self._is_tied(sentence)
                or (said == wording.words and any(not word.is_common for word in said))
            )
            return not (is_enough and self._has_key(said) and grammar.is_personal(sentence))
        # The same frame around something else: "I'm allergic to cats", for "Is allergic to peanuts".
        return bool(said) and not self._has_key(said) and score < _SURE


def _are_many(words: list[Word]) -> bool:
    return len(words) >= _MANY_WORDS and any(word.weight > EVERYDAY_WEIGHT for word in words)
