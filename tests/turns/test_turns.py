"""A turn: its events, its record, its lease, and how it ends."""

import asyncio
import gc
import subprocess
import sys
import threading

import pytest

from keepmind import Agent, Busy, Conflict, InvalidInput, LimitExceeded, ModelError, NotFound
from keepmind.agent import Sampling, ToolSpec, TurnOptions
from keepmind.conversations import leases
from keepmind.testing import Pause, ScriptedModel, call
from tests.support.programs import wait_for
from tests.support.turns import events_of, offered, running, sent, transcript


def test_a_turn_streams_and_leaves_a_record_of_ids(agent, model, alice, bob, chat):
    known = alice.facts.add("Lives in Lisbon")
    model.script(["One moment.", call("remember_fact", text="Uses pnpm", reason="said so")], "Saved it.")
    events = events_of(agent, chat, "I use pnpm", options=TurnOptions(id="turn-1", metadata={"via": "test"}))

    kinds = [event.type for event in events if event.type not in ("context.usage", "notice")]
    text = ["text.delta"] * 2
    assert kinds == ["turn.started", *text, "tool.started", "tool.finished", "memory.changed", *text, "turn.finished"]
    reply, stored = events[-1].reply, chat.messages()
    assert (reply.status, reply.text) == ("completed", "One moment.\n\nSaved it.")
    assert {event.message_id for event in events if event.type == "text.delta"} == {stored[1].id, stored[3].id}
    assert reply.usage.input_tokens > 0

    turn = agent.turns.get(alice, "turn-1")
    assert turn == reply.turn and turn.metadata == {"via": "test"}
    assert turn.input_ids + turn.output_ids == tuple(message.id for message in stored)
    assert known.id in turn.context.fact_ids
    assert "Lisbon" not in repr(turn) and "pnpm" not in repr(turn)
    again = agent.turns.reply(alice, "turn-1")
    assert again.text == reply.text and again.tool_calls[0].result == reply.tool_calls[0].result
    assert "Uses pnpm" in again.tool_calls[0].arguments and again.tool_calls[0].duration >= 0
    with pytest.raises(NotFound):
        agent.turns.get(bob, "turn-1")
    with pytest.raises(Conflict):
        agent.run(chat, "Again", options=TurnOptions(id="turn-1"))
    assert len(chat.messages()) == 4 and chat.running_turn() is None


def test_turns_are_listed_newest_first_and_go_with_their_conversation(agent, model, alice, chat):
    model.script("a", "b", "c")
    other = alice.conversations.open()
    ids = [agent.run(where, "Hello").turn.id for where in (chat, other, chat)]
    page = agent.turns.list(alice, limit=2)
    assert [turn.id for turn in (*page, *agent.turns.list(alice, before=page.cursor))] == ids[::-1]
    assert agent.turns.count(alice, chat.id, "completed") == 2
    assert agent.turns.count(alice, status=["completed", "failed"], since=page[1].finished_at) == 2
    assert not agent.turns.list(alice, status=[])
    chat.delete()
    assert [turn.id for turn in agent.turns.list(alice)] == [ids[1]]


@pytest.mark.parametrize(
    ("text", "options", "error"),
    [
        (" ", {}, InvalidInput),
        (None, {}, InvalidInput),
        ([], {}, InvalidInput),
        ([{"role": "tool", "tool_call_id": "none", "content": "x"}], {}, InvalidInput),
        ("word " * 5000, {}, LimitExceeded),
        ("Hi", {"channel": "nowhere"}, InvalidInput),
        ("Hi", {"options": TurnOptions(model="unknown")}, InvalidInput),
        ("Hi", {"options": TurnOptions(sampling=Sampling(temperature=9))}, InvalidInput),
        ("Hi", {"options": TurnOptions(sampling=Sampling(tool_choice="absent"))}, InvalidInput),
        ("Hi", {"options": TurnOptions(client_tools=[ToolSpec("remember_fact")])}, InvalidInput),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_refused_turn_stores_nothing(local, model, text, options, error):
    memory = local(token={"max_tokens_per_request": 3000})
    chat, agent = memory.caller("alice").conversations.open(), Agent(memory, model)
    with pytest.raises(error):
        agent.run(chat, text, **options)
    assert not chat.messages() and not agent.turns.list(chat.caller) and not model.requests


def test_a_turn_is_alone_and_stops_from_another_process(agent, model, db, chat):
    said = threading.Event()
    model.script(["So far", Pause()], "Next")

    async def listen():
        async for event in agent.stream(chat, "Tell a story"):
            if getattr(event, "text", "") == " far":
                said.set()
        return event.reply

    replies = []
    thread = threading.Thread(target=lambda: replies.append(asyncio.run(listen())))
    thread.start()
    assert said.wait(60)
    with pytest.raises(Busy):
        agent.run(chat, "Me too")
    with pytest.raises(Busy, match="Stop it first"):
        chat.clear()
    stop = "import keepmind, sys; keepmind.Memory(sys.argv[1]).caller('alice').conversations.get('first').stop()"
    subprocess.run([sys.executable, "-c", stop, db], check=True)
    thread.join(60)

    assert (replies[0].status, replies[0].text) == ("stopped", "So far")
    assert chat.messages()[-1].notes == {"stopped": True}
    assert agent.run(chat, "Go on").text == "Next"
    assert "So far" in sent(model.requests[-1]) and "Me too" not in sent(model.requests[-1])


def test_a_stop_during_a_tool_leaves_a_whole_pair(memory, chat):
    entered, leave = threading.Event(), threading.Event()

    def slow() -> str:
        entered.set()
        leave.wait(60)
        return "late"

    model = ScriptedModel([call("slow"), call("slow")], "Fine")
    agent = Agent(memory, model, tools=[slow])
    with running(agent, chat, "Work", until=entered.is_set) as turn:
        chat.stop()
        reply = turn.result(60)
    leave.set()
    assert reply.status == "stopped" and [each.is_error for each in reply.tool_calls] == [True, True]
    agent.run(chat, "And?")
    assert [m["role"] for m in model.requests[-1].messages[1:]] == ["user", "assistant", "tool", "tool", "user"]


def test_leaving_the_stream_stops_the_turn(agent, model, alice, chat):
    model.script(["Partial", Pause()])

    async def leave_early():
        stream = agent.stream(chat, "Hello")
        async for event in stream:
            if event.type == "text.delta":
                break
        await stream.aclose()

    asyncio.run(leave_early())
    assert transcript(chat) == [("user", "Hello"), ("assistant", "Partial")]
    assert agent.turns.list(alice)[0].status == "stopped" and chat.running_turn() is None


def test_a_failed_turn_is_retried_without_a_second_copy(agent, model, alice, chat):
    model.script(call("search_facts"), ["Half", ModelError("The model broke: it quoted Hello.")], "Whole", "Again")
    with pytest.raises(ModelError):
        agent.run(chat, "Hello")
    failed = agent.turns.list(alice)[0]
    assert (failed.status, failed.error) == ("failed", "The model broke")
    assert transcript(chat)[-1] == ("assistant", "Half")

    assert agent.run(chat, "Hello").turn.input_ids == failed.input_ids
    assert [text for role, text in transcript(chat) if role != "tool"] == ["Hello", "", "Whole"]
    agent.run(chat, "Hello")
    assert transcript(chat).count(("user", "Hello")) == 2


CRASHING = """
import os, sys
from keepmind import Agent, Memory
from keepmind.conversations import leases
from keepmind.testing import ScriptedModel
leases.LEASE_SECONDS = 1
memory = Memory(sys.argv[1], {"recall": {"encoder": "none"}})
Agent(memory, ScriptedModel(lambda request: os._exit(9))).run(memory.caller("alice").conversations.open("first"), "Hi")
"""


def test_a_lease_outlives_no_crash(agent, model, db, alice, chat):
    assert subprocess.run([sys.executable, "-c", CRASHING, db], check=False).returncode == 9
    wait_for(lambda: chat.running_turn() is None)
    assert agent.turns.list(alice, status="failed")[0].input_ids
    model.script("Back")
    agent.run(chat, "Hi")
    assert transcript(chat) == [("user", "Hi"), ("assistant", "Back")]


def test_a_long_turn_renews_its_lease(local, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 2)
    memory = local()
    chat, holders = memory.caller("alice").conversations.open(), []
    model = ScriptedModel([Pause(2.5), call("search_facts")], lambda _: holders.append(chat.running_turn()) or "Done")
    assert holders == [] and [Agent(memory, model).run(chat, "Wait").turn.id] == holders


def test_deleting_the_conversation_ends_its_turn(agent, model, alice, chat):
    model.script(["Partial", Pause()])
    with running(agent, chat, "Hello", until=lambda: model.requests) as turn:
        chat.delete()
        assert turn.result(60).status == "stopped"
    assert not alice.conversations.list() and not agent.turns.list(alice)


def test_the_client_runs_its_own_tools(agent, model, alice, chat):
    options = TurnOptions(client_tools=[ToolSpec("weather")], sampling=Sampling(tool_choice="weather"))
    model.script([call("weather", city="Oslo"), call("search_facts")], "It snows.")
    reply = agent.run(chat, "Weather?", options=options)
    (pending,) = reply.pending_calls
    assert (reply.status, pending.name, pending.arguments) == ("requires_action", "weather", '{"city": "Oslo"}')
    assert agent.turns.reply(alice, reply.turn.id).pending_calls == (pending,)

    output = [{"type": "function_call_output", "call_id": pending.id, "output": "-3 and snow"}]
    assert agent.run(chat, output).text == "It snows."
    assert "-3 and snow" in sent(model.requests[-1])


def test_a_turn_can_store_nothing(agent, model, alice, chat):
    alice.facts.add("Uses pnpm")
    chat.append([{"role": "user", "content": "Earlier words"}])
    for target in (chat, alice):
        model.script([call("search_facts"), call("remember_fact", text="New")], "Answer")
        reply = agent.run(target, "Secret question", options=TurnOptions(store=False, instructions="Rhyme."))
        assert reply.text == "Answer" and [each.is_error for each in reply.tool_calls] == [False, True]
        request = model.requests[-1]
        assert "remember_fact" not in offered(request) and "Rhyme." in request.messages[0]["content"]
        assert "pnpm" in request.messages[-2]["content"] and ("Earlier words" in sent(request)) == (target is chat)
    agent.close()
    assert len(chat.messages()) == len(alice.facts.list()) == 1
    assert not agent.turns.list(alice) and not model.side_requests


def test_tool_rounds_are_bounded(local):
    memory = local(agent={"max_tool_rounds": 2})
    model = ScriptedModel(*[lambda request: call("search_facts")] * 9)
    options = TurnOptions(sampling=Sampling(tool_choice="required"))
    reply = Agent(memory, model).run(memory.caller("alice").conversations.open(), "Loop", options=options)
    assert (reply.status, len(reply.tool_calls)) == ("incomplete", 2)
    assert [request.sampling.tool_choice for request in model.requests] == ["required", None, "none"]
    # Released records hold this sentence, and nothing else in them tells the two limits apart.
    assert reply.turn.notices == ("The turn reached its limit of 2 tool rounds.",)


def test_a_model_s_odd_output_is_stored(agent, model, chat):
    same = call("no such\ntool")
    model.script([same, same], "a\0b \ud800 <|endoftext|>")
    reply = agent.run(chat, "Hello")
    assert len({each.id for each in reply.tool_calls}) == 2
    assert chat.messages()[-1].text == reply.text == "a\0b \ufffd <|endoftext|>"


def test_every_request_is_counted_for_its_caller(local):
    memory, counted = local(), []
    model = ScriptedModel("One", ["Two", Pause()], title="A title")
    agent = Agent(memory, model, on_usage=lambda *entry: counted.append(entry))
    chat = memory.caller("alice").conversations.open()
    first = agent.run(chat, "Hello")
    wait_for(lambda: chat.name)
    with running(agent, chat, "More", until=lambda: len(model.requests) == 2) as stopped:
        pass
    assert [name for name, usage in counted if usage.input_tokens] == ["alice"] * 3
    assert (counted[0][1], counted[2][1]) == (first.usage, stopped.result().usage)


def test_an_agent_for_each_request_leaves_no_threads(local):
    memory, before = local(), set(threading.enumerate())
    chat = memory.caller("alice").conversations.open()
    for _ in range(5):
        Agent(memory, ScriptedModel("Hi", title="Greetings")).run(chat, "Hello")

    def all_gone():
        gc.collect()
        return not [thread for thread in set(threading.enumerate()) - before if thread.name == "keepmind-agent"]

    assert wait_for(all_gone) and chat.name == "Greetings"


def test_a_context_given_as_input_stores_only_what_is_new(agent, model, alice, chat):
    alice.facts.add("Uses pnpm")
    model.script("One", "Two")
    agent.run(chat, "First")
    agent.run(chat, chat.context("Second").messages)
    assert [text for _, text in transcript(chat)] == ["First", "One", "Second", "Two"]
