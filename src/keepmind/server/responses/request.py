"""The body of `POST /responses`."""

from collections.abc import Callable
from typing import Any, Literal

from fastapi import Depends, Request
from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from keepmind import limits
from keepmind._util.checks import check_json, storable
from keepmind._util.clock import new_id
from keepmind.agent import Sampling, ToolSpec, TurnOptions
from keepmind.errors import InvalidInput
from keepmind.messages.drafts import read_items
from keepmind.messages.responses import refuse_unreadable
from keepmind.server.responses.parameters import Label, Metadata, Strict, supported_only
from keepmind.server.responses.shapes import FunctionTool, Json

# Parameters that keepmind does not support, each with the values that are accepted because they change nothing.
_NO_OP_VALUES: dict[str, list[object]] = {
    "include": [[], ["reasoning.encrypted_content"]],
    "truncation": ["auto"],
    "text": [{}, {"format": {"type": "text"}}],
    "reasoning": [{}],
    "service_tier": ["auto", "default"],
    "stream_options": [{}, {"include_obfuscation": False}],
    "context_management": [[]],
    "top_logprobs": [0],
    "presence_penalty": [0],
    "frequency_penalty": [0],
}
_SAMPLING_PARAMETERS = {"temperature", "top_p", "max_output_tokens", "tool_choice", "parallel_tool_calls"}
# The parameters that a turn's record keeps, so that a retrieved response can repeat them.
_STORED_PARAMETERS = {*_SAMPLING_PARAMETERS, "previous_response_id", "store", "background", "metadata"}
_ALLOWED_FORMS = {
    "input": "text or a list of items",
    "conversation": "an id or an object with an id",
    "tool_choice": "auto, none, required or one function by name",
}


class ConversationId(Strict):
    id: str


class ClientTool(Strict):
    type: Literal["function"]
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = Field(None, description="Accepted, but arguments are not forced to fit the schema.")

    def spec(self) -> ToolSpec:
        """Check the schema now. Otherwise a broken one would fail at the model, after the input was stored."""
        from jsonschema import SchemaError
        from jsonschema.validators import Draft202012Validator, validator_for

        schema = self.parameters or {"type": "object", "properties": {}}
        try:
            dialect = validator_for({"$schema": str(schema.get("$schema"))}, Draft202012Validator)
            dialect.check_schema(schema, format_checker=None)
        except (SchemaError, ValueError) as error:
            cause = error.message if isinstance(error, SchemaError) else "$schema is not an address"
            message = f"The parameters of the tool {self.name!r:.70} are not a JSON Schema: {cause:.200}."
            raise InvalidInput(message, param="tools") from None
        return ToolSpec(self.name, self.description or "", schema)


class ChosenTool(Strict):
    type: Literal["function"]
    name: str


class ResponseRequest(Strict):
    """Any other parameter is refused by name, unless its value asks for nothing."""

    input: str | list[Json] = Field([], description="Without it, the conversation is answered as it stands.")
    model: str | None = None
    conversation: str | ConversationId | None = Field(None, description="Created on first use.")
    previous_response_id: str | None = Field(None, description="Continues that response's conversation.")
    instructions: str | None = None
    tools: list[ClientTool] = Field([], max_length=128)
    tool_choice: Literal["auto", "none", "required"] | ChosenTool | None = None
    parallel_tool_calls: bool | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    max_output_tokens: int | None = Field(None, ge=1, le=10**7)
    stream: bool = False
    store: bool = True
    background: bool = False
    metadata: Metadata = Field({})
    channel: str | None = Field(None, description="A channel from the settings. The token's own wins.")
    user: Label | None = None
    safety_identifier: Label | None = None
    prompt_cache_key: Label | None = None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unsupported(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        given = supported_only(body, cls.model_fields, _NO_OP_VALUES)
        for index, tool in enumerate(given["tools"]) if isinstance(given.get("tools"), list) else ():
            if isinstance(tool, dict) and tool.get("type") != "function":
                message = f"tools[{index}] has the type {tool.get('type')!r:.60}; only function tools are supported."
                raise InvalidInput(message, param="tools")
            for key in tool if isinstance(tool, dict) else ():
                if tool[key] and key not in ClientTool.model_fields:
                    place = f"tools[{index}].{storable(key)[:80]}"
                    raise InvalidInput(f"The parameter {place} is not supported.", param=place)
        check_json(given, "The request", 2 * limits.REQUEST_BYTES)
        return given

    @field_validator(*_ALLOWED_FORMS, mode="wrap")
    @classmethod
    def _explain_allowed_forms(cls, value: Any, check: Callable[[Any], Any], info: ValidationInfo) -> Any:
        """Say what the parameter may be. Pydantic's own error would name one branch of the union as the parameter."""
        try:
            return check(value)
        except ValidationError:
            name = info.field_name or ""
            raise InvalidInput(f"{name} must be {_ALLOWED_FORMS[name]}.", param=name) from None

    @property
    def conversation_id(self) -> str | None:
        return self.conversation.id if isinstance(self.conversation, ConversationId) else self.conversation

    def checked_input(self, resolve: Callable[[list[Json]], list[Json]]) -> list[Json]:
        """The input as items, after `resolve`. Raises `InvalidInput` or `LimitExceeded` if a turn cannot take it."""
        goes_on = self.input == [] and (self.conversation_id or self.previous_response_id)
        if not (goes_on or (self.input.strip() if isinstance(self.input, str) else self.input)):
            raise InvalidInput("input is empty.", param="input")
        items = [{"role": "user", "content": self.input}] if isinstance(self.input, str) else resolve(self.input)
        read_items(items, "input")
        refuse_unreadable(items, "input")
        return items

    def options(self, **notes: object) -> TurnOptions:
        """The options for the turn. `notes` are added to the metadata of its record."""
        if self.background and not self.store:
            raise InvalidInput("A background response must be stored, or it could not be retrieved.", param="store")
        choice = self.tool_choice.name if isinstance(self.tool_choice, ChosenTool) else self.tool_choice
        stored = self.model_dump(include=_STORED_PARAMETERS, exclude_none=True)
        return TurnOptions(
            id=new_id("resp"),
            instructions=self.instructions or None,
            model=self.model,
            sampling=Sampling(self.temperature, self.top_p, self.max_output_tokens, choice, self.parallel_tool_calls),
            client_tools=[tool.spec() for tool in self.tools],
            store=self.store,
            metadata={"protocol": "responses", "response": stored, **notes},
        )

    def unstored(self) -> Json:
        """The parameters that the answer repeats but no record keeps: they may quote a fact that is later forgotten."""
        tools = [FunctionTool(**tool.model_dump(exclude={"strict"})) for tool in self.tools]
        return {**self.model_dump(include={"instructions", "safety_identifier", "prompt_cache_key"}), "tools": tools}


async def _check_include(request: Request) -> None:
    asked = request.query_params.getlist("include") + request.query_params.getlist("include[]")
    if asked not in _NO_OP_VALUES["include"]:
        raise InvalidInput("This value of include is not supported.", param="include")


INCLUDES_NOTHING = Depends(_check_include)
"""Refuses an `include` in the query that asks for something we cannot give."""
