"""How a model wants to be used: its pooling, and the prefixes that tell it a query from a passage."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

POOLING_FILE, PROMPTS_FILE, CONFIG_FILE = "1_Pooling/config.json", "config_sentence_transformers.json", "config.json"
# Every model has the last of these.
FILES = (POOLING_FILE, PROMPTS_FILE, CONFIG_FILE)
_POOLINGS = {
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",
    "cls_token": "cls",
    "max_tokens": "max",
    "lasttoken": "last",
}


class Conventions(NamedTuple):
    """A field is `None` where the source has nothing to say. `pooling` is `mean`, `cls`, `max` or `last`."""

    pooling: str | None = None
    query_prefix: str | None = None
    passage_prefix: str | None = None


PLAIN = Conventions("mean", "", "")
# Models whose files leave these out, or whose ONNX builds come without those files.
_FAMILIES = {
    re.compile(r"(?<![a-z\d])e5[-_](?:small|base|large)(?!.*instruct)"): Conventions("mean", "query: ", "passage: "),
    re.compile(r"(?<![a-z\d])bge[-_](?:small|base|large|m3)"): Conventions("cls"),
}


def conventions_of(name: str, folder: Path, configured: Conventions) -> Conventions:
    """Take each field from the first source that has it: the settings, the model's files, its family, or `PLAIN`.

    Raises:
        ValueError: One of the files cannot be read, or names a pooling that is not supported.
    """
    names = f"{Path(name).name} {_read(folder / CONFIG_FILE).get('_name_or_path', '')}".lower()
    prompts = _read(folder / PROMPTS_FILE).get("prompts") or {}
    stated = Conventions(
        configured.pooling or _pooling(_read(folder / POOLING_FILE)),
        prompts.get("query") or None,
        prompts.get("passage") or prompts.get("document") or None,
    )
    sources = [configured, stated, *(known for pattern, known in _FAMILIES.items() if pattern.search(names)), PLAIN]
    return Conventions(*(next(each for each in field if each is not None) for field in zip(*sources, strict=True)))


def _pooling(config: dict[str, Any]) -> str | None:
    modes = [key.removeprefix("pooling_mode_") for key, on in config.items() if "pooling_mode_" in key and on is True]
    if isinstance(named := config.get("pooling_mode"), str):
        modes = [named]
    if not modes:
        return None
    if len(modes) > 1 or (pooling := _POOLINGS.get(modes[0], modes[0])) not in _POOLINGS.values():
        raise ValueError(f"its pooling, {' and '.join(modes)}, is not supported; set recall.pooling")
    return pooling


def _read(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise ValueError(f"its {path.name} is not a JSON object")
    return found
