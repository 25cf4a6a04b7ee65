"""Telling lasting sentences from passing ones by their vectors, with a kernel ridge regression on `examples.txt`."""

import functools
import zlib
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from keepmind.recall.arrays import Floats
from keepmind.recall.statements.grammar import marks_of

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder

_EXAMPLES = resources.files(__package__).joinpath("examples.txt").read_text(encoding="utf-8")
EXAMPLES_CHECKSUM = zlib.crc32(_EXAMPLES.encode())
_RIDGE, _ROUGH_RIDGE = 0.15, 4.0
# How much a grammatical mark weighs, against a vector of length 1.
_MARK = 0.35


class Classifier:
    """Scores sentences. A score is near 1 for yes, and near -1 for no."""

    def __init__(self, encoder: "Encoder") -> None:
        sections, sentences = zip(*_examples(), strict=True)
        encodings = encoder.encode(sentences)
        labels = np.where([(name != "passing", name == "how_to_answer") for name in sections], 1.0, -1.0)
        self._usual = labels.mean(axis=0)
        labels -= self._usual

        vectors = np.array([each.pooled for each in encodings])
        self.width = vectors.shape[1]
        self._scaling = _Scaling.of(vectors)
        self._examples = self._scaling.features(vectors, sentences)
        self._weights = _solved(self._likeness(self._examples), labels, _RIDGE)

        signs = np.array([token_signs(each.sign_bits(), self.width).sum(axis=0) for each in encodings])
        self._rough_scaling = _Scaling.of(_unit(signs))
        rough = self._rough_scaling.features(_unit(signs), sentences)
        self._rough_centre = rough.mean(axis=0)
        rough -= self._rough_centre
        self._rough_weights = rough.T @ _solved(rough @ rough.T, labels[:, 0], _ROUGH_RIDGE)

    def scores(self, vectors: Floats, sentences: Sequence[str]) -> Floats:
        """Return a row for each sentence: how lasting it is, and how much it is an instruction."""
        return self._likeness(self._scaling.features(vectors, sentences)) @ self._weights + self._usual  # type: ignore[no-any-return]

    def rough_scores(self, signs: Floats, sentences: Sequence[str]) -> Floats:
        """Guess how lasting each sentence is from the sum of its tokens' signs. This needs no vector of its own."""
        features = self._rough_scaling.features(_unit(signs), sentences) - self._rough_centre
        return np.einsum("ij,j->i", features, self._rough_weights) + self._usual[0]  # type: ignore[no-any-return]

    def _likeness(self, features: Floats) -> Floats:
        """A Gaussian kernel between each row and each example."""
        products = np.einsum("ij,kj->ik", features, self._examples)
        lengths = np.square(features).sum(axis=1)[:, None] + np.square(self._examples).sum(axis=1)
        return np.exp(products - lengths / 2)  # type: ignore[no-any-return]


class _Scaling(NamedTuple):
    """Some encoders crowd all their vectors together. This gives the examples of every encoder the same spread."""

    centre: Floats
    spread: float

    @classmethod
    def of(cls, vectors: Floats) -> "_Scaling":
        return cls(vectors.mean(axis=0), float(np.sqrt(vectors.var(axis=0).sum())))

    def features(self, vectors: Floats, sentences: Sequence[str]) -> Floats:
        return np.hstack([(vectors - self.centre) / self.spread, _MARK * marks_of(sentences)])


@functools.lru_cache(maxsize=2)
def classifier_for(encoder: "Encoder") -> Classifier:
    """Fit the classifier to this encoder's vectors. It takes about a second, once in a process."""
    return Classifier(encoder)


def token_signs(bits: bytes, width: int) -> Floats:
    """Unpack a text's stored sign bits: a row of 0.5 and -0.5 for each token."""
    packed = np.frombuffer(bits, np.uint8).reshape(-1, (width + 7) // 8)
    return np.unpackbits(packed, axis=1, count=width).astype(np.float32) - 0.5


def _solved(likeness: Floats, labels: Floats, ridge: float) -> Floats:
    return np.linalg.solve(likeness + ridge * np.eye(len(likeness)), labels).astype(np.float32)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)  # type: ignore[no-any-return]


def _examples() -> Iterator[tuple[str, str]]:
    section = ""
    for line in _EXAMPLES.splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            yield section, line
