"""The marks that say who may call an operation of the protocol on a server. One with no mark is refused there."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Access(enum.Enum):
    """The least that a token's caller must have. It is the same as for the REST route that does the same."""

    CHAT = "chat"
    FULL = "full"
    OWNER = "owner"


CHAT, FULL, OWNER = Access.CHAT, Access.FULL, Access.OWNER


@dataclass(frozen=True)
class Exposure:
    access: Access | None
    """`None` if no token may call it."""
    writes: bool = False
    pages_go_back: bool = False
    """Whether the items of each further page stand before those so far."""


def reads(access: Access, *, pages_go_back: bool = False) -> Callable[[_Method], _Method]:
    """It changes nothing, so a retry runs it again."""
    return _marking(Exposure(access, pages_go_back=pages_go_back))


def writes(access: Access) -> Callable[[_Method], _Method]:
    """It may change the store, so a retry gets the first attempt's result."""
    return _marking(Exposure(access, writes=True))


def local_only(method: _Method) -> _Method:
    """No remote handle needs it."""
    return _marking(Exposure(None))(method)


def exposure_of(method: Callable[..., Any]) -> Exposure | None:
    return getattr(method, "exposure", None)


def _marking(exposure: Exposure) -> Callable[[_Method], _Method]:
    def mark(method: _Method) -> _Method:
        vars(method)["exposure"] = exposure
        return method

    return mark
