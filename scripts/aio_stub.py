"""Write the types of `keepmind.aio` from the handles' own signatures: `python scripts/aio_stub.py`."""

import ast
import inspect
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from keepmind import Memory
from keepmind.aio import twins
from keepmind.api import inside
from keepmind.api.remote import connect

STUB = Path(__file__).parents[1] / "src" / "keepmind" / "aio" / "__init__.pyi"
HEAD = """\
# Written by scripts/aio_stub.py. Do not edit.
from collections.abc import Awaitable, Generator
from typing import Any, Self, TypeAlias, overload
"""
OPENING = """\
async def __aenter__(self) -> Self: ...
async def __aexit__(self, *exception: object) -> None: ...
def __await__(self) -> Generator[Any, None, Self]: ...
"""
# Attributes of the store's inner parts, which a handle has for older programs.
UNTYPED = {"db", "encoders", "shelf", "before_close"}


def samples() -> dict[type, dict[str, type]]:
    """Each handle class that can be reached, with the types of its attributes. Only an instance shows those."""
    found: dict[type, dict[str, type]] = {}
    with Memory(":memory:", {"recall": {"encoder": "none"}}) as memory:
        waiting = [memory, memory.caller("alice").conversations.open()]
        while waiting:
            if type(handle := waiting.pop()) not in found:
                attributes = {name: value for name, value in vars(handle).items() if not name.startswith("_")}
                found[type(handle)] = {name: type(value) for name, value in attributes.items()}
                waiting += [value for value in attributes.values() if twins.is_handle_class(type(value))]
    named = {kind: {} for kind in twins.PUBLIC_HANDLES}
    return named | found


def definition(thing: object) -> ast.AST:
    module = ast.parse(inspect.getsource(inspect.getmodule(thing)))
    return next(node for node in module.body if getattr(node, "name", None) == thing.__name__)


def imports(kinds: list[type], handles: set[str]) -> Iterator[str]:
    """Whatever the handles' modules import or define, but for the handles. Ruff removes what is not used."""
    for module in dict.fromkeys(map(inspect.getmodule, kinds)):
        for node in ast.parse(inspect.getsource(module)).body:
            if isinstance(node, ast.Import):
                yield ast.unparse(node)
            elif isinstance(node, ast.ImportFrom) and node.module != "__future__":
                yield from (f"from {node.module} import {each.name}" for each in node.names if each.name not in handles)
            elif isinstance(node, ast.Assign) and node.targets[0].id[0].isupper():
                yield f"from {module.__name__} import {node.targets[0].id}"


def signature(node: ast.FunctionDef, prefix: str = "", returns: str = "{}") -> Iterator[str]:
    yield f"{prefix}def {node.name}({ast.unparse(node.args)}) -> {returns.format(ast.unparse(node.returns))}:"
    summary = (ast.get_docstring(node) or "").partition("\n")[0]
    # One line is enough for an editor's tooltip. The handle has the rest.
    yield f'    """{summary}"""' if summary else "    ..."


def body(kind: type, attributes: dict[str, type]) -> Iterator[str]:
    yield f'"""{inspect.getdoc(kind).splitlines()[0]}"""'
    yield from (f"{name}: {'Any' if name in UNTYPED else each.__name__}" for name, each in attributes.items())
    members = twins.members_of(kind)
    for node in definition(kind).body:
        name = getattr(node, "name", None)
        if name == "__init__" and "backend" not in inspect.signature(kind).parameters:
            yield from signature(node)
        elif isinstance(members.get(name), property):
            yield "@property"
            yield from signature(node, returns="Awaitable[{}]" if twins.is_awaited(kind, name) else "{}")
        elif name in members:
            yield from signature(node, "async " if twins.is_awaited(kind, name) else "")
    yield from OPENING.splitlines() if "__enter__" in vars(kind) else ()


def conversions(kinds: list[type]) -> Iterator[str]:
    for name, result in (("awaited", "{twin}"), ("blocking", "{handle}")):
        for kind in reversed(kinds):
            names = {"twin": kind.__name__, "handle": f"_Blocking{kind.__name__}"}
            yield f"@overload\ndef {name}(handle: {names['twin']} | {names['handle']}) -> {result.format(**names)}: ..."


def stub() -> str:
    classes = samples()
    kinds, handles = list(classes), {"Target", *(kind.__name__ for kind in classes)}
    held = [each for found in classes.values() for name, each in found.items() if name not in UNTYPED]
    lines = [HEAD, *sorted(set(imports(kinds, handles)))]
    lines += [f"from {kind.__module__} import {kind.__name__} as _Blocking{kind.__name__}" for kind in kinds]
    lines += [f"from {e.__module__} import {e.__name__}" for e in held if e.__module__ != "builtins" and e not in kinds]
    lines = [HEAD, *dict.fromkeys(lines[1:])]
    lines.append(f"Target: TypeAlias = {' | '.join(kind.__name__ for kind in get_args(inside.Target))}")
    for kind, attributes in classes.items():
        bases = ", ".join(base.__name__ for base in kind.__bases__ if base in classes)
        lines += [f"class {kind.__name__}({bases}):", *(f"    {line}" for line in body(kind, attributes))]
    lines += [*signature(definition(connect)), *conversions(kinds)]
    return ruff(ruff("\n".join(lines), "check", "--fix-only", "--unsafe-fixes", "--select", "I,F401,F811,UP"), "format")


def ruff(text: str, *command: str) -> str:
    # Under its own name, Ruff would keep unused imports as re-exports.
    arguments = [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", str(STUB.with_stem("stub"))]
    return subprocess.run(arguments, input=text, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8")
