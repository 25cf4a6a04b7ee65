"""Comparing sentences with a fact by their meaning."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keepmind.forgetting.telling.grammar import in_first_person
from keepmind.forgetting.telling.wording import Sentence, Wording
from keepmind.recall.arrays import Floats
from keepmind.recall.encoding.encoder import Encoder, Encoding
from keepmind.recall.ranking.late import late_interaction

logger = logging.getLogger("keepmind")

# "I live in Lisbon" tells of "Alice lives in Lisbon" only if the speaker, who has no name, is Alice.
_MAYBE_ANOTHER = 0.25


class Nearness(NamedTuple):
    """How near one sentence is to one wording.

    Attributes:
        pooled: The cosine of the two as wholes.
        late: For each token of the wording, its best cosine with a token of the sentence, times its weight.
    """

    pooled: float
    late: Floats

    def score(self, *others: "Nearness") -> float:
        """Return the mean of both kinds. The tokens of other sentences may stand in where they are nearer."""
        alike = [each.late for each in (self, *others) if each.late.shape == self.late.shape]
        return (self.pooled + float(np.max(alike, axis=0).sum())) / 2


class EncodedWording(NamedTuple):
    """A wording's encoding as it is written, and as its person would say it."""

    written: Encoding
    spoken: Encoding


class Meaning:
    """The wordings that the encoder can read."""

    def __init__(self, encoder: Encoder, wordings: dict[Wording, EncodedWording]) -> None:
        self.encoder = encoder
        self.wordings = wordings

    def token_bits(self, passages: list[str]) -> list[bytes | None]:
        """Encode passages whose vectors are not stored yet."""
        return [each.sign_bits() if each else None for each in _encode(self.encoder, passages)]

    def rough_scores(self, passages: list[bytes | None]) -> dict[Wording, list[float]]:
        """Score passages by their token bits, without running the encoder. One that has none scores 0."""
        scores = np.zeros((len(self.wordings), len(passages)), np.float32)
        if known := [bits for bits in passages if bits]:
            for row, (written, _) in zip(scores, self.wordings.values(), strict=True):
                row[[bool(bits) for bits in passages]] = late_interaction(
                    written.tokens, _weights(written.tokens), known
                )
        return dict(zip(self.wordings, scores.tolist(), strict=True))

    def scores(self, sentences: Sequence[Sentence]) -> list[tuple[float, Wording] | None]:
        """Score what was written about a person, such as a summary's sentences, against the wordings as they stand.

        Each score comes with its wording. It is `None` for a sentence that the encoder cannot read.
        """
        found: list[tuple[float, Wording] | None] = []
        for encoding in _encode(self.encoder, [sentence.text for sentence in sentences]):
            scored = [
                (self._nearness(fact.written, encoding).score(), wording)
                for wording, fact in self.wordings.items()
                if encoding
            ]
            found.append(max(scored, key=lambda pair: pair[0], default=None))
        return found

    def compare(self, sentences: Sequence[Sentence]) -> list[dict[Wording, Nearness]]:
        """Compare each sentence with each wording. The result is empty for one that the encoder cannot read."""
        texts = [self._as_read(sentence) for sentence in sentences]
        distinct = list(dict.fromkeys(texts))
        encodings = dict(zip(distinct, _encode(self.encoder, distinct), strict=True))
        return [
            {wording: self._as_said(wording, sentence, encoding) for wording in self.wordings}
            if (encoding := encodings[text])
            else {}
            for sentence, text in zip(sentences, texts, strict=True)
        ]

    def _as_said(self, wording: Wording, sentence: Sentence, encoding: Encoding) -> Nearness:
        written, spoken = self.wordings[wording]
        if wording.names_speaker(sentence) or (wording.person and (sentence.speaker or wording.person.is_in(sentence))):
            return self._nearness(written, encoding)
        nearness = self._nearness(spoken, encoding)
        return nearness._replace(pooled=nearness.pooled - _MAYBE_ANOTHER) if wording.person else nearness

    def _as_read(self, sentence: Sentence) -> str:
        is_named = any(wording.names_speaker(sentence) for wording in self.wordings)
        return " ".join(filter(None, [f"{sentence.speaker}:" if is_named else "", sentence.lead, sentence.text]))

    def _nearness(self, fact: Encoding, sentence: Encoding) -> Nearness:
        best = np.einsum("ik,jk->ij", _unit(fact.tokens), _unit(sentence.tokens)).max(axis=1)
        cosines = self.encoder.calibrated(np.append(best, fact.pooled @ sentence.pooled))
        return Nearness(float(cosines[-1]), cosines[:-1] * _weights(fact.tokens))


def of(wordings: list[Wording], encoder: Encoder) -> Meaning | None:
    """Encode the wordings. Returns `None` if the encoder can read none of them."""
    encodings = _encode(encoder, [text for each in wordings for text in (each.text, in_first_person(each))])
    encoded = {
        wording: EncodedWording(written, spoken or written)
        for wording, written, spoken in zip(wordings, encodings[::2], encodings[1::2], strict=True)
        if written
    }
    return Meaning(encoder, encoded) if encoded else None


def _encode(encoder: Encoder, texts: list[str]) -> list[Encoding | None]:
    try:
        encodings = encoder.encode(texts, all_cores=True)
    except Exception as error:
        logger.warning("The encoder failed (%s), so forgetting goes by words, not meaning.", type(error).__name__)
        return [None] * len(texts)
    return [each if encoder.can_read(text, each) else None for text, each in zip(texts, encodings, strict=True)]


def _weights(tokens: Floats) -> Floats:
    """A token that says more has a longer vector."""
    lengths = np.linalg.norm(tokens, axis=1)
    return lengths / lengths.sum()  # type: ignore[no-any-return]


def _unit(tokens: Floats) -> Floats:
    return tokens / np.maximum(np.linalg.norm(tokens, axis=1, keepdims=True), 1e-9)  # type: ignore[no-any-return]
