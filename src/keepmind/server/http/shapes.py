"""The JSON models that all routes share: requests, lists, deletions and errors.

The name and the docstring of each model that a route uses are published in the OpenAPI document.
"""

from collections.abc import Iterable
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Item = TypeVar("Item")


class Body(BaseModel):
    """The base of request bodies. An unknown key is an error, and no value is converted to another type."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Shape(BaseModel):
    """The base of response bodies. `model_validate` fills one from the attributes of a library value."""

    model_config = ConfigDict(from_attributes=True, json_schema_serialization_defaults_required=True)


class ListOf(Shape, Generic[Item]):
    object: Literal["list"] = "list"
    data: list[Item]
    first_id: str | None
    last_id: str | None
    has_more: bool

    @classmethod
    def of(cls, items: Iterable[Any], has_more: bool = False, **more: Any) -> Self:
        """A page of these items. `more` sets the fields that a subclass adds."""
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
