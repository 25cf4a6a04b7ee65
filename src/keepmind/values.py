"""What all results share: paging, and their form as JSON."""

import dataclasses
import enum
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Final, Generic, TypeVar, overload

T_co = TypeVar("T_co", covariant=True)


class Keep(enum.Enum):
    """The type of `KEEP`, the default of an argument for which `None` means "remove the value"."""

    KEEP = "keep"


KEEP: Final = Keep.KEEP


@dataclasses.dataclass(frozen=True, eq=False)
class Page(Sequence[T_co], Generic[T_co]):
    """One page of results. Index it, iterate over it and compare it as you would a list.

    Attributes:
        items: The results.
        cursor: Pass this back to the method that returned the page, to get the next. It is `None` on the last page.

    Example:
        ```python
        page = chat.messages(limit=20)
        while page.has_more:
            page = chat.messages(limit=20, before=page.cursor)
        ```
    """

    items: tuple[T_co, ...]
    cursor: str | None = None

    @property
    def has_more(self) -> bool:
        """Whether there is another page."""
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
    """Turn a result into values that `json.dumps` takes.

    Args:
        value: A result such as a `Fact` or a `Page`, or a list or a dict of them.

    Returns:
        The same data, with dataclasses as dicts, pages and tuples as lists, and times in ISO 8601.
    """
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, Page | list | tuple):
        return [to_json(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    return value
