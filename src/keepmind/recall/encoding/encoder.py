"""The ONNX sentence encoder."""

import itertools
import json
import os
import threading
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import tokenizers

from keepmind.jobs import forking
from keepmind.recall.arrays import Floats, Ints
from keepmind.recall.encoding.calibration import PASSAGES, QUERIES, Calibration, on_default_scale
from keepmind.recall.encoding.conventions import PLAIN, Conventions
from keepmind.recall.encoding.reading import Vocabulary

_MOST_TOKENS = 256
_MOST_CHARS = 2_000
_BATCH_TOKENS = 320
_THREADS = min(8, os.cpu_count() or 1)
_POOLINGS: dict[str | None, Callable[[Floats], Floats]] = {
    "mean": lambda tokens: tokens.sum(axis=0),
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "last": lambda tokens: tokens[-1],
}


class Encoding(NamedTuple):
    """What the encoder makes of one text. `tokens` and `pieces` leave out the prefix and the start and end markers.

    Attributes:
        pooled: One unit vector for the whole text.
        tokens: A vector for each token.
        pieces: Each token's id in the vocabulary.
    """

    pooled: Floats
    tokens: Floats
    pieces: Ints

    def quantised(self) -> Ints:
        """Return the pooled vector as int8."""
        return np.rint(self.pooled * (127 / max(np.abs(self.pooled).max(), 1e-9))).astype(np.int8)

    def sign_bits(self) -> bytes:
        """Return the token vectors with one bit for each number."""
        return np.packbits(self.tokens > 0, axis=1).tobytes()

    def distinct_pieces(self) -> Ints:
        """Return the word pieces, sorted and without repeats."""
        return np.array(sorted(set(self.pieces.tolist())), np.uint32)


class Encoder:
    """A loaded model and its tokenizer. Threads may share it.

    Args:
        model: The ONNX file.
        tokenizer: Its `tokenizer.json`.
        conventions: Its pooling and prefixes.
        is_default: Whether it is the model for which all thresholds are set.

    Attributes:
        identity: The vectors' width, the files' checksums, and any conventions that change a passage's vectors. Vectors
            of different identities cannot be compared.
    """

    def __init__(
        self, model: Path, tokenizer: Path, conventions: Conventions = PLAIN, *, is_default: bool = False
    ) -> None:
        self.model = model
        self.conventions = conventions
        self.is_default = is_default
        self._reset_free_cores()
        forking.watch(self, lambda _: None, Encoder._reset_free_cores)
        self.session = start_session(str(model))
        self._inputs = [each.name for each in self.session.get_inputs()]
        self._output = self.session.get_outputs()[0].name
        self._tokenizer = _load_tokenizer(tokenizer)
        unknown = {self._tokenizer.token_to_id(name) for name in ("[UNK]", "<unk>")}
        self._vocabulary = Vocabulary(lambda text: self.tokenise(text)[1:-1], unknown)
        width = len(self.encode(["probe"])[0].pooled)
        self.identity = f"{width}:{_checksum(model):08x}:{_checksum(tokenizer):08x}"
        if (usage := (conventions.pooling, conventions.passage_prefix)) != (PLAIN.pooling, PLAIN.passage_prefix):
            self.identity += f":{zlib.crc32(json.dumps(usage).encode()):08x}"

    def _reset_free_cores(self) -> None:
        # More runs at once than cores gain nothing, and the runtime never gives back the memory that they took.
        self._free_cores = threading.Semaphore(_THREADS)

    def tokenise(self, text: str) -> list[int]:
        """Return the token ids of the text's beginning, with the start and end markers."""
        ids = list(self._tokenizer.encode(text[:_MOST_CHARS]).ids)
        return ids if len(ids) <= _MOST_TOKENS else [*ids[: _MOST_TOKENS - 1], ids[-1]]

    def can_read(self, text: str, encoding: Encoding) -> bool:
        """Tell whether the encoding says anything about the text's meaning: not if the model lacks its language."""
        return self._vocabulary.covers(text[:_MOST_CHARS].strip(), encoding.pieces.tolist())

    def calibrated(self, cosines: Floats) -> Floats:
        """Put cosines between pooled vectors on the default encoder's scale, for which all thresholds are set."""
        return cosines if self.is_default else on_default_scale(cosines, self.calibration.plain)

    def for_search(self, query: Encoding) -> Encoding:
        """Return a query's encoding as a search uses it. Its cosines then need `calibrated_for_search`."""
        return query if self.is_default else query._replace(pooled=self.calibration.centre(query.pooled))

    def calibrated_for_search(self, cosines: Floats) -> Floats:
        """Like `calibrated`, for the cosines of a query from `for_search`."""
        return cosines if self.is_default else on_default_scale(cosines, self.calibration.centred)

    @cached_property
    def calibration(self) -> Calibration:
        """What this model makes of a few fixed texts. It is measured on first use."""
        sides = (self.encode(QUERIES, as_queries=True), self.encode(PASSAGES), self.encode(PASSAGES, as_queries=True))
        return Calibration(*(np.array([each.pooled for each in side]) for side in sides))

    def encode(self, texts: Sequence[str], *, all_cores: bool = False, as_queries: bool = False) -> list[Encoding]:
        """Return an encoding for each text, in order. The texts are passages, unless `as_queries` is set."""
        prefix = (self.conventions.query_prefix if as_queries else self.conventions.passage_prefix) or ""
        ids = [self.tokenise(prefix + text) for text in texts]
        run = partial(self._run, first=len(self.tokenise(prefix.rstrip())) - 1 if prefix else 1)
        # Texts of one length go together, so that little is spent on padding.
        order = sorted(range(len(ids)), key=lambda index: -len(ids[index]))
        batches, start = [], 0
        while start < len(order):
            size = max(1, _BATCH_TOKENS // max(len(ids[order[start]]), 1))
            batches.append([ids[index] for index in order[start : start + size]])
            start += size
        if all_cores and len(batches) > 1:
            with ThreadPoolExecutor(_THREADS) as pool:
                results = list(pool.map(run, batches))
        else:
            results = list(map(run, batches))
        done = dict(zip(order, itertools.chain.from_iterable(results), strict=True))
        return [done[index] for index in range(len(ids))]

    def feed(self, batch: list[list[int]]) -> dict[str, Ints]:
        """The model's inputs for a batch whose longest text is first."""
        ids, mask, types = np.zeros((3, len(batch), len(batch[0])), np.int64)
        for row, each in enumerate(batch):
            ids[row, : len(each)], mask[row, : len(each)] = each, 1
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
        return {name: given[name] for name in self._inputs}

    def _run(self, batch: list[list[int]], first: int) -> list[Encoding]:
        """Encode one batch. `first` is where each text's own tokens begin, after the start marker and the prefix."""
        with self._free_cores:
            outputs = self.session.run([self._output], self.feed(batch))[0]
        if outputs.ndim != 3:
            raise ValueError("the model's first output must hold a vector for each token")
        encodings = []
        for ids, output in zip(batch, outputs, strict=True):
            pooled = _POOLINGS[self.conventions.pooling](output[: len(ids)])
            # A passage always keeps a token, even if it ran together with the prefix.
            own = slice(max(1, min(first, len(ids) - 2)), len(ids) - 1)
            unit = pooled / max(float(pooled @ pooled) ** 0.5, 1e-9)
            encodings.append(Encoding(unit, output[own], np.array(ids[own], np.int64)))
        return encodings


def start_session(model: str | bytes) -> Any:
    """Start ONNX Runtime on one thread, for a model given as a path or as bytes."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Threads inside one run wait on each other, which makes it ten times slower on a busy machine.
    options.intra_op_num_threads = 1
    # Otherwise the runtime keeps a memory plan for every shape of input that it has seen.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _load_tokenizer(path: Path) -> Any:
    loaded: Any = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(loaded, "compile"):  # From tokenizers 1.0 on.
        loaded.padding = loaded.truncation = None
        return loaded.compile()
    loaded.no_padding()
    loaded.no_truncation()
    return loaded


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return total
