"""Servers and `multiprocessing` fork, and a child must use neither its parent's connections nor its locks."""

import os
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_watched: "weakref.WeakKeyDictionary[Any, dict[str, Callable[[Any], None]]]" = weakref.WeakKeyDictionary()


def watch(owner: T, before: Callable[[T], None], in_child: Callable[[T], None]) -> None:
    """Call these with `owner` around each fork, for as long as it lives."""
    _watched[owner] = {"before": before, "in_child": in_child}


def _run(moment: str) -> None:
    for owner, steps in list(_watched.items()):
        steps[moment](owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: _run("before"), after_in_child=lambda: _run("in_child"))
