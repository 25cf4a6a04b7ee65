"""Finding the statements in a user's passages."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from keepmind.recall.sentences import Span, sentence_spans
from keepmind.recall.statements import patterns
from keepmind.recall.statements.classifier import CHECKSUM, classifier_for, token_signs
from keepmind.store.callers import CallerState

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder, Encoding

BY_PATTERNS = f"patterns {patterns.VERSION}"
_SHORTEST, _LONGEST = 8, 500
# The classifier's scores: for a sentence to get a vector of its own, to be a statement, and to be an instruction.
_WORTH_A_LOOK, _LASTING, _INSTRUCTION = -0.16, 0.0, 0.1
# A long sentence costs more to encode, so it must look this much better for each character.
_COST_OF_A_CHARACTER = 0.002
# What a pattern's match adds to the score.
_PATTERN = 0.6
_CODE_OR_QUOTE = re.compile(r"```.*?(?:```|\Z)|^>[^\n]*", re.DOTALL | re.MULTILINE)
_CODE = re.compile(r"[{}=|\\]|^[#/]")


class UserPassage(NamedTuple):
    """A passage of a user's message.

    Attributes:
        number: Its number in the store.
        text: The whole message.
        span: Where it stands in `text`.
        bits: The sign bits of its tokens, if it has been encoded.
    """

    number: int
    text: str
    span: Span
    bits: bytes | None = None


class Recognised(NamedTuple):
    """A statement, as it is stored.

    Attributes:
        number: Its passage's.
        span_start: Where it starts in the message's text.
        span_end: Where it ends.
        is_instruction: 1 if it says how to answer, else 0.
        sureness: How surely it is lasting, in hundredths. Most lie between 10 and 200.
        pooled: Its int8 vector, or nothing if no encoder could read it.
    """

    number: int
    span_start: int
    span_end: int
    is_instruction: int
    sureness: int
    pooled: bytes


class _Sentence(NamedTuple):
    number: int
    span: Span
    text: str
    about_user: bool
    instruction: bool


def identity_of(encoder: "Encoder | None") -> str:
    """A name that changes whenever other statements or other vectors would result."""
    return f"{encoder.identity} {CHECKSUM:08x} {BY_PATTERNS}" if encoder else BY_PATTERNS


def progress(state: CallerState, encoder: "Encoder | None") -> tuple[int, int]:
    """Return the last passage whose statements are stored, and the last one for which they can be stored now."""
    done = state.recognised if state.recogniser == identity_of(encoder) else 0
    if encoder:
        return done, state.encoded if state.encoder == encoder.identity else 0
    # What an encoder recognised is better, so a process without one leaves it alone.
    return (state.recognised,) * 2 if state.recogniser[:1].isdigit() else (done, state.passages)


def recognise(
    passages: Sequence[UserPassage], encoder: "Encoder | None", *, thorough: bool = False, all_cores: bool = False
) -> list[Recognised]:
    """Return the statements in these passages.

    Encoding each sentence would double the cost of indexing. So a sentence gets a vector only if a pattern matches it,
    or if its tokens in the passage's encoding look lasting. With `thorough`, so do all the sentences of
    a passage that has no encoding yet.
    """
    candidates = []
    split = [(passage, sentence_spans(passage.text, *passage.span)) for passage in passages]
    encoded = [(passage, spans) for passage, spans in split if passage.bits and spans]
    looks = iter(_worth_a_look(encoded, encoder) if encoder and encoded else ())
    for passage, spans in split:
        promising = [next(looks) if encoder and passage.bits else thorough for _ in spans]
        for sentence, looks_lasting in _sentences(passage, spans, promising):
            if sentence.about_user or sentence.instruction or (looks_lasting and encoder):
                candidates.append(sentence)
    if encoder is None:
        return [_by_patterns(each) for each in candidates]
    if not (texts := [each.text for each in candidates]):
        return []
    encodings = encoder.encode(texts, all_cores=all_cores)
    scores = classifier_for(encoder).scores(np.array([each.pooled for each in encodings]), texts).tolist()
    judged = zip(candidates, encodings, scores, strict=True)
    return list(filter(None, (_judged(sentence, encoding, score, encoder) for sentence, encoding, score in judged)))


def _sentences(passage: UserPassage, spans: list[Span], flags: list[bool]) -> Iterator[tuple[_Sentence, bool]]:
    """The sentences that can be the user's own words, each with its flag. Code and quotations cannot."""
    text = passage.text
    foreign = [match.span() for match in _CODE_OR_QUOTE.finditer(text, 0, passage.span[1])]
    for (start, end), flag in zip(spans, flags, strict=True):
        said = text[start:end]
        if _SHORTEST <= len(said) <= _LONGEST and not any(first <= start < last for first, last in foreign):
            marks = patterns.is_about_user(said), patterns.is_instruction(said)
            yield _Sentence(passage.number, (start, end), said, *marks), flag and not _CODE.search(said)


def _worth_a_look(split: list[tuple[UserPassage, list[Span]]], encoder: "Encoder") -> list[bool]:
    """Judge each sentence by the mean of its tokens' signs. Its share of the characters says which tokens those are."""
    classifier, sums = classifier_for(encoder), []
    for passage, spans in split:
        signs, (start, end) = token_signs(passage.bits or b"", len(classifier.centre)), passage.span
        firsts = [(first - start) * len(signs) // (end - start) for first, _ in spans]
        sums += [signs[first : max(last, first + 1)].sum(axis=0) for first, last in pairwise([*firsts, len(signs)])]
    texts = [passage.text[slice(*span)] for passage, spans in split for span in spans]
    scores = classifier.rough_scores(np.array(sums), texts).tolist()
    return [score - _COST_OF_A_CHARACTER * len(text) > _WORTH_A_LOOK for score, text in zip(scores, texts, strict=True)]


def _by_patterns(sentence: _Sentence) -> Recognised:
    return Recognised(sentence.number, *sentence.span, int(sentence.instruction), int(100 * _PATTERN), b"")


def _judged(sentence: _Sentence, encoding: "Encoding", scores: list[float], encoder: "Encoder") -> Recognised | None:
    matched = sentence.about_user or sentence.instruction
    if not encoder.can_read(sentence.text, encoding):
        return _by_patterns(sentence) if matched else None
    lasting, instructing = scores
    if not matched and (lasting < _LASTING or sentence.text.endswith("?")):
        return None
    is_instruction = sentence.instruction or instructing > _INSTRUCTION
    sureness = round(100 * (lasting + _PATTERN * matched))
    return Recognised(sentence.number, *sentence.span, int(is_instruction), sureness, encoding.quantised().tobytes())
