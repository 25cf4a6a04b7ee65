"""What programs may rely on, a line each. `python -m tests.released.contract` adds new lines to contract.txt."""

import dataclasses
import importlib
import inspect
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from types import FunctionType

import keepmind
from keepmind import KeepmindError, Memory
from keepmind.server import create_app
from scripts import reference
from tests.released import samples

FILE = Path(__file__).with_name("contract.txt")
# Every name in the `__all__` of these is public.
MODULES = (
    "keepmind",
    "keepmind.agent",
    "keepmind.aio",
    "keepmind.context",
    "keepmind.server",
    "keepmind.sync",
    "keepmind.testing",
    "keepmind.transfer",
)
# Public names outside any such `__all__`.
NAMES = (
    "keepmind.__version__",
    "keepmind.facts.markdown.base_of",
    "keepmind.integrations.langchain.KeepmindMiddleware",
    "keepmind.integrations.openai_agents.KeepmindSession",
    "keepmind.integrations.openai_agents.memory_tools",
    "keepmind.integrations.pydantic_ai.KeepmindMemory",
)
# Programs build these dataclasses themselves, so the order of their fields and their defaults count too.
CONSTRUCTED = {"Budget", "ModelResponse", "Pause", "Sampling", "Tool", "ToolCall", "ToolResult", "ToolSpec"}
CONSTRUCTED |= {"TurnOptions", "Upload", "Usage"}
OPERATORS = {"__add__", "__enter__", "__eq__", "__exit__", "__getitem__", "__hash__", "__iter__", "__len__", "__str__"}
# How the packages work with each other; these may change.
INTERNAL = {"Caller.recall_within", "Facts.ledger", "Facts.snapshot", "Memory.searcher"}
INTERNAL |= {f"{name}.__init__" for name in ("Caller", "Conversation", "Conversations", "Facts")}
# The frameworks' own hooks, which the adapters fill in.
_HOOKS = ("wrap_model_call", "wrap_tool_call", "after_agent")
INTERNAL |= {f"KeepmindMiddleware.{prefix}{name}" for name in _HOOKS for prefix in ("", "a")} | {
    "KeepmindMemory.for_run"
}
# Pydantic's own, which `Settings` overrides.
INTERNAL |= {f"Settings.{name}" for name in ("model_config", "model_post_init", "settings_customise_sources")}


def _arguments(name, function) -> Iterator[str]:
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name not in ("self", "cls"):
            yield f"{name}({each.name})"
            if each.kind is each.POSITIONAL_OR_KEYWORD:
                yield f"{name}({each.name}) is argument {position}"
            if each.default is not each.empty:
                yield f"{name}({each.name}) is optional"


def _declared(kind) -> dict[str, object]:
    """What the class and its bases in keepmind define, the nearest winning. No property is evaluated."""
    ours = [base for base in reversed(kind.__mro__) if base.__module__.partition(".")[0] == "keepmind"]
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    members = {key: member for base in ours for key, member in vars(base).items()}
    return members | {field.name: None for field in fields}


def _class(name, kind, instance=None, *, is_exported=True) -> Iterator[str]:
    """An attribute, a field and a property all give the same line, so one may become another."""
    yield name
    label = name.rpartition(".")[2]
    if issubclass(kind, KeepmindError):
        yield f"{name} has the code {kind.code}"
        instance = instance or kind("A message.")
        bases = (key for key in keepmind.__all__ if getattr(keepmind, key) in kind.__mro__[1:])
        yield from (f"{name} is a {base}" for base in bases)
    if issubclass(kind, Sequence):
        yield f"{name} is a Sequence"
    is_constructed = is_exported and (label in CONSTRUCTED or not dataclasses.is_dataclass(kind))
    for key, member in (dict.fromkeys(getattr(instance, "__dict__", ())) | _declared(kind)).items():
        if f"{label}.{key}" in INTERNAL:
            continue
        if key in OPERATORS and member is not None:
            yield f"{name}.{key}"
        elif not key.startswith("_") or (key == "__init__" and is_constructed):
            yield from _value(f"{name}.{key}", getattr(member, "__func__", member))


def _value(name, value) -> Iterator[str]:
    yield name
    if inspect.isfunction(value):
        yield from _arguments(name, value)


def _exported() -> Iterator[tuple[str, object]]:
    in_modules = (f"{module}.{name}" for module in MODULES for name in importlib.import_module(module).__all__)
    for path in (*in_modules, *NAMES):
        module, _, name = path.rpartition(".")
        yield path, getattr(importlib.import_module(module), name)


def _python(memory, folder) -> Iterator[str]:
    instances = {type(each): each for each in samples.exported_instances(memory)}
    for name, value in _exported():
        yield from _class(name, value, instances.get(value)) if inspect.isclass(value) else _value(name, value)
    for label, instance in samples.returned(memory, folder).items():
        yield from _class(label, type(instance), instance, is_exported=False)


def _keys(name, value) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _keys(name, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{name}.{key}"
            # The keys inside these are data.
            if key not in ("archives", "content", "items", "metadata"):
                yield from _keys(f"{name}.{key}", item)


def _stored(memory, folder) -> Iterator[str]:
    for name, value in samples.stored_objects(memory, folder):
        yield from _keys(name, value)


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
    parts = {"command": _command_line(), "setting": settings, "route": _routes()}
    with tempfile.TemporaryDirectory() as scratch, samples.filled_store(folder := Path(scratch)) as memory:
        parts |= {"python": _python(memory, folder), "stored": _stored(memory, folder)}
        return {f"{kind} {line}" for kind, lines in parts.items() for line in lines}


def definitions() -> dict[str, object]:
    """The public classes and functions by name, with the classes' public methods and properties."""
    with tempfile.TemporaryDirectory() as scratch, samples.filled_store(folder := Path(scratch)) as memory:
        found = dict(_exported()) | {label: type(each) for label, each in samples.returned(memory, folder).items()}
    for name, kind in list(found.items()):
        for key, member in _declared(kind).items() if inspect.isclass(kind) else ():
            if not key.startswith("_") and f"{name.rpartition('.')[2]}.{key}" not in INTERNAL:
                found[f"{name}.{key}"] = getattr(member, "__func__", member)
    kinds = (type, FunctionType, property, cached_property)
    return {name: each for name, each in found.items() if isinstance(each, kinds)}


def released() -> set[str]:
    return set(FILE.read_text().splitlines()) if FILE.exists() else set()


if __name__ == "__main__":
    FILE.write_text("".join(f"{line}\n" for line in sorted(released() | current())))
