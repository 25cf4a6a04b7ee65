"""What the two ends say beside arguments and results: where calls go, the greeting, and errors."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter

from keepmind.backend.remote.decoding import ResultDecoder
from keepmind.backend.remote.encoding import encode_result
from keepmind.backend.remote.operations import error_classes
from keepmind.errors import KeepmindError
from keepmind.settings import Settings

GREETING_PATH, CALL_PATH = "/api/remote/greeting", "/api/remote/call"
VERSION = 1
"""It changes only if an older end would misread a newer one. New operations and fields do not change it."""
PAGE_SIZE = 1_000
"""The most that one call may ask for."""
RECEIPT_SECONDS = 3_600
"""How long a server knows a call again. A client stops retrying long before."""

# Each is picked by name, so that a new secret setting cannot slip in.
_MODEL = {"name", "context_window"}
_SHOWN: Any = {
    **dict.fromkeys(("timezone", "facts", "token", "context"), True),
    "model": _MODEL,
    "models": {"__all__": _MODEL},
    "tools": {"disabled", "channels", "live"},
}


def write_settings(settings: Settings) -> dict[str, Any]:
    """The settings that handles read. They hold no key, no provider's address and no instructions."""
    return settings.model_dump(mode="json", include=_SHOWN)


def read_settings(shown: Mapping[str, Any]) -> Settings:
    """The rest are at their defaults: this machine's variables and files say nothing about the server."""
    types: dict[str, Any] = {name: field.annotation for name, field in Settings.model_fields.items() if name in shown}
    values: dict[str, Any] = {
        name: TypeAdapter(kind).validate_python(shown[name], extra="ignore") for name, kind in types.items()
    }
    return Settings.model_construct(**values)


def write_error(error: KeepmindError) -> dict[str, Any]:
    """What the usual error body lacks to make the same error again."""
    more = {name: value for name, value in vars(error).items() if name not in ("message", "param")}
    classes = [kind.__name__ for kind in type(error).__mro__ if issubclass(kind, KeepmindError)]
    return {"classes": classes, "attributes": encode_result(more)}


def read_error(body: Mapping[str, Any]) -> KeepmindError:
    """The error in a response. Those of the server's gate have only a code."""
    known, said = error_classes(), body["error"]
    named = [known[name] for name in body.get("classes", ()) if name in known]
    kind = next(iter(named + [each for each in known.values() if each.code == said["code"]]), KeepmindError)
    error = kind.__new__(kind)
    KeepmindError.__init__(error, str(said["message"]), param=said["param"])
    vars(error).update(ResultDecoder().decode(body.get("attributes", {})))
    if error.code != said["code"]:
        error.code = said["code"]
    return error
