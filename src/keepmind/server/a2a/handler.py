"""A2A's methods. The SDK reads and writes both versions' wire forms; its own handler keeps tasks in one process."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Iterator
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils import errors
from a2a.utils.task import validate_history_length
from fastapi import Request
from starlette.responses import Response

from keepmind._util.clock import new_id
from keepmind.agent import TextDelta, Turn, TurnOptions
from keepmind.errors import KeepmindError, ModelError
from keepmind.server.a2a.sent import read_sent
from keepmind.server.a2a.tasks import BETWEEN_REPLIES, Tasks, reply_artifact, status_of
from keepmind.server.auth.identity import Identity
from keepmind.server.http.errors import as_keepmind_error, error_body
from keepmind.server.http.errors import status_of as http_status_of
from keepmind.server.services import Services
from keepmind.server.turns.running import RunningTurn

_HTTP_STATUSES = (403, 429, 503)
_LAST_EVENTS_SECONDS = 3


class Handler(RequestHandler):
    """Serves one request, as its token's caller. It can reach no other caller's tasks."""

    def __init__(self, services: Services, who: Identity) -> None:
        self._services = services
        self._who = who
        self._caller = services.memory.caller(who.name)
        self._tasks = Tasks(services.agent.turns, self._caller)
        self._refusal: KeepmindError | None = None

    async def answer(self, request: Request) -> Response:
        """What HTTP has a status for, such as a cap with its `Retry-After`, is answered in HTTP."""
        grace = self._services.settings.server.shutdown_seconds + _LAST_EVENTS_SECONDS
        dispatcher = JsonRpcDispatcher(self, enable_v0_3_compat=True, shutdown_grace_period=grace)
        response = await dispatcher.handle_requests(request)
        if self._refusal is not None:
            raise self._refusal
        return response

    @validate_request_params
    async def on_message_send(self, params: types.SendMessageRequest, context: ServerCallContext) -> types.Task:
        with self._as_a2a_errors():
            turn, running = await self._send(params)
            if not params.configuration.return_immediately:
                turn = await self._outcome(turn, running)
            return await asyncio.to_thread(self._tasks.task, turn, params.configuration)

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        with self._as_a2a_errors():
            turn, running = await self._send(params)
            task = await asyncio.to_thread(self._tasks.task, turn, params.configuration)
            yield task
            async for event in self._pieces(running) if running else self._whole_reply(turn):
                yield event

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event, None]:
        with self._as_a2a_errors():
            turn = await asyncio.to_thread(self._tasks.turn, params.id)
            if turn.status != "running":
                raise errors.UnsupportedOperationError("The task has ended. GetTask has its result.")
            yield await asyncio.to_thread(self._tasks.task, turn)
            async for event in self._whole_reply(turn):
                yield event

    @validate_request_params
    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        validate_history_length(params)
        with self._as_a2a_errors():
            return await asyncio.to_thread(lambda: self._tasks.task(self._tasks.turn(params.id), params))

    @validate_request_params
    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with self._as_a2a_errors():
            return await asyncio.to_thread(self._tasks.list, params)

    @validate_request_params
    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        with self._as_a2a_errors():
            turn = await asyncio.to_thread(self._tasks.turn, params.id)
            turn = await self._services.runner.stop(self._caller, turn)
            if turn.status not in ("stopped", "running"):
                raise errors.TaskNotCancelableError("The task has ended already.")
            return await asyncio.to_thread(self._tasks.task, turn)

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("This agent has only its public card.")

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def _send(self, params: types.SendMessageRequest) -> tuple[Turn, RunningTurn | None]:
        """The message's turn, and its events unless an earlier request began it."""
        sent = read_sent(params)
        if params.message.task_id:
            await asyncio.to_thread(self._tasks.turn, params.message.task_id)
            raise errors.UnsupportedOperationError("A task takes one message. Send its contextId, and no taskId.")
        if earlier := await asyncio.to_thread(self._tasks.already_begun, sent):
            return earlier, None
        options = TurnOptions(id=new_id("task"), metadata={"protocol": "a2a", "message_id": sent.message_id})
        running = await self._services.runner.start(self._who, sent.context_id, sent.text, sent.channel, options)
        return running.turn, running

    async def _outcome(self, turn: Turn, running: RunningTurn | None) -> Turn:
        if running is not None:
            with contextlib.suppress(ModelError):  # Its record says so, as a failed task.
                return (await running.reply()).turn
        return await self._services.runner.wait_for_end(self._caller, turn)

    async def _pieces(self, running: RunningTurn) -> AsyncGenerator[Event, None]:
        turn, speaking = running.turn, None
        with contextlib.suppress(ModelError):
            async for event in running.events():
                if isinstance(event, TextDelta):
                    gap = "" if speaking in (None, event.message_id) else BETWEEN_REPLIES
                    yield _update(turn, reply_artifact(gap + event.text), append=speaking is not None)
                    speaking = event.message_id
        if speaking is not None:
            yield _update(turn, reply_artifact(""), append=True, last_chunk=True)
        yield _final(await self._outcome(turn, running))

    async def _whole_reply(self, turn: Turn) -> AsyncGenerator[Event, None]:
        if turn.status == "running":
            turn = await self._outcome(turn, None)
            for artifact in (await asyncio.to_thread(self._tasks.task, turn)).artifacts:
                yield _update(turn, artifact, last_chunk=True)
        yield _final(turn)

    @contextlib.contextmanager
    def _as_a2a_errors(self) -> Iterator[None]:
        try:
            yield
        except errors.A2AError:
            raise
        except Exception as failure:  # The SDK would send a fault's own text to the client.
            error = as_keepmind_error(failure)
            status = http_status_of(error)
            self._refusal = error if status in _HTTP_STATUSES else None
            kinds = {400: errors.InvalidParamsError, 404: errors.TaskNotFoundError, 409: errors.InvalidRequestError}
            message = error_body(error)["error"]["message"]
            raise kinds.get(status, errors.InternalError)(message, {"code": error.code}) from None


def _update(
    turn: Turn, artifact: types.Artifact, *, append: bool = False, last_chunk: bool = False
) -> types.TaskArtifactUpdateEvent:
    return types.TaskArtifactUpdateEvent(
        task_id=turn.id, context_id=turn.conversation_id, artifact=artifact, append=append, last_chunk=last_chunk
    )


def _final(turn: Turn) -> types.TaskStatusUpdateEvent:
    return types.TaskStatusUpdateEvent(task_id=turn.id, context_id=turn.conversation_id, status=status_of(turn))
