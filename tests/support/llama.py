"""A real llama.cpp server with a very small real model, converted once and kept in the user's cache folder."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import platformdirs

from tests.support.programs import free_port, require, wait_for

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def llama_server(window):
    """Yield the `model` settings of a server whose context holds `window` tokens."""
    program = require("llama-server")
    port = free_port()
    command = [program, "-m", model_file(), "--host", "127.0.0.1", "--port", str(port), "-c", str(window)]
    command += ["--jinja", "--parallel", "1", "--threads", "1", "--temp", "0"]
    # Threads that spin for each other are far slower than one, when other tests share the cores.
    env = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: server.poll() is not None or _is_ready(port), 120)
            assert server.poll() is None, "llama-server did not start"
            yield {"name": "openai-compatible:smollm2", "base_url": f"http://127.0.0.1:{port}/v1", "timeout": 240}
        finally:
            server.kill()


def _is_ready(port):
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health").is_success
    except httpx2.TransportError:
        return False


def model_file():
    folder = platformdirs.user_cache_path("keepmind-tests", ensure_exists=True)
    target = folder / "smollm2-135m-instruct-q8.gguf"
    if not target.exists():
        with TemporaryDirectory(dir=folder) as scratch:
            _convert(Path(scratch) / target.name).replace(target)
    return target


def _convert(path):
    import gguf
    import ml_dtypes  # noqa: F401  The checkpoint is bfloat16, which NumPy learns from this import.
    import numpy as np
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(CHECKPOINT, f"{name}.json")).read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(path, arch="llama")
    for key, source in {
        "context_length": "max_position_embeddings",
        "block_count": "num_hidden_layers",
        "embedding_length": "hidden_size",
        "feed_forward_length": "intermediate_size",
        "attention.head_count": "num_attention_heads",
        "attention.head_count_kv": "num_key_value_heads",
    }.items():
        writer.add_uint32(f"llama.{key}", config[source])
    writer.add_float32("llama.attention.layer_norm_rms_epsilon", config["rms_norm_eps"])
    writer.add_float32("llama.rope.freq_base", config["rope_theta"])

    by_id = {number: piece for piece, number in tokenizer["model"]["vocab"].items()}
    special = {entry["id"] for entry in tokenizer["added_tokens"]}
    numbers = range(len(by_id))
    for key, value in {"model": "gpt2", "pre": "smollm"}.items():
        writer.add_string(f"tokenizer.ggml.{key}", value)
    for key, values in {
        "tokens": [by_id[number] for number in numbers],
        "token_type": [int(gguf.TokenType["CONTROL" if number in special else "NORMAL"]) for number in numbers],
        "merges": [" ".join(pair) if isinstance(pair, list) else pair for pair in tokenizer["model"]["merges"]],
    }.items():
        writer.add_array(f"tokenizer.ggml.{key}", values)
    for key in ("bos_token_id", "eos_token_id"):
        writer.add_uint32(f"tokenizer.ggml.{key}", config[key])
    writer.add_bool("tokenizer.ggml.add_bos_token", False)
    writer.add_string("tokenizer.chat_template", chat["chat_template"])

    # In each head llama.cpp wants the rows in the order 0, n/2, 1, n/2 + 1, … for its rotary embedding.
    head = config["hidden_size"] // config["num_attention_heads"]
    interleaved = np.array([row // 2 + row % 2 * (head // 2) for row in range(head)])
    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    with safe_open(hf_hub_download(CHECKPOINT, "model.safetensors"), framework="numpy") as weights:
        for name in weights.offset_keys():
            values = weights.get_tensor(name).astype("float32")
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                values = values[(np.arange(0, len(values), head)[:, None] + interleaved).ravel()]
            target = renamed.get_name(name.removesuffix(".weight")) + ".weight"
            if values.ndim == 2:
                writer.add_tensor(target, gguf.quantize(values, q8), raw_dtype=q8)
            else:
                writer.add_tensor(target, values)
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
    return path
