"""Finding, downloading and loading the encoder, and going on without it."""

import functools
import logging
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder, Encoding

logger = logging.getLogger("keepmind")

_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER_FILE = "tokenizer.json"
_PROBE_SECONDS = 15
_RETRY_SECONDS = 300
_CONSEQUENCE = "so recall matches keywords, not meaning."


class EncoderLoader:
    """The configured encoder, loaded on first use. Its failures are logged, never raised.

    Attributes:
        enabled: False if the settings ask for no encoder.
        loaded: The encoder, once it has been loaded.
        notice: Why the encoder is not in use, or `None`.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.enabled = name.lower() != "none"
        self.notice = None if self.enabled else f"recall.encoder is none, {_CONSEQUENCE}"
        self.loaded: Encoder | None = None
        self._lock = threading.Lock()
        self._retry_at = 0.0

    def get(self, *, download: bool = True, retry: bool = False) -> "Encoder | None":
        """Return the encoder, loading it if need be, or `None` if there is none.

        Args:
            download: Whether a model that is not on this machine may be downloaded.
            retry: Try again now, even if loading failed a moment ago.
        """
        if self.loaded or not self.enabled:
            return self.loaded
        try:
            # Checked before the lock, which another thread may hold for a whole download.
            if not download and _local_files(self.name) is None:
                return None
            with self._lock:
                if self.loaded is None and (retry or time.monotonic() >= self._retry_at):
                    model, tokenizer = _local_files(self.name) or _download(self.name)
                    self.loaded, self.notice = _load(model, tokenizer, model.stat().st_mtime_ns), None
        except Exception as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self.report("cannot be loaded", error)
        return self.loaded

    def try_encode(
        self, texts: Sequence[str], *, download: bool = True, all_cores: bool = True
    ) -> "list[Encoding] | None":
        """Return an encoding for each text, or `None` if there is no working encoder."""
        if (encoder := self.get(download=download)) is None:
            return None
        try:
            encodings = encoder.encode(texts, all_cores=all_cores)
        except Exception as error:
            self.report("failed", error)
            return None
        self.notice = None
        return encodings

    def encode_query(self, text: str, *, download: bool = True) -> "Encoding | None":
        """Return the encoding, or `None` if there is no working encoder or it cannot read the text."""
        encodings = self.try_encode([text], download=download)
        return encodings[0] if encodings and self.loaded and self.loaded.can_read(text, encodings[0]) else None

    def report(self, what: str, error: Exception) -> None:
        """Set `notice`, and log it unless a failure has been logged already."""
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        told, self.notice = self.notice, f"The encoder {self.name} {what} ({cause}), {_CONSEQUENCE}"
        if told is None:
            logger.warning(self.notice)


@functools.lru_cache(maxsize=2)
def _load(model: Path, tokenizer: Path, modified: int) -> "Encoder":
    """Load a model once for all stores in the process. `modified` is only there to be part of the cache key."""
    from keepmind.recall.encoding.encoder import Encoder

    return Encoder(model, tokenizer)


def _local_files(name: str) -> tuple[Path, Path] | None:
    """The model and its tokenizer, from a folder or the hub's cache. Makes no request."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise FileNotFoundError("there is no such folder")
        _silence_hub()
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(name, _TOKENIZER_FILE)
        return _files_in(Path(cached).parent) if isinstance(cached, str) else None
    if files := _files_in(folder):
        return files
    raise FileNotFoundError(f"the folder needs {_TOKENIZER_FILE} and model.onnx")


def _files_in(folder: Path) -> tuple[Path, Path] | None:
    model = next((folder / name for name in _MODEL_FILES if (folder / name).is_file()), None)
    return (model, folder / _TOKENIZER_FILE) if model and (folder / _TOKENIZER_FILE).is_file() else None


def _download(name: str) -> tuple[Path, Path]:
    """Download the model and its tokenizer. The hub's client draws the progress bar."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import RemoteEntryNotFoundError

    # With no network a download retries for half a minute; this fails at once.
    get_hf_file_metadata(hf_hub_url(name, _TOKENIZER_FILE), timeout=_PROBE_SECONDS)
    tokenizer = Path(hf_hub_download(name, _TOKENIZER_FILE))
    for file in _MODEL_FILES:
        try:
            return Path(hf_hub_download(name, file)), tokenizer
        except RemoteEntryNotFoundError:
            continue
    raise FileNotFoundError("it has no ONNX model")


def _silence_hub() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants

    # The program around us may have imported the client first.
    constants.HF_HUB_DISABLE_TELEMETRY = True
