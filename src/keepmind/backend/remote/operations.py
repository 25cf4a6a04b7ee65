"""The protocol's operations and the classes that they pass, read from its annotations. Both ends use this list."""

import dataclasses
import enum
import functools
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, get_args, get_origin, get_type_hints

from keepmind.backend.exposure import Exposure, exposure_of
from keepmind.backend.protocol import Backend
from keepmind.errors import KeepmindError
from keepmind.messages.drafts import Draft
from keepmind.values import Page


@dataclass(frozen=True)
class Operation:
    group: str
    method: str
    signature: inspect.Signature
    """Without `self`."""
    parameters: Mapping[str, Any]
    """The type of each."""
    returns: Any
    exposure: Exposure | None

    @property
    def name(self) -> str:
        return f"{self.group}.{self.method}"

    @property
    def writes(self) -> bool:
        return bool(self.exposure and self.exposure.writes)

    @property
    def is_paged(self) -> bool:
        kind = get_origin(self.returns) or self.returns
        return inspect.isclass(kind) and issubclass(kind, Page) and "limit" in self.parameters

    def run(self, backend: Backend, arguments: Mapping[str, Any]) -> Any:
        given = self.signature.bind(**arguments)
        return getattr(getattr(backend, self.group), self.method)(*given.args, **given.kwargs)


def is_record(kind: object) -> bool:
    """Whether it is a dataclass or a named tuple."""
    return inspect.isclass(kind) and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"))


def values_of(record: Any) -> dict[str, Any]:
    kind: type = type(record)
    return {name: getattr(record, name) for name in fields_of(kind)}


@functools.cache
def fields_of(kind: Any) -> dict[str, Any]:
    """The type of each of a record's fields."""
    names = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else kind._fields
    hints = get_type_hints(kind)
    return {name: hints[name] for name in names}


def error_classes(base: type[KeepmindError] = KeepmindError) -> dict[str, type[KeepmindError]]:
    """keepmind's own errors, by name."""
    ours = (each for each in base.__subclasses__() if each.__module__.startswith("keepmind."))
    return {base.__name__: base} | {name: kind for each in ours for name, kind in error_classes(each).items()}


def _read_protocol() -> Iterable[Operation]:
    for group, protocol in fields_of(Backend).items():
        for method, function in inspect.getmembers(protocol, inspect.isfunction) if group != "settings" else ():
            if not method.startswith("_"):
                hints, signature = get_type_hints(function), inspect.signature(functools.partial(function, None))
                returns = hints.pop("return")
                yield Operation(group, method, signature, hints, returns, exposure_of(function))


def _classes_in(hints: Iterable[Any], *, but: tuple[type, ...] = ()) -> dict[str, type]:
    """The records and enums that values of these types can hold, by name."""
    found: dict[str, type] = {}
    waiting = list(hints)
    while waiting:
        hint = waiting.pop()
        waiting += get_args(hint)
        kind = get_origin(hint) or hint
        if (is_record(kind) or isinstance(kind, enum.EnumType)) and kind not in (*but, *found.values()):
            if kind.__name__ in found:
                raise TypeError(f"The backend protocol passes two classes named {kind.__name__}. Rename one.")
            found[kind.__name__] = kind
            waiting += [*fields_of(kind).values(), *getattr(kind, "__orig_bases__", ())] if is_record(kind) else ()
    return found


OPERATIONS = {operation.name: operation for operation in _read_protocol()}
_SERVED = [each for each in OPERATIONS.values() if each.exposure and each.exposure.access]

# A draft counts as checked already, which the server could not trust.
ARGUMENT_CLASSES = _classes_in((hint for each in _SERVED for hint in each.parameters.values()), but=(Draft,))
RESULT_CLASSES = _classes_in(
    [each.returns for each in _SERVED]
    + [hint for kind in error_classes().values() for hint in get_type_hints(kind.__init__).values()]
)
