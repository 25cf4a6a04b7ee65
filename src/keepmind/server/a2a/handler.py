"""A2A's methods.

The SDK reads and writes the wire formats of both versions. Its own handler is not used, because that keeps tasks in
one process.
"""

import contextlib
from collections.abc import AsyncGenerator, Iterator
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.utils import errors
from a2a.utils.task import validate_history_length
from fastapi import Request
from starlette.responses import Response

from keepmind._util.clock import new_id
from keepmind.agent import TextDelta, Turn, TurnOptions
from keepmind.errors import Conflict, KeepmindError, ModelError
from keepmind.jobs.threads import in_thread
from keepmind.server.a2a.dispatcher import UntracedDispatcher
from keepmind.server.a2a.tasks import BETWEEN_REPLIES, CallerTasks, read_sent_message, reply_artifact, task_status
from keepmind.server.auth.identity import Identity
from keepmind.server.http.errors import as_keepmind_error, error_body, http_status
from keepmind.server.services import Services
from keepmind.server.turns import RunningTurn

_SENT_AS_HTTP_ERRORS = (403, 429, 503)
# The turn's record has these errors, and is sent as a failed task.
_IN_THE_RECORD = (ModelError, Conflict)
_LAST_EVENTS_SECONDS = 3


class A2AHandler(RequestHandler):
    """Serves one request, as its token's caller. It can reach no other caller's tasks."""

    def __init__(self, services: Services, who: Identity) -> None:
        self._services = services
        self._who = who
        self._caller = services.memory.caller(who.name)
        self._tasks = CallerTasks(services.agent.turns, self._caller)
        self._refusal: KeepmindError | None = None

    async def answer(self, request: Request) -> Response:
        """Answer a JSON-RPC call. A 403, 429 or 503 is raised, so that it is sent as an HTTP error with its headers."""
        grace = self._services.settings.server.shutdown_seconds + _LAST_EVENTS_SECONDS
        dispatcher = UntracedDispatcher(self, enable_v0_3_compat=True, shutdown_grace_period=grace)
        response = await dispatcher.handle_requests(request)
        if self._refusal is not None:
            raise self._refusal
        return response

    @validate_request_params
    async def on_message_send(self, params: types.SendMessageRequest, context: ServerCallContext) -> types.Task:
        with self._as_a2a_errors():
            turn, running = await self._send(params)
            if not params.configuration.return_immediately:
                turn = await self._ended_turn(turn, running)
            return await in_thread(self._tasks.task, turn, params.configuration)

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        with self._as_a2a_errors():
            turn, running = await self._send(params)
            yield await in_thread(self._tasks.task, turn, params.configuration)
            async for event in self._reply_in_pieces(running) if running else self._whole_reply(turn):
                yield event

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        with self._as_a2a_errors():
            turn = await in_thread(self._tasks.turn, params.id)
            if turn.status != "running":
                raise errors.UnsupportedOperationError("The task has ended. GetTask has its result.")
            yield await in_thread(self._tasks.task, turn)
            async for event in self._whole_reply(turn):
                yield event

    @validate_request_params
    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        validate_history_length(params)
        with self._as_a2a_errors():
            return await in_thread(lambda: self._tasks.task(self._tasks.turn(params.id), params))

    @validate_request_params
    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with self._as_a2a_errors():
            return await in_thread(self._tasks.list, params)

    @validate_request_params
    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        with self._as_a2a_errors():
            turn = await in_thread(self._tasks.turn, params.id)
            turn = await self._services.runner.stop(self._caller, turn)
            if turn.status not in ("stopped", "running"):
                raise errors.TaskNotCancelableError("The task has ended already.")
            return await in_thread(self._tasks.task, turn)

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("This agent has only its public card.")

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def _send(self, params: types.SendMessageRequest) -> tuple[Turn, RunningTurn | None]:
        """Start a turn for the message. If an earlier request has started it, return that turn and None."""
        sent = read_sent_message(params)
        if params.message.task_id:
            await in_thread(self._tasks.turn, params.message.task_id)
            raise errors.UnsupportedOperationError("A task takes one message. Send its contextId, and no taskId.")
        if earlier := await in_thread(self._tasks.already_begun, sent):
            return earlier, None
        options = TurnOptions(id=new_id("task"), metadata={"protocol": "a2a", "message_id": sent.message_id})
        running = await self._services.runner.start(self._who, sent.context_id, sent.text, sent.channel, options)
        return running.turn, running

    async def _ended_turn(self, turn: Turn, running: RunningTurn | None) -> Turn:
        if running is not None:
            with contextlib.suppress(*_IN_THE_RECORD):
                return (await running.reply()).turn
        return await self._services.runner.wait_for_end(self._caller, turn)

    async def _reply_in_pieces(self, running: RunningTurn) -> AsyncGenerator[Event, None]:
        turn, speaking = running.turn, None
        with contextlib.suppress(*_IN_THE_RECORD):
            async for event in running.events():
                if isinstance(event, TextDelta):
                    gap = "" if speaking in (None, event.message_id) else BETWEEN_REPLIES
                    yield _artifact_update(turn, reply_artifact(gap + event.text), append=speaking is not None)
                    speaking = event.message_id
        if speaking is not None:
            yield _artifact_update(turn, reply_artifact(""), append=True, last_chunk=True)
        yield _final_status(await self._ended_turn(turn, running))

    async def _whole_reply(self, turn: Turn) -> AsyncGenerator[Event, None]:
        if turn.status == "running":
            turn = await self._ended_turn(turn, None)
            for artifact in (await in_thread(self._tasks.task, turn)).artifacts:
                yield _artifact_update(turn, artifact, last_chunk=True)
        yield _final_status(turn)

    @contextlib.contextmanager
    def _as_a2a_errors(self) -> Iterator[None]:
        try:
            yield
        except errors.A2AError:
            raise
        except Exception as failure:  # The SDK would send an unexpected error's text to the client.
            error = as_keepmind_error(failure)
            status = http_status(error)
            self._refusal = error if status in _SENT_AS_HTTP_ERRORS else None
            kinds = {400: errors.InvalidParamsError, 404: errors.TaskNotFoundError, 409: errors.InvalidRequestError}
            message = error_body(error)["error"]["message"]
            raise kinds.get(status, errors.InternalError)(message, {"code": error.code}) from None


def _artifact_update(
    turn: Turn, artifact: types.Artifact, *, append: bool = False, last_chunk: bool = False
) -> types.TaskArtifactUpdateEvent:
    return types.TaskArtifactUpdateEvent(
        task_id=turn.id, context_id=turn.conversation_id, artifact=artifact, append=append, last_chunk=last_chunk
    )


def _final_status(turn: Turn) -> types.TaskStatusUpdateEvent:
    return types.TaskStatusUpdateEvent(task_id=turn.id, context_id=turn.conversation_id, status=task_status(turn))
