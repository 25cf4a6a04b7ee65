"""The forms that all routes share: requests, lists, deletions and errors."""

from collections.abc import Iterable
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Item = TypeVar("Item")


class Body(BaseModel):
    """A request. A key that we do not know is refused by name, and nothing is coerced."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Shape(BaseModel):
    """An answer. It can be read from a value of the library with `model_validate`."""

    model_config = ConfigDict(from_attributes=True, json_schema_serialization_defaults_required=True)


class ListOf(Shape, Generic[Item]):
    object: Literal["list"] = "list"
    data: list[Item]
    first_id: str | None
    last_id: str | None
    has_more: bool

    @classmethod
    def of(cls, items: Iterable[Any], has_more: bool = False, **more: Any) -> Self:
        data = list(items)
        ends = [each["id"] if isinstance(each, dict) else each.id for each in data[:1] + data[-1:]] or [None, None]
        return cls(data=data, first_id=ends[0], last_id=ends[1], has_more=has_more, **more)


class Deleted(Shape):
    id: str
    object: str
    deleted: Literal[True] = True


class ErrorDetail(Shape):
    message: str
    type: str
    param: str | None = Field(description="The parameter at fault, if there is one.")
    code: str = Field(description="Stable; branch on this.")


class ErrorBody(Shape):
    error: ErrorDetail
