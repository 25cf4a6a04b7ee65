"""Which memory tools are on offer, and running a call to one."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from keepmind._util.checks import dump_json
from keepmind.errors import KeepmindError, LimitExceeded, NotFound, StorageError
from keepmind.facts.writer import LIMIT_SETTING
from keepmind.messages.formats import schema_of
from keepmind.messages.references import MARKER
from keepmind.messages.tokens import estimate_tokens
from keepmind.messages.tool_values import ToolSpec
from keepmind.tools import history
from keepmind.tools.arguments import explain_invalid
from keepmind.tools.functions import ToolResult, parse_arguments
from keepmind.tools.memory_tools import MEMORY_TOOLS, TOOLS, TOOLS_IN_A_PROJECT, CallSite, guidance
from keepmind.tools.switches import ToolPolicy, read_policy
from keepmind.turns.values import ContextSize

_WHEN_FULL = "Ask the user which fact to forget. Do not choose one yourself."


def offered(at: CallSite, channel: str | None, policy: ToolPolicy | None = None) -> tuple[ToolSpec, ...]:
    policy = policy or read_policy(at.backend, channel)
    # With memory off, all that is left is to search the conversation itself.
    possible = set(TOOLS) if at.remembers() else {"search_history"} if at.chat else set()
    if at.backend.settings.context.recall == "off":
        possible.discard("search_history")
    known = MEMORY_TOOLS if at.project is None else TOOLS_IN_A_PROJECT
    specs = {spec.name: spec for spec in known if spec.name in possible and policy.allows(spec.name, channel)}
    if search := specs.get("search_history"):
        reach = history.reach(at.searches_everywhere(), specs, at.project)
        specs[search.name] = replace(search, description=f"{search.description} {reach}")
    return tuple(specs.values())


def call(at: CallSite, name: str, arguments: str | Mapping[str, Any] | None, channel: str | None) -> ToolResult:
    """A refusal or a tool's error is a result, for the model to read."""
    at = replace(at, offered=tuple(spec.name for spec in offered(at, channel)))
    if name not in at.offered:
        return refusal(name)
    try:
        result, *events = TOOLS[name].of(parse_arguments(arguments), in_project=at.project is not None).run(at)
    except ValidationError as error:
        return _failure(name, explain_invalid(error))
    except StorageError:
        raise
    except KeepmindError as error:
        if isinstance(error, LimitExceeded) and error.param == LIMIT_SETTING:
            # The error tells a person to forget a fact, which a model would take for an order.
            full = f"Memory is full: the limit is {at.backend.settings.facts.limit:,} ({LIMIT_SETTING})."
            return _failure(name, f"{full} There is room again once a fact is forgotten.", advice=_WHEN_FULL)
        # A model may put a fact's words where its id belongs, and the error would keep them.
        unknown = isinstance(error, NotFound) and error.param == "id"
        return _failure(name, "There is no fact with that id. search_facts gives ids." if unknown else error.message)
    return ToolResult(dump_json({MARKER: name, **result}), changes=tuple(filter(None, events)))


def context_size(at: CallSite, conversation_id: str) -> ContextSize:
    """How full a conversation's context is, counting the agent's instructions and the memory tools."""
    specs = offered(at, None)
    instructions = f"{at.backend.settings.agent.instructions}\n\n{guidance({spec.name for spec in specs})}".strip()
    reserved = estimate_tokens(json.dumps([schema_of(spec) for spec in specs]))
    return at.backend.turns.context_size(at.caller, conversation_id, instructions or None, reserved)


def refusal(name: str) -> ToolResult:
    return ToolResult(f"Refused: the tool {name!r:.80} is not available here.", is_error=True)


def _failure(name: str, message: str, **more: str) -> ToolResult:
    return ToolResult(dump_json({MARKER: name, "error": message, **more}), is_error=True)
