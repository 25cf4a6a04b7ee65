"""Checking what a turn is given, and making what a model sends fit to store."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from keepmind import limits
from keepmind._util.checks import check_count, check_id, check_json, storable
from keepmind._util.clock import new_id
from keepmind.api.context_steps import own_words
from keepmind.api.conversation import Conversation
from keepmind.errors import InvalidInput
from keepmind.messages import reasoning
from keepmind.messages.content import Json
from keepmind.messages.drafts import Draft, read_message, read_messages
from keepmind.messages.message import Message
from keepmind.messages.tool_values import ToolCall
from keepmind.models.protocol import ModelResponse
from keepmind.turns.values import TurnInput, TurnOptions


def read_input(given: TurnInput, chat: Conversation | None) -> list[Draft]:
    if isinstance(given, str):
        if not given.strip():
            raise InvalidInput("The message is empty.", param="text")
        return [read_message({"role": "user", "content": given}, "text")]
    if not isinstance(given, Sequence | Mapping) or isinstance(given, bytes):
        raise InvalidInput(f"text must be text or a list of messages, not {type(given).__name__}.", param="text")
    return read_messages(own_words(given, chat))


def check_options(options: TurnOptions) -> None:
    if options.id is not None:
        check_id(options.id)
    check_json(options.metadata, "metadata", limits.METADATA_BYTES)
    check_json(options.instructions, "instructions", limits.MESSAGE_BYTES)
    for spec in options.client_tools:
        check_json([spec.description, spec.parameters], "tools", limits.MESSAGE_BYTES)
    sampling = options.sampling
    for name, value, most in (("temperature", sampling.temperature, 2), ("top_p", sampling.top_p, 1)):
        if value is not None and not (isinstance(value, int | float) and math.isfinite(value) and 0 <= value <= most):
            raise InvalidInput(f"{name} must be a number from 0 to {most}.", param=name)
    if sampling.max_output_tokens is not None:
        check_count(sampling.max_output_tokens, "max_output_tokens")


def check_results(earlier: Iterable[Message], given: Sequence[Message]) -> None:
    """A tool's result that answers no call would be stored, and then never shown to the model."""
    known = {call.id for message in (*earlier, *given) for call in message.tool_calls}
    for message in given:
        if message.role == "tool" and message.tool_call_id not in known:
            raise InvalidInput(f"No recent tool call has the id {message.tool_call_id!r}.", param="input")


def reasoning_to_store(response: ModelResponse, calls: Sequence[ToolCall]) -> Json:
    """The keys that the response's reasoning adds to its message. `calls` are its calls once they are tidied."""
    signed = {call.id: signature for call, signature in zip(calls, response.signatures, strict=False) if signature}
    keys = {**reasoning.fields_of(response.reasoning), **({reasoning.SIGNATURES: signed} if signed else {})}
    stored: Json = json.loads(storable(json.dumps(keys, ensure_ascii=False)))
    return stored


def tidy_calls(response: ModelResponse, taken: set[str]) -> list[ToolCall]:
    """Some servers send no ids, or the same in every response, and a model may invent any name."""
    # A server that wants its reasoning back wants its own ids with it, such as Kimi's `functions.name:0`.
    form = r"[A-Za-z0-9_.:-]{9,128}" if response.reasoning else r"[A-Za-z0-9_-]{9,40}"
    tidied = []
    for call in response.tool_calls:
        usable = re.fullmatch(form, call.id or "") and call.id not in taken
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "_"
        id = call.id if usable else new_id("call")
        tidied.append(replace(call, id=id, name=name, arguments=storable(call.arguments)))
        taken.add(id)
    return tidied
