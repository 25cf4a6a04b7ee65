"""Finding, downloading and loading the encoder, and going on without it."""

import contextlib
import functools
import logging
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from keepmind.recall.encoding import conventions
from keepmind.recall.encoding.conventions import PLAIN, Conventions
from keepmind.settings import RecallSettings

if TYPE_CHECKING:
    from keepmind.recall.encoding.encoder import Encoder, Encoding

logger = logging.getLogger("keepmind")

_DEFAULT = RecallSettings().encoder
_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER_FILE = "tokenizer.json"
_PROBE_SECONDS = 15
_RETRY_SECONDS = 300
_CONSEQUENCE = "so recall matches keywords, not meaning."


class EncoderLoader:
    """The configured encoder, loaded on first use. Its failures are logged, never raised.

    Args:
        name: A name on the hub, a folder, or `none`.
        configured: The pooling and prefixes that the settings give. They override the model's own.

    Attributes:
        enabled: False if the settings ask for no encoder.
        may_download: If false, a model that is not on this machine counts as one that cannot be loaded.
        loaded: The encoder, once it has been loaded.
        notice: Why the encoder is not in use, or `None`.
    """

    def __init__(self, name: str, configured: Conventions | None = None) -> None:
        self.name = name
        self._configured = configured or Conventions()
        self.enabled = name.lower() != "none"
        self.notice = None if self.enabled else f"recall.encoder is none, {_CONSEQUENCE}"
        self.may_download = True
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
            if not download and not (_local_files(self.name) and _is_described(self.name)):
                return None
            with self._lock:
                if self.loaded is None and (retry or time.monotonic() >= self._retry_at):
                    self.loaded, self.notice = self._open(), None
        except Exception as error:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self.report("cannot be loaded", error)
        return self.loaded

    def _open(self) -> "Encoder":
        if (files := _local_files(self.name)) is None:
            if not self.may_download:
                raise FileNotFoundError("it has not been downloaded yet")
            files = _download(self.name)
        elif self.may_download and not _is_described(self.name):
            # An older release fetched only the model. With no network, that has to do.
            with contextlib.suppress(Exception):
                files = _download(self.name)
        model, tokenizer = files
        usage = conventions.conventions_of(self.name, tokenizer.parent, self._configured)
        return _load(model, tokenizer, usage, self.name == _DEFAULT and usage == PLAIN, model.stat().st_mtime_ns)

    def try_encode(
        self, texts: Sequence[str], *, download: bool = True, all_cores: bool = True, as_queries: bool = False
    ) -> "list[Encoding] | None":
        """Return an encoding for each text, or `None` if there is no working encoder."""
        if (encoder := self.get(download=download)) is None:
            return None
        try:
            encodings = encoder.encode(texts, all_cores=all_cores, as_queries=as_queries)
        except Exception as error:
            self.report("failed", error)
            return None
        self.notice = None
        return encodings

    def encode_query(self, text: str, *, download: bool = True) -> "Encoding | None":
        """Return the encoding to search with, or `None` if there is no working encoder or it cannot read the text."""
        encodings = self.try_encode([text], download=download, as_queries=True)
        if not (encodings and self.loaded and self.loaded.can_read(text, encodings[0])):
            return None
        return self.loaded.for_search(encodings[0])

    def report(self, what: str, error: Exception) -> None:
        """Set `notice`, and log it unless a failure has been logged already."""
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        told, self.notice = self.notice, f"The encoder {self.name} {what} ({cause}), {_CONSEQUENCE}"
        if told is None:
            logger.warning(self.notice)


@functools.lru_cache(maxsize=2)
def _load(model: Path, tokenizer: Path, usage: Conventions, is_default: bool, modified: int) -> "Encoder":
    """Load a model once for all stores in the process. `modified` is only there to be part of the cache key."""
    from keepmind.recall.encoding.encoder import Encoder

    return Encoder(model, tokenizer, usage, is_default=is_default)


def _local_files(name: str) -> tuple[Path, Path] | None:
    """The model and its tokenizer, from a folder or the hub's cache. Makes no request."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise FileNotFoundError("there is no such folder")
        _silence_hub()
        return _files_in(snapshot) if (snapshot := _cached_snapshot(name)) else None
    if files := _files_in(folder):
        return files
    raise FileNotFoundError(f"the folder needs {_TOKENIZER_FILE} and model.onnx")


def _cached_snapshot(name: str) -> Path | None:
    """By the cache's documented layout. Importing the hub client's own lookup takes as long as loading the model."""
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    main = folder / "refs" / "main"
    return folder / "snapshots" / main.read_text(encoding="ascii") if main.is_file() else None


def _describing_files(name: str) -> tuple[str, ...]:
    """The files in which a model on the hub may state its conventions. The default's are known."""
    return () if name == _DEFAULT or Path(name).expanduser().is_dir() else conventions.FILES


def _is_described(name: str) -> bool:
    """Whether those files have been asked for, which the last of them shows. Makes no request."""
    if not (files := _describing_files(name)):
        return True
    from huggingface_hub import try_to_load_from_cache

    return try_to_load_from_cache(name, files[-1]) is not None


def _files_in(folder: Path) -> tuple[Path, Path] | None:
    model = next((folder / name for name in _MODEL_FILES if (folder / name).is_file()), None)
    return (model, folder / _TOKENIZER_FILE) if model and (folder / _TOKENIZER_FILE).is_file() else None


def _download(name: str) -> tuple[Path, Path]:
    """Download the model and its tokenizer. The hub's client draws the progress bar."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    # With no network a download retries for half a minute; this fails at once.
    get_hf_file_metadata(hf_hub_url(name, _TOKENIZER_FILE), timeout=_PROBE_SECONDS)
    tokenizer = Path(hf_hub_download(name, _TOKENIZER_FILE))
    for file in _describing_files(name):
        _download_if_there(name, file)
    for file in _MODEL_FILES:
        if model := _download_if_there(name, file):
            return model, tokenizer
    raise FileNotFoundError("it has no ONNX model")


def _download_if_there(name: str, file: str) -> Path | None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return Path(hf_hub_download(name, file))
    except HfHubHTTPError as error:
        # By its status, because a mirror's answer lacks the header that makes this a `RemoteEntryNotFoundError`.
        if error.response.status_code != 404:
            raise
        return None


def _silence_hub() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants

    # The program around us may have imported the client first.
    constants.HF_HUB_DISABLE_TELEMETRY = True
