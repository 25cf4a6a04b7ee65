import pytest

from tests.support.programs import wait_for
from tests.support.protocols import a2a, a2a_client, message, reply_of, send, transcript
from tests.support.providers import Fail, Hang, call

pytestmark = pytest.mark.anyio
both_versions = pytest.mark.parametrize("version", ["1.0", "0.3"])
State = a2a.TaskState


def test_the_card_is_public_and_readable_in_both_versions(on_sqlite):
    from a2a.compat.v0_3.types import AgentCard

    card = on_sqlite.client(None).get("/.well-known/agent-card.json").json()
    old = AgentCard.model_validate(card)
    assert (old.url, old.security, old.capabilities.streaming) == (f"{on_sqlite.api}/a2a", [{"bearer": []}], True)
    assert [each["protocolVersion"] for each in card["supportedInterfaces"]] == ["1.0", "0.3"]


@both_versions
async def test_a_conversation_begun_over_a2a_continues_over_responses(server, client, provider, ann, version):
    context = "order/" + "7" * 200
    provider.script("Sorry to hear it.", "A refund, then.", "Welcome.")
    async with a2a_client(server, ann, version) as agent:
        task = await send(agent, "The parcel is damaged.", context, message_id="m-1")
        assert (task.context_id, task.status.state) == (context, State.TASK_STATE_COMPLETED)
        assert (reply_of(task), task.history[0].message_id) == ("Sorry to hear it.", "m-1")
        assert await agent.get_task(a2a.GetTaskRequest(id=task.id)) == task
        assert len((await agent.get_task(a2a.GetTaskRequest(id=task.id, history_length=1))).history) == 1
        client.responses.create(input="What now?", conversation=context)
        await send(agent, "Thanks.", context)
    said = ["The parcel is damaged.", "Sorry to hear it.", "What now?", "A refund, then.", "Thanks."]
    assert [each["content"] for each in provider.requests[2].messages[1:]] == said


@both_versions
async def test_a_stream_builds_the_artifact_that_the_task_keeps(on_sqlite, provider, ann, version):
    provider.script(["Let me see.", call("search_facts", query="")], "Nothing yet.")
    async with a2a_client(on_sqlite, ann, version, streaming=True) as agent:
        first, *pieces, last = [event async for event in agent.send_message(message("What do you know?"))]
        kept = await agent.get_task(a2a.GetTaskRequest(id=first.task.id))
    updates = [piece.artifact_update for piece in pieces]
    assert (first.task.status.state, last.status_update.status) == (State.TASK_STATE_WORKING, kept.status)
    assert "".join(each.artifact.parts[0].text for each in updates) == reply_of(kept) == "Let me see.\n\nNothing yet."
    assert [(each.append, each.last_chunk) for each in (updates[0], updates[-1])] == [(False, False), (True, True)]
    assert transcript(on_sqlite, ann, first.task.context_id)[0] == "What do you know?"


async def test_tasks_are_listed_by_context_state_time_and_page(server, provider, ann):
    provider.script("One.", Fail(500), "Three.")
    async with a2a_client(server, ann) as agent:
        one, failed, three = [await send(agent, text, context) for text, context in ("1a", "2a", "3b")]

        async def listed(**query):
            return [task.id for task in (await agent.list_tasks(a2a.ListTasksRequest(**query))).tasks]

        assert (failed.status.state, "500" in failed.status.message.parts[0].text) == (State.TASK_STATE_FAILED, True)
        assert await listed(context_id="a") == [failed.id, one.id]
        assert await listed(status=State.TASK_STATE_COMPLETED) == [three.id, one.id]
        assert await listed(status=State.TASK_STATE_REJECTED) == []
        assert await listed(status_timestamp_after=failed.status.timestamp) == [three.id, failed.id]
        page = await agent.list_tasks(a2a.ListTasksRequest(page_size=2, include_artifacts=True))
        assert (page.total_size, len(page.tasks), reply_of(page.tasks[0])) == (3, 2, "Three.")
        assert await listed(page_token=page.next_page_token) == [one.id]
        with pytest.raises(a2a.InvalidParamsError):
            await listed(page_token="unknown")


@both_versions
async def test_another_node_gets_and_cancels_a_running_task(on_postgres, other_node, provider, ann, version):
    provider.script(Hang("Half"))
    async with (
        a2a_client(on_postgres, ann, version, streaming=True) as here,
        a2a_client(other_node, ann, version) as there,
    ):
        events = here.send_message(message("Hi", "c"))
        id = (await anext(events)).task.id
        await anext(events)
        assert (await there.get_task(a2a.GetTaskRequest(id=id))).status.state == State.TASK_STATE_WORKING
        with pytest.raises(a2a.InvalidRequestError, match="A turn is running"):
            await send(there, "Too soon", "c")
        cancelled = await there.cancel_task(a2a.CancelTaskRequest(id=id))
        assert (cancelled.status.state, reply_of(cancelled)) == (State.TASK_STATE_CANCELED, "Half")
        assert [event async for event in events][-1].status_update.status == cancelled.status
        done = await send(there, "Again", "c")
        with pytest.raises(a2a.TaskNotCancelableError):
            await there.cancel_task(a2a.CancelTaskRequest(id=done.id))


async def test_a_dropped_stream_is_taken_up_on_another_node(on_postgres, other_node, provider, ann):
    provider.script(Hang("First", then=" and last."))
    async with a2a_client(on_postgres, ann, streaming=True) as here:
        events = here.send_message(message("Hi", "c"))
        id = (await anext(events)).task.id
        await anext(events)
        await events.aclose()
    async with a2a_client(other_node, ann, streaming=True) as there:
        events = there.subscribe(a2a.SubscribeToTaskRequest(id=id))
        assert (await anext(events)).task.status.state == State.TASK_STATE_WORKING
        provider.release()
        reply, end = [event async for event in events]
    assert reply.artifact_update.artifact.parts[0].text == "First and last."
    assert end.status_update.status.state == State.TASK_STATE_COMPLETED


@both_versions
async def test_a_client_may_return_at_once_and_send_its_message_again(on_sqlite, provider, ann, version):
    provider.script(Hang("Soon"))
    async with a2a_client(on_sqlite, ann, version, polling=True) as agent:
        begun = await send(agent, "Hi", "c", message_id="m-1")
    assert begun.status.state == State.TASK_STATE_WORKING
    wait_for(lambda: provider.requests)
    provider.release()
    async with a2a_client(on_sqlite, ann, version) as agent:
        again = await send(agent, "Hi", "c", message_id="m-1")
        await send(agent, "Hi", "c", message_id="m-2")
    assert (again.id, reply_of(again)) == (begun.id, "Soon")
    assert transcript(on_sqlite, ann) == ["Hi", "Soon", "Hi", "OK"]


async def test_data_parts_are_stored_as_json(on_sqlite, provider, ann):
    data = a2a.Part()
    data.data.struct_value.update({"order": 4711, "weight": 1.5})
    async with a2a_client(on_sqlite, ann) as agent:
        await send(agent, "", parts=[a2a.Part(text="Where is it?"), data])
    assert provider.requests[0].last == 'Where is it?\n{"order":4711,"weight":1.5}'


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"parts": [a2a.Part(raw=b"%PDF", media_type="application/pdf")]}, "ContentTypeNotSupportedError"),
        ({"parts": []}, "InvalidParamsError"),
        ({"parts": [a2a.Part(text=" ")]}, "InvalidParamsError"),
        ({"role": a2a.Role.ROLE_AGENT}, "InvalidParamsError"),
        ({"context": "c" * 257}, "InvalidParamsError"),
        ({"task_id": "task_unknown"}, "TaskNotFoundError"),
        ({"metadata": {"channel": "unknown"}}, "InvalidParamsError"),
    ],
)
async def test_a_refused_message_leaves_nothing(on_sqlite, provider, ann, fields, error):
    async with a2a_client(on_sqlite, ann) as agent:
        with pytest.raises(getattr(a2a, error)):
            await send(agent, "Hi", **fields)
    assert on_sqlite.memory.caller(ann).conversations.list() == []


async def test_push_notifications_are_off(on_sqlite, provider, ann):
    config = a2a.TaskPushNotificationConfig(url=provider.url)
    async with a2a_client(on_sqlite, ann, push_notification_config=config) as agent:
        with pytest.raises(a2a.PushNotificationNotSupportedError):
            await send(agent, "Hi")
