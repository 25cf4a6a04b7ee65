"""Reading the message that a client sends."""

from dataclasses import dataclass

from a2a import types
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError, PushNotificationNotSupportedError
from a2a.utils.task import validate_history_length
from google.protobuf.json_format import MessageToDict

from keepmind._util.checks import check_id, dump_json


@dataclass(frozen=True)
class SentMessage:
    """What a turn needs from a client's message."""

    message_id: str
    context_id: str | None
    text: str
    channel: str | None


def read_sent_message(request: types.SendMessageRequest) -> SentMessage:
    """Check a request, and join its parts into one text. Raises an A2A error for what is not supported."""
    message = request.message
    validate_history_length(request.configuration)
    if request.configuration.HasField("task_push_notification_config"):
        raise PushNotificationNotSupportedError
    if message.role != types.Role.ROLE_USER:
        raise InvalidParamsError("message.role must be the user's.")
    channel = (MessageToDict(message.metadata) | MessageToDict(request.metadata)).get("channel")
    return SentMessage(
        message_id=check_id(message.message_id, "messageId"),
        context_id=check_id(message.context_id, "contextId") if message.context_id else None,
        text="\n".join(map(_text, message.parts)),
        channel=None if channel is None else check_id(channel, "metadata.channel"),
    )


def _text(part: types.Part) -> str:
    if part.HasField("text"):
        return part.text
    if part.HasField("data"):
        return dump_json(_with_whole_numbers(MessageToDict(part.data)))
    raise ContentTypeNotSupportedError("Only text parts and data parts are supported.")


def _with_whole_numbers(value: object) -> object:
    """Turn 4711.0 back into 4711, because protobuf holds every JSON number as a float."""
    if isinstance(value, dict):
        return {key: _with_whole_numbers(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_with_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
