"""The one exchange between a device and its hub: the device's news goes up, and the hub's log comes back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from keepmind._util.checks import check_flag, dump_json
from keepmind.errors import InvalidInput, LimitExceeded, SyncError
from keepmind.facts.items import Item
from keepmind.facts.wire import item_from_json, item_to_json

FIRST_VERSION = 1
VERSION = 2
"""Adds the optional fields of revisions, and the tombstones of expired facts."""
PROBE_HEADER = "X-Keepmind-Probe"
"""Sent while a remote is being set. A server whose store holds its value is the device itself, and refuses."""
MOST_ITEMS = 1_000
PAGE_ITEMS = MOST_ITEMS
# Under the 1 MB that proxies commonly allow a request.
PAGE_BYTES = 900_000

_CURSOR = re.compile(r"([0-9a-f]{1,16})\.([0-9]{1,18})\.([0-9a-f]{0,32})")


class VersionRefused(SyncError):
    """The hub does not speak the version of an offer."""


class Cursor(NamedTuple):
    """How far a device has read. A restored hub has the same id, but another nonce at that position, or none."""

    hub: int
    position: int
    nonce: str

    def __str__(self) -> str:
        return f"{self.hub:x}.{self.position}.{self.nonce}"

    @classmethod
    def parse(cls, value: object) -> Self:
        if not (isinstance(value, str) and (found := _CURSOR.fullmatch(value))):
            raise InvalidInput("cursor must be one that a hub gave.", param="cursor")
        return cls(int(found[1], 16), int(found[2]), found[3])


@dataclass(frozen=True)
class Offer:
    cursor: Cursor | None
    items: tuple[Item, ...] = ()
    version: int = VERSION

    def to_json(self) -> dict[str, Any]:
        cursor = None if self.cursor is None else str(self.cursor)
        return {"version": self.version, "cursor": cursor, "items": [item_to_json(item) for item in self.items]}

    @classmethod
    def from_json(cls, value: object) -> Self:
        fields = _fields(value)
        cursor = None if fields.get("cursor") is None else Cursor.parse(fields["cursor"])
        return cls(cursor, _items(fields), fields["version"])


@dataclass(frozen=True)
class Answer:
    cursor: Cursor
    items: tuple[Item, ...]
    more: bool
    restarted: bool
    """The hub does not know the offer's cursor. It took nothing, and this is the start of its log."""
    memory_off: bool
    """The hub takes no revisions, because the caller's memory is off there."""
    version: int = VERSION
    """That of the offer."""

    def to_json(self) -> dict[str, Any]:
        flags = {"more": self.more, "restarted": self.restarted, "memory_off": self.memory_off}
        return {"object": "sync.exchange", **Offer(self.cursor, self.items, self.version).to_json(), **flags}

    @classmethod
    def from_json(cls, value: object) -> Self:
        fields = _fields(value)
        more, restarted, memory_off = (
            check_flag(fields.get(name), name) for name in ("more", "restarted", "memory_off")
        )
        return cls(Cursor.parse(fields.get("cursor")), _items(fields), more, restarted, memory_off, fields["version"])


def one_page(items: Iterable[Item]) -> tuple[Item, ...]:
    """The first items, as many as fit, and at least one."""
    page: list[Item] = []
    size = 0
    for item in items:
        size += len(dump_json(item_to_json(item)).encode()) + 1
        if page and size > PAGE_BYTES:
            break
        page.append(item)
    return tuple(page)


def _fields(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InvalidInput("A sync exchange must be a JSON object.")
    if (version := value.get("version", FIRST_VERSION)) not in (FIRST_VERSION, VERSION):
        message = f"The two sides speak versions {version!r:.20} and {VERSION} of sync. Upgrade the older keepmind."
        raise InvalidInput(message, param="version")
    return value | {"version": version}


def _items(fields: dict[str, Any]) -> tuple[Item, ...]:
    if not isinstance(items := fields.get("items"), list):
        raise InvalidInput("items must be a list.", param="items")
    if len(items) > MOST_ITEMS:
        raise LimitExceeded(f"The exchange has {len(items):,} items; the limit is {MOST_ITEMS:,}.", param="items")
    return tuple(item_from_json(item, f"items[{index}]") for index, item in enumerate(items))
