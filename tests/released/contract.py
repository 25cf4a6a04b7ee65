"""What programs may rely on, a line each. `python -m tests.released.contract` adds new lines to contract.txt."""

import dataclasses
import importlib
import inspect
from collections.abc import Iterator
from pathlib import Path

from keepmind import KeepmindError, Memory
from keepmind.conversation import Conversations
from keepmind.facts.collection import Facts
from keepmind.facts.hits import Hits
from keepmind.recall.values import ScoreParts
from keepmind.server import create_app
from scripts import reference

FILE = Path(__file__).with_name("contract.txt")
MODULES = ("keepmind", "keepmind.agent", "keepmind.server", "keepmind.sync", "keepmind.testing", "keepmind.transfer")
# Reached through other objects, and never imported by name.
RETURNED = (Conversations, Facts, Hits, ScoreParts)
# How the packages work with each other; these may change.
INTERNAL = {"Caller.recall_within", "Facts.ledger", "Facts.snapshot", "Memory.searcher"}
INTERNAL |= {f"{name}.__init__" for name in ("Caller", "Conversation", "Conversations", "Facts")}


def _arguments(name, function) -> Iterator[str]:
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name not in ("self", "cls"):
            yield f"{name}({each.name})"
            if each.kind is each.POSITIONAL_OR_KEYWORD:
                yield f"{name}({each.name}) is argument {position}"
            if each.default is not each.empty:
                yield f"{name}({each.name}) is optional"


def _members(name, value) -> Iterator[str]:
    yield name
    if inspect.isfunction(value):
        yield from _arguments(name, value)
    elif inspect.isclass(value):
        if issubclass(value, KeepmindError):
            yield f"{name} has the code {value.code}"
        if is_value := dataclasses.is_dataclass(value):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(value))
        for key, member in vars(value).items():
            is_public = not key.startswith(("_", "model_", "settings_")) or (key == "__init__" and not is_value)
            if is_public and f"{value.__name__}.{key}" not in INTERNAL:
                yield from _members(f"{name}.{key}", member)


def _python() -> Iterator[str]:
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield from _members(f"{module.__name__}.{name}", getattr(module, name))
    for kind in RETURNED:
        yield from _members(kind.__name__, kind)


def _command_line() -> Iterator[str]:
    for name, command in reference.commands().items():
        yield from (f"{name} {option}" for each in command.params for option in (*each.opts, *each.secondary_opts))


def _routes() -> Iterator[str]:
    with Memory(":memory:", {"recall": {"encoder": "none"}}) as memory:
        paths = create_app(memory).openapi()["paths"]
    for path, operations in paths.items():
        for method, operation in operations.items():
            yield f"{method.upper()} {path}"
            yield from (f"{method.upper()} {path} takes {each['name']}" for each in operation.get("parameters", ()))


def current() -> set[str]:
    settings = (key for key, _ in reference.settings())
    parts = {"python": _python(), "command": _command_line(), "setting": settings, "route": _routes()}
    return {f"{kind} {line}" for kind, lines in parts.items() for line in lines}


def released() -> set[str]:
    return set(FILE.read_text().splitlines()) if FILE.exists() else set()


if __name__ == "__main__":
    FILE.write_text("".join(f"{line}\n" for line in sorted(released() | current())))
