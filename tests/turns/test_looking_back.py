"""After a turn: what its model saw, how full the context is, and deleting it."""

import asyncio

import pytest

from keepmind import Agent, Busy, ModelError, NotFound
from keepmind.testing import Pause, ScriptedModel, call
from tests.support.providers import Fail, StandIn
from tests.support.stores import file_bytes, user
from tests.support.turns import events_of, filler, running, transcript


def test_a_turns_context_has_the_facts_as_they_read_then_without_the_forgotten(agent, model, alice, chat):
    city, tool = alice.facts.add("Lives in Lisbon"), alice.facts.add("Uses pnpm")
    model.script("Hello.")
    turn = agent.run(chat, "Hi").turn
    alice.facts.update(city.id, "Lives in Porto")
    alice.facts.add("Keeps bees")

    seen = agent.turns.context(alice, turn.id)
    assert (seen.turn, seen.summary, seen.excerpts) == (turn, None, ())
    assert [fact.text for fact in seen.facts] == ["Lives in Lisbon", "Uses pnpm"]
    alice.facts.forget(tool.id)
    assert [fact.text for fact in agent.turns.context(alice, turn.id).facts] == ["Lives in Lisbon"]


def test_a_turns_summary_and_excerpts_outlast_clearing_but_not_erasure(agent, model, alice, chat):
    code, *_ = chat.append([user("The gate code is zebraquartz."), *filler(20)])
    asyncio.run(agent.compact(chat))
    model.script("I found it.")
    turn = agent.run(chat, "What is the gate code?").turn
    [summary] = chat.summaries()
    chat.clear()

    seen = agent.turns.context(alice, turn.id)
    assert (seen.summary.id, seen.summary.text) == (summary.id, summary.text)
    assert code.text in [message.text for message in seen.excerpts]
    chat.delete_message(code.id)
    seen = agent.turns.context(alice, turn.id)
    assert seen.summary is None and "zebraquartz" not in repr(seen)


def test_the_context_size_is_the_last_turns_until_something_is_added(memory, model, bob, chat):
    theirs = bob.conversations.open(chat.id)
    empty = theirs.context_size()
    assert 0 < empty.tokens < empty.max_tokens
    model.script("Hello.")
    *_, last = (event for event in events_of(Agent(memory, model), chat, "Hi") if event.type == "context.usage")

    size = chat.context_size()
    assert (size.tokens, size.max_tokens) == (last.tokens, last.max_tokens)
    chat.append(filler(5))
    assert chat.context_size().tokens > size.tokens + 400
    assert theirs.context_size() == empty
    chat.delete()
    with pytest.raises(NotFound):
        chat.context_size()


def test_the_budget_holds_whatever_the_last_turn_did_and_follows_the_model(local):
    with StandIn() as provider:
        large = provider.settings | {"name": "openai-compatible:large", "context_window": 40_000}
        memory = local(model=provider.settings | {"context_window": 8000, "retries": 0}, models={"large": large})
        chat, agent = memory.caller("alice").conversations.open(name="Named"), Agent(memory)
        before = chat.context_size().max_tokens
        provider.script("Hello.", "", Fail(500))
        assert agent.run(chat, "Hi").turn.context.max_tokens == before == 6000
        empty = agent.run(chat, "Well?").turn.context
        assert (chat.context_size().tokens, chat.context_size().max_tokens) == (empty.tokens_after, 6000)
        with pytest.raises(ModelError):
            agent.run(chat, "Again")
        assert chat.context_size().max_tokens == 6000
        chat.append(filler(1))
        assert chat.context_size().max_tokens == 6000
        assert chat.update(model="large").context_size().max_tokens == agent.run(chat, "Hi").turn.context.max_tokens


def test_a_request_that_cannot_fit_fills_the_context(local):
    chat = local(token={"max_tokens_per_request": 2000}).caller("alice").conversations.open()
    chat.append([user("hedge shed " * 3000)])
    size = chat.context_size()
    assert (size.tokens, size.max_tokens) == (2000, 2000)


def test_deleting_a_turn_erases_its_messages_only_when_asked(agent, model, alice, chat):
    model.script("One.", call("remember_fact", text="Uses pnpm", reason="said so"), "Two.")
    first, second = (agent.run(chat, text).turn for text in ("first", "second"))
    agent.turns.delete(alice, first.id)
    agent.turns.delete(alice, second.id, with_messages=True)
    assert not agent.turns.list(alice)
    assert transcript(chat) == [("user", "first"), ("assistant", "One.")]
    assert [fact.text for fact in alice.facts.list()] == ["Uses pnpm"]


def test_deleting_the_only_turn_with_its_messages_leaves_nothing(local, tmp_path):
    memory = local()
    alice, agent = memory.caller("alice"), Agent(memory, ScriptedModel("Zebraquartz it is."))
    turn = agent.run(alice.conversations.open(), "The code is zebraquartz").turn
    assert b"zebraquartz" in file_bytes(tmp_path / "local.db")
    agent.turns.delete(alice, turn.id, with_messages=True)
    assert not alice.conversations.list() and not alice.recall("zebraquartz")
    assert b"zebraquartz" not in file_bytes(tmp_path / "local.db").lower()


def test_a_running_turn_cannot_be_deleted_with_its_messages(agent, model, alice, chat):
    model.script(["Half", Pause(60)])
    with running(agent, chat, "Hi", until=lambda: model.requests):
        turn_id = chat.running_turn()
        with pytest.raises(Busy):
            agent.turns.delete(alice, turn_id, with_messages=True)
        assert agent.turns.get(alice, turn_id).status == "running"
        assert transcript(chat) == [("user", "Hi")]


def test_another_caller_can_neither_look_at_a_turn_nor_delete_it(agent, model, alice, bob, chat):
    bob.conversations.open(chat.id)
    model.script("Hello.")
    turn = agent.run(chat, "Hi").turn
    with pytest.raises(NotFound):
        agent.turns.context(bob, turn.id)
    for with_messages in (False, True):
        with pytest.raises(NotFound):
            agent.turns.delete(bob, turn.id, with_messages=with_messages)
    assert (agent.turns.get(alice, turn.id), chat.message_count) == (turn, 2)
