"""A2A's messages and tasks, as the input and the records of turns.

Nothing is stored for A2A alone, so any node can answer.
"""

from dataclasses import dataclass
from datetime import UTC

from a2a import types
from a2a.types import TaskState
from a2a.utils import errors
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.task import HistoryLengthConfig, apply_history_length, validate_history_length, validate_page_size
from google.protobuf.json_format import MessageToDict

from keepmind._util.checks import check_id, dump_json
from keepmind.agent import Turn, Turns
from keepmind.api.caller import Caller
from keepmind.errors import NotFound

BETWEEN_REPLIES = "\n\n"

_STATES = {
    "running": TaskState.TASK_STATE_WORKING,
    "completed": TaskState.TASK_STATE_COMPLETED,
    "incomplete": TaskState.TASK_STATE_COMPLETED,
    "requires_action": TaskState.TASK_STATE_COMPLETED,
    "stopped": TaskState.TASK_STATE_CANCELED,
    "failed": TaskState.TASK_STATE_FAILED,
}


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
        raise errors.PushNotificationNotSupportedError
    if message.role != types.Role.ROLE_USER:
        raise errors.InvalidParamsError("message.role must be the user's.")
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
    raise errors.ContentTypeNotSupportedError("Only text parts and data parts are supported.")


def _with_whole_numbers(value: object) -> object:
    """Turn 4711.0 back into 4711, because protobuf holds every JSON number as a float."""
    if isinstance(value, dict):
        return {key: _with_whole_numbers(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_with_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


class CallerTasks:
    """One caller's tasks. Its calls block, so run them in a worker thread."""

    def __init__(self, turns: Turns, caller: Caller) -> None:
        self._turns = turns
        self._caller = caller

    def turn(self, task_id: str) -> Turn:
        """The task's turn. Raises `TaskNotFoundError` if the caller has none with that id."""
        try:
            return self._turns.get(self._caller, task_id)
        except NotFound:
            raise errors.TaskNotFoundError from None

    def task(self, turn: Turn, shown: HistoryLengthConfig | None = None) -> types.Task:
        """The turn as a task. `shown` says how much of its history to include."""
        task = types.Task(id=turn.id, context_id=turn.conversation_id, status=task_status(turn))
        replies = []
        for message in self._turns.messages(self._caller, turn.input_ids + turn.output_ids):
            if message.role == "user":
                task.history.append(_message(turn, turn.metadata.get("message_id", message.id), message.text, True))
            elif message.role == "assistant" and message.text:
                task.history.append(_message(turn, message.id, message.text))
                if message.id in turn.output_ids:
                    replies.append(message.text)
        if replies:
            task.artifacts.append(reply_artifact(BETWEEN_REPLIES.join(replies)))
        return apply_history_length(task, shown)

    def list(self, wanted: types.ListTasksRequest) -> types.ListTasksResponse:
        """A page of tasks, newest first."""
        size = wanted.page_size if wanted.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
        validate_page_size(size)
        validate_history_length(wanted)
        context = wanted.context_id or None
        statuses = [status for status, state in _STATES.items() if wanted.status in (0, state)]
        since = wanted.status_timestamp_after.ToDatetime(UTC) if wanted.HasField("status_timestamp_after") else None
        try:
            page = self._turns.list(self._caller, context, statuses, wanted.page_token or None, size, since=since)
        except NotFound:
            raise errors.InvalidParamsError("pageToken is not one that this list gave.") from None
        return types.ListTasksResponse(
            tasks=[self.task(turn, wanted) for turn in page],
            next_page_token=page.cursor,
            page_size=size,
            total_size=self._turns.count(self._caller, context, statuses, since=since),
        )

    def already_begun(self, sent: SentMessage) -> Turn | None:
        """The context's latest turn, if this same message started it and it has not failed or been stopped."""
        for turn in self._turns.list(self._caller, sent.context_id, limit=1) if sent.context_id else ():
            if turn.metadata.get("message_id") == sent.message_id and turn.status not in ("failed", "stopped"):
                stored = self._turns.messages(self._caller, turn.input_ids)
                return turn if [(each.text, each.archive_id) for each in stored] == [(sent.text, None)] else None
        return None


def task_status(turn: Turn) -> types.TaskStatus:
    """The turn's status in A2A's form, with the error of a failed one."""
    status = types.TaskStatus(state=_STATES[turn.status])
    status.timestamp.FromDatetime(turn.finished_at or turn.started_at)
    if turn.status == "failed":
        status.message.CopyFrom(_message(turn, f"{turn.id}_error", turn.error or "The turn failed."))
    return status


def reply_artifact(text: str) -> types.Artifact:
    """A task's one artifact, or a piece of it."""
    return types.Artifact(artifact_id="reply", name="reply", parts=[types.Part(text=text)])


def _message(turn: Turn, id: str, text: str, from_user: bool = False) -> types.Message:
    role = types.Role.ROLE_USER if from_user else types.Role.ROLE_AGENT
    return types.Message(
        message_id=id, context_id=turn.conversation_id, task_id=turn.id, role=role, parts=[types.Part(text=text)]
    )
