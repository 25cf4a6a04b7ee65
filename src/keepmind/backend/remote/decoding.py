"""Reading what `encoding.py` wrote. It makes only JSON's values, a few built-in ones and the protocol's classes."""

import base64
import enum
import functools
import inspect
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from typing import Any, Literal, get_args, get_origin

from keepmind._util.checks import storable
from keepmind.backend.remote.encoding import FOREIGN, TAG, VALUE
from keepmind.backend.remote.operations import ARGUMENT_CLASSES, RESULT_CLASSES, Operation, fields_of
from keepmind.errors import InvalidInput
from keepmind.messages.prompt import ReplayedMessage

MALFORMED = (AttributeError, KeyError, TypeError, ValueError, RecursionError)
"""What decoding raises for JSON that the encoder did not write."""

_BUILT_INS: dict[str, Callable[[Any], Any]] = {
    "pairs": dict,
    "replayed": ReplayedMessage,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "bytes": base64.b64decode,
}
_COLLECTIONS = (list, tuple, set, frozenset)
_MOST_MISFITS = 100


class _Decoder:
    classes: Mapping[str, type]

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(each) for each in value]
        if not isinstance(value, dict):
            return value
        if TAG not in value:
            return {key: self.decode(each) for key, each in value.items()}
        return self._untagged(value[TAG], value[VALUE])

    def _untagged(self, tag: str, value: Any) -> Any:
        if tag in _BUILT_INS:
            return _BUILT_INS[tag](self.decode(value))
        kind = self.classes[tag]
        return kind[value] if issubclass(kind, enum.Enum) else self._record(kind, value)

    def _record(self, kind: type, given: dict[str, Any]) -> Any:
        raise NotImplementedError


class ResultDecoder(_Decoder):
    classes = RESULT_CLASSES

    def _record(self, kind: type, given: dict[str, Any]) -> Any:
        """A newer server may send more fields."""
        return kind(**{name: self.decode(each) for name, each in given.items() if name in fields_of(kind)})


class Misfit:
    """Stands in for a value of the wrong type. It has that value's type name, `repr` and truth, and nothing else.

    A backend's checks thus refuse it in the same words as they would the value. Where there is no check, it cannot be
    stored or calculated with.
    """

    def __init__(self, shown: str, truth: bool) -> None:
        self._shown, self._truth = shown, truth

    def __repr__(self) -> str:
        return self._shown

    def __bool__(self) -> bool:
        return self._truth


@functools.lru_cache(maxsize=256)
def _misfit_class(name: str) -> type[Misfit]:
    return type(name, (Misfit,), {})


class ArgumentDecoder(_Decoder):
    """Reads one call's arguments, and holds each to its annotation.

    Attributes:
        doubts: An error for each value that the backend may not cope with. If the call fails, these say why.
    """

    classes = ARGUMENT_CLASSES

    def __init__(self) -> None:
        self.doubts: list[InvalidInput] = []
        self._param = "arguments"

    def arguments(self, operation: Operation, given: Mapping[str, Any]) -> dict[str, Any]:
        try:
            bound = operation.signature.bind(**self._fields(operation.parameters, given))
        except MALFORMED:
            message = f"The arguments of {operation.name} cannot be read. Is the client newer than the server?"
            raise InvalidInput(message, param=self._param) from None
        bound.apply_defaults()
        return bound.arguments

    def _untagged(self, tag: str, value: Any) -> Any:
        if tag != FOREIGN:
            return super()._untagged(tag, value)
        name, shown = value
        return self._misfit(name, shown, truth=True)

    def _record(self, kind: type, given: dict[str, Any]) -> Any:
        return kind(**self._fields(fields_of(kind), given))

    def _fields(self, hints: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        outer, fitted = self._param, {}
        for name, value in given.items():
            hint, self._param = hints[name], name
            fitted[name] = self._fitted(self.decode(value), hint)
        self._param = outer
        return fitted

    def _fitted(self, value: Any, hint: Any) -> Any:
        """The value, with a `Misfit` for each part of it that is not of the type. Records were fitted when made."""
        is_union = get_origin(hint) in (types.UnionType, typing.Union)
        hint = next((each for each in (get_args(hint) if is_union else [hint]) if _is_a(value, each)), None)
        if hint is Any or isinstance(value, Misfit):
            return value
        if hint is None:
            return self._misfit(type(value).__name__, repr(value), truth=bool(value))
        if (isinstance(value, int) and value.bit_length() > 62) or (isinstance(value, str) and not _is_storable(value)):
            self._doubt("holds a number or a character that cannot be stored")
        inner = get_args(hint)
        if inner and isinstance(value, dict):
            if inner[1] is Any:
                return value
            return {self._fitted(key, inner[0]): self._fitted(each, inner[1]) for key, each in value.items()}
        if inner and type(value) in _COLLECTIONS:
            hints = inner if _is_fixed_tuple(hint) else inner[:1] * len(value)
            return type(value)(map(self._fitted, value, hints))
        return value

    def _misfit(self, name: str, shown: str, *, truth: bool) -> Misfit:
        name = name[:60] if name.isidentifier() else "value"
        self._doubt(f"holds a {name}, which a server does not take there")
        return _misfit_class(name)(str(shown)[:200], truth)

    def _doubt(self, problem: str) -> None:
        self.doubts.append(InvalidInput(f"{self._param} {problem}.", param=self._param))
        if len(self.doubts) > _MOST_MISFITS:
            raise self.doubts[0]


def _is_a(value: object, hint: Any) -> bool:
    """Whether the value is of the type, whatever it holds."""
    kind = get_origin(hint) or hint
    if kind is Literal:
        return any(type(value) is type(each) and value == each for each in get_args(hint))
    if hint is Any or not inspect.isclass(kind):
        return hint is Any
    if typing.is_typeddict(kind):
        return isinstance(value, dict)
    if kind in (int, float):
        return type(value) in (int, kind)
    if _is_fixed_tuple(hint):
        return isinstance(value, tuple) and len(value) == len(get_args(hint))
    if issubclass(kind, Iterable) and get_args(hint) and not issubclass(kind, Mapping):
        return type(value) in _COLLECTIONS
    return isinstance(value, kind)


def _is_fixed_tuple(hint: Any) -> bool:
    return get_origin(hint) is tuple and ... not in get_args(hint)


def _is_storable(text: str) -> bool:
    return "\0" not in text and storable(text) == text
