"""Finding and explaining what is wrong with the arguments of a model's call."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

Schema = Mapping[str, Any]

_MOST_NAMED = 10
# A model may put a fact's words where a name belongs, and the transcript would keep them with the error.
_PLAIN_NAME = re.compile(r"[\w.-]{1,64}")


def explain_invalid(error: ValidationError) -> str:
    problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
    return f"Wrong arguments. {'; '.join(problems)}."


def explain_unknown(arguments: Mapping[str, Any], schema: Schema) -> str | None:
    """A refusal that names the arguments which a tool's JSON schema lacks, at any depth. `None` if there are none."""
    if not (unknown := list(dict.fromkeys(_unknown(arguments, schema, schema)))):
        return None
    more = f" and {len(unknown) - _MOST_NAMED:,} more" if len(unknown) > _MOST_NAMED else ""
    known = ", ".join(_followed(schema, schema).get("properties", ())) or "no arguments"
    return f"Unknown arguments: {', '.join(unknown[:_MOST_NAMED])}{more}. Nothing was done. This tool takes {known}."


def _unknown(value: object, schema: object, root: Schema) -> Iterator[str]:
    if not isinstance(schema, Mapping) or not isinstance(value, Mapping | list):
        return
    schema = _followed(schema, root)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        kind = "array" if isinstance(value, list) else "object"
        fitting = [each for each in choices if _followed(each, root).get("type", kind) == kind]
        yield from min((list(_unknown(value, each, root)) for each in fitting), key=len, default=[])
    elif isinstance(value, list):
        first = schema.get("prefixItems", ())
        for index, item in enumerate(value):
            inner = first[index] if index < len(first) else schema.get("items")
            yield from (f"{index}.{path}" for path in _unknown(item, inner, root))
    else:
        # An object that lists its keys takes no others, unless it says so.
        others = schema.get("additionalProperties", "properties" not in schema)
        for key, item in value.items():
            name = key if _PLAIN_NAME.fullmatch(str(key)) else "(not a name)"
            if (inner := schema.get("properties", {}).get(key, others)) is False:
                yield str(name)
            yield from (f"{name}.{path}" for path in _unknown(item, inner, root))


def _followed(schema: Schema, root: Schema) -> Schema:
    """What the schema refers to, or else the schema itself."""
    found: Schema = root.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], schema)
    return found
