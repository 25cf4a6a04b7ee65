"""Telling lasting sentences from passing ones, with a kernel ridge regression on `examples.txt`."""

import contextlib
import functools
import hashlib
import os
import zlib
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import TYPE_CHECKING, NamedTuple
from zipfile import BadZipFile

import numpy as np
import platformdirs

from keepmind.recall.arrays import Floats
from keepmind.recall.statements.grammar import MARKS, marks_of

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder

_EXAMPLES = resources.files(__package__).joinpath("examples.txt").read_text(encoding="utf-8")
_RIDGE, _ROUGH_RIDGE = 0.15, 4.0
# How much a grammatical mark weighs, against a vector of length 1.
_MARK = 0.35
CHECKSUM = zlib.crc32(repr((_EXAMPLES, MARKS, _RIDGE, _ROUGH_RIDGE, _MARK)).encode())


class Classifier(NamedTuple):
    """Scores sentences. A score is near 1 for yes, and near -1 for no.

    Attributes:
        usual: The examples' mean labels.
        centre: The mean of the examples' vectors.
        spread: Their spread. Some encoders crowd all their vectors together, so it is divided out.
        examples: The examples' features.
        weights: Each example's weight in the two scores.
        rough_weights: The linear weights of the first guess.
        rough_offset: What is added to the first guess.
    """

    usual: Floats
    centre: Floats
    spread: Floats
    examples: Floats
    weights: Floats
    rough_weights: Floats
    rough_offset: Floats

    def scores(self, vectors: Floats, sentences: Sequence[str]) -> Floats:
        """Return a row for each sentence: how lasting it is, and how much it is an instruction."""
        likeness = _likeness(_features((vectors - self.centre) / self.spread, sentences), self.examples)
        scores: Floats = np.einsum("ij,jk->ik", likeness, self.weights) + self.usual
        return scores

    def rough_scores(self, signs: Floats, sentences: Sequence[str]) -> Floats:
        """Guess how lasting each sentence is from the sum of its tokens' signs. This needs no vector of its own."""
        scores: Floats = np.einsum("ij,j->i", _features(_unit(signs), sentences), self.rough_weights)
        return scores + self.rough_offset


@functools.lru_cache(maxsize=2)
def classifier_for(encoder: "Encoder") -> Classifier:
    """The classifier for this encoder's vectors. Fitting takes a second, so it is kept in the user's cache folder."""
    name = hashlib.sha256(f"{encoder.identity} {CHECKSUM}".encode()).hexdigest()[:16]
    path = platformdirs.user_cache_path("keepmind", appauthor=False) / f"statements-{name}.npz"
    with contextlib.suppress(OSError, EOFError, ValueError, BadZipFile), path.open("rb") as file:
        return Classifier(**np.load(file))
    classifier = _fitted(encoder)
    # A folder that cannot be written costs only time.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(unfinished := path.with_suffix(f".{os.getpid()}.npz"), **classifier._asdict())
        unfinished.replace(path)
    return classifier


def _fitted(encoder: "Encoder") -> Classifier:
    sections, sentences = zip(*_examples(), strict=True)
    encodings = encoder.encode(sentences)
    labels = np.where([(name != "passing", name == "how_to_answer") for name in sections], 1.0, -1.0)
    labels -= (usual := labels.mean(axis=0))

    vectors = np.array([each.pooled for each in encodings])
    centre, spread = vectors.mean(axis=0), np.sqrt(vectors.var(axis=0).sum())
    examples = _features((vectors - centre) / spread, sentences)
    weights = _solved(_likeness(examples, examples), labels, _RIDGE)

    signs = _unit(np.array([token_signs(each.sign_bits(), len(centre)).sum(axis=0) for each in encodings]))
    rough = _features(signs, sentences)
    scale = np.ones(rough.shape[1], np.float32)
    scale[: len(centre)] = 1 / np.sqrt(signs.var(axis=0).sum())
    centred = (rough - rough.mean(axis=0)) * scale
    rough_weights = centred.T @ _solved(centred @ centred.T, labels[:, 0], _ROUGH_RIDGE) * scale
    rough_offset = usual[0] - rough.mean(axis=0) @ rough_weights
    return Classifier(usual, centre, spread, examples, weights, rough_weights, rough_offset)


def _features(vectors: Floats, sentences: Sequence[str]) -> Floats:
    return np.hstack([vectors, _MARK * marks_of(sentences)])


def _likeness(features: Floats, examples: Floats) -> Floats:
    """A Gaussian kernel between each row and each example."""
    lengths = np.square(features).sum(axis=1)[:, None] + np.square(examples).sum(axis=1)
    likeness: Floats = np.exp(np.einsum("ij,kj->ik", features, examples) - lengths / 2)
    return likeness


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
