"""What the Responses and Conversations routes answer with."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from keepmind.server.http.shapes import ListOf, Shape

Json = dict[str, Any]
ItemStatus = Literal["in_progress", "completed", "incomplete"]
ResponseStatus = Literal["in_progress", "completed", "incomplete", "cancelled", "failed"]


class MessageItem(Shape):
    type: Literal["message"] = "message"
    id: str
    role: Literal["user", "assistant", "system"]
    status: ItemStatus = "completed"
    content: list[Json]


class CallItem(Shape):
    type: Literal["function_call"] = "function_call"
    id: str
    call_id: str
    name: str
    arguments: str
    status: ItemStatus = "completed"


class CallOutputItem(Shape):
    type: Literal["function_call_output"] = "function_call_output"
    id: str
    call_id: str
    output: str | list[Json]
    status: ItemStatus = "completed"


class OtherItem(Shape):
    """An item that keepmind keeps whole, such as reasoning. Its provider knows it by its id, so it keeps that too."""

    model_config = ConfigDict(extra="allow")
    type: str
    id: str
    _message_id: str = ""


Item = MessageItem | CallItem | CallOutputItem | OtherItem
OutputItem = MessageItem | CallItem


class ItemList(ListOf[Item]):
    """A page of items."""


class FunctionTool(Shape):
    type: Literal["function"] = "function"
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool = False


class ResponseUsage(Shape):
    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_tokens_details: dict[str, int]
    output_tokens_details: dict[str, int]


class ResponseError(Shape):
    code: Literal["server_error"] = "server_error"
    message: str


class ResponseObject(Shape):
    id: str
    object: Literal["response"] = "response"
    created_at: int
    completed_at: int | None
    status: ResponseStatus
    incomplete_details: dict[Literal["reason"], str] | None
    error: ResponseError | None
    model: str
    conversation: dict[Literal["id"], str] | None
    output: list[OutputItem]
    usage: ResponseUsage | None
    instructions: str | None = Field(None, description="Not stored, so null when the response is retrieved.")
    tools: list[FunctionTool] = Field([], description="Not stored, so empty when the response is retrieved.")
    previous_response_id: str | None = None
    tool_choice: str | dict[str, str] = "auto"
    parallel_tool_calls: bool = True
    temperature: float = 1
    top_p: float = 1
    max_output_tokens: int | None = None
    store: bool = True
    background: bool = False
    metadata: dict[str, str] = Field({})
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None
    truncation: Literal["auto"] = "auto"
    text: Json = Field({"format": {"type": "text"}})
    presence_penalty: float = 0
    frequency_penalty: float = 0
    top_logprobs: int = 0
    reasoning: None = None
    max_tool_calls: None = None
    service_tier: Literal["default"] = "default"


class ModelObject(Shape):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "keepmind"
