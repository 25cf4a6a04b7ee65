"""mem0's side of `benchmarks.against_mem0`. It runs in mem0's own environment and does not import keepmind.

It reads its job as JSON from standard input, and prints JSON.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

scratch = tempfile.TemporaryDirectory()
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=scratch.name, ORT_DISABLE_TELEMETRY="1", HF_HUB_OFFLINE="1")

import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402
import tokenizers  # noqa: E402
from fastembed.sparse.bm25 import Bm25  # noqa: E402
from mem0 import Memory  # noqa: E402
from spacy.lang.en.stop_words import STOP_WORDS  # noqa: E402


class SameEncoder:
    """keepmind's model file, mean-pooled, behind mem0's interface."""

    def __init__(self, model):
        self.session = onnxruntime.InferenceSession(model)
        self.tokenizer = tokenizers.Tokenizer.from_file(str(Path(model).parent.parent / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(256)

    def embed(self, text, memory_action=None):
        ids = np.array([self.tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pooled = self.session.run(None, feed)[0][0].mean(axis=0)
        return (pooled / np.linalg.norm(pooled)).tolist()

    def embed_batch(self, texts, memory_action=None):
        return [self.embed(text) for text in texts]


def main():
    job = json.load(sys.stdin)
    # Neither client is ever called: `infer=False` needs no language model, and the encoder is replaced.
    unused = {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}}
    store = {"provider": "qdrant", "config": {"path": f"{scratch.name}/qdrant", "embedding_model_dims": 384}}
    memory = Memory.from_config({"llm": unused, "embedder": unused, "vector_store": store})
    memory.embedding_model = SameEncoder(job["model"])
    memory.vector_store._bm25_encoder = Bm25("Qdrant/bm25", specific_model_path=scratch.name, stopwords=STOP_WORDS)

    started = time.perf_counter()
    for start in range(0, len(job["messages"]), 100):
        memory.add(job["messages"][start : start + 100], user_id="reader", infer=False)
    loading = time.perf_counter() - started

    options = {"top_k": 10, "filters": {"user_id": "reader"}}
    explained = memory.search(job["messages"][5]["content"], explain=True, **options)["results"][0]
    times = []
    for question in job["questions"]:
        started = time.perf_counter()
        memory.search(question, **options)
        times.append((time.perf_counter() - started) * 1000)
    memory.vector_store.client.close()
    print(json.dumps({"loading": loading, "searches": times, "explained": explained["score_details"]}))


if __name__ == "__main__":
    with scratch:
        main()
