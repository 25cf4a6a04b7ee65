"""What the bodies of OpenAI's two APIs share."""

from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from keepmind import limits
from keepmind._util.checks import storable
from keepmind.errors import InvalidInput
from keepmind.messages.content import Json

Label = Annotated[str, Field(max_length=limits.ID_CHARS, description="Accepted, and without effect.")]
Metadata = Annotated[
    dict[Annotated[str, Field(max_length=64)], Annotated[str, Field(max_length=512)]], Field(max_length=16)
]


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)


def supported_only(body: Json, known: Collection[str], no_op_values: Mapping[str, list[object]]) -> Json:
    """The body without its nulls. A parameter that is not known is refused, unless its value asks for nothing."""
    given = {key: value for key, value in body.items() if value is not None}
    for key, value in given.items():
        if key not in known and _without_nulls(value) not in no_op_values.get(key, []):
            name = storable(key)[:80]
            what = f"This value of {name}" if key in no_op_values else f"The parameter {name}"
            raise InvalidInput(f"{what} is not supported.", param=name)
    return given


def _without_nulls(value: object) -> object:
    return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value
