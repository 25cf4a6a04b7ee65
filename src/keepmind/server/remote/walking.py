"""Reaching every record in an argument or a result, whichever operation it belongs to."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from keepmind.backend.remote.operations import is_record, values_of


def changed(value: Any, change: Callable[[Any], Any]) -> Any:
    """The value with `change` applied to each record in it, the innermost first. If none changed, it is the same."""
    if is_record(type(value)):
        old = values_of(value)
        new = {name: changed(each, change) for name, each in old.items()}
        return change(value if all(map(operator.is_, old.values(), new.values())) else type(value)(**new))
    if type(value) in (list, tuple):
        items = [changed(each, change) for each in value]
        return value if all(map(operator.is_, value, items)) else type(value)(items)
    return value


def named_values(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each argument with its name, and each field of those that are records."""
    for name, value in arguments.items():
        yield name, value
        if is_record(type(value)):
            yield from named_values(values_of(value))
