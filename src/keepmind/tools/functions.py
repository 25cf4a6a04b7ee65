"""What a tool is and gives back, and making one of a typed Python function."""

import asyncio
import contextvars
import inspect
import re
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

import pydantic_core
from pydantic import ValidationError

from keepmind._util.foreign_json import load_json
from keepmind.backend.protocol import ToolResult as ToolResult
from keepmind.errors import InvalidInput
from keepmind.messages.tool_values import ToolSpec
from keepmind.tools.arguments import explain_invalid, explain_unknown

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True)
class Tool:
    """A tool that the agent runs. `tool` makes one from a function.

    Attributes:
        spec: What a model sees of it.
        run: An async function from the arguments to the result.
    """

    spec: ToolSpec
    run: Callable[[dict[str, Any]], Awaitable[ToolResult]]


def tool(
    function: Callable[..., Any], *, name: str | None = None, description: str | None = None, live: bool = False
) -> Tool:
    """Make a tool of a function, plain or async, from its annotations and docstring.

    Args:
        function: What to run. A plain one runs in a thread of its own.
        name: The tool's name; by default the function's.
        description: What the model reads; by default the docstring.
        live: Whether its results go stale. Later turns then see them as past readings, with their time.

    Raises:
        InvalidInput: The name is not one that providers take, or the parameters have no JSON schema.

    Example:
        agent = Agent(memory, tools=[tool(read_temperature, live=True)])
    """
    from pydantic_ai.tools import Tool as Inspected

    name = check_name(name or getattr(function, "__name__", ""))
    try:
        schema = Inspected(function, takes_ctx=False, name=name).function_schema
    except Exception as error:
        raise InvalidInput(f"The function {name} cannot be a tool: {error}", param="tools") from error

    async def run(arguments: dict[str, Any]) -> ToolResult:
        fields = _unwrapped(arguments, schema.single_arg_name, schema.json_schema)
        if refusal := explain_unknown(fields, schema.json_schema):
            return ToolResult(refusal, is_error=True)
        try:
            values = schema.validator.validate_python(arguments)
        except ValidationError as error:
            return ToolResult(explain_invalid(error), is_error=True)
        if schema.single_arg_name and schema.single_arg_name not in values:
            values = {schema.single_arg_name: values}
        bound = partial(function, *[values.pop(field) for field in schema.positional_fields], **values)
        result = bound() if inspect.iscoroutinefunction(function) else await _in_own_thread(bound)
        if inspect.isawaitable(result):
            result = await result
        return ToolResult(result if isinstance(result, str) else pydantic_core.to_json(result, fallback=str).decode())

    return Tool(ToolSpec(name, description or schema.description or "", schema.json_schema, live=live), run)


def check_name(name: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidInput(f"A tool's name has 1 to 64 letters, digits, _ or -, unlike {name!r}.", param="tools")
    return name


def parse_arguments(arguments: str | Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        parsed = load_json(arguments or "{}") if isinstance(arguments, str | None) else arguments
    except (ValueError, RecursionError):
        raise InvalidInput("The arguments are not valid JSON.", param="arguments") from None
    if not isinstance(parsed, Mapping):
        raise InvalidInput("The arguments must be a JSON object.", param="arguments")
    return dict(parsed)


def _unwrapped(arguments: dict[str, Any], sole_name: str | None, schema: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a function's only parameter are the tool's arguments, but may also come under its name."""
    inner = arguments.get(sole_name or "")
    is_wrapped = len(arguments) == 1 and sole_name not in schema.get("properties", ())
    return inner if is_wrapped and isinstance(inner, dict) else arguments


async def _in_own_thread(function: Callable[[], Any]) -> Any:
    """A function that hangs must not use up the store's worker threads, nor keep the process from ending."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
            outcome.set_exception(error if ordinary else RuntimeError(repr(error)))

    threading.Thread(target=contextvars.copy_context().run, args=(work,), name="keepmind-tool", daemon=True).start()
    return await asyncio.wrap_future(outcome)
