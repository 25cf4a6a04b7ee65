"""What all results share: paging, and their form as JSON."""

import dataclasses
import enum
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Final, Generic, TypeVar, overload

T_co = TypeVar("T_co", covariant=True)


class Keep(enum.Enum):
    """An argument left out, where `None` means "remove it"."""

    KEEP = "keep"


KEEP: Final = Keep.KEEP


@dataclasses.dataclass(frozen=True, eq=False)
class Page(Sequence[T_co], Generic[T_co]):
    """One page of results. `cursor` fetches the next, and is `None` on the last."""

    items: tuple[T_co, ...]
    cursor: str | None = None

    @property
    def has_more(self) -> bool:
        return self.cursor is not None

    @overload
    def __getitem__(self, index: int) -> T_co: ...
    @overload
    def __getitem__(self, index: slice) -> list[T_co]: ...
    def __getitem__(self, index: int | slice) -> T_co | list[T_co]:
        return list(self.items[index]) if isinstance(index, slice) else self.items[index]

    def __iter__(self) -> Iterator[T_co]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __eq__(self, other: object) -> bool:
        return self.items == tuple(other) if isinstance(other, Page | list | tuple) else NotImplemented


def to_json(value: object) -> Any:
    """Any result as plain JSON values, with times in ISO 8601."""
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, Page | list | tuple):
        return [to_json(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    return value
