"""A forgotten fact leaves no copy behind in what the agent wrote, and reaches no model again."""

import json

import pytest

from keepmind import Agent, ModelError
from keepmind.agent import Toolbox
from keepmind.testing import ScriptedModel, call
from tests.support.forgetting import MARKER, prompt
from tests.support.programs import wait_for
from tests.support.providers import StandIn
from tests.support.stores import file_bytes
from tests.support.turns import filler, sent

FACT = "Takes tea with quince jam"


def stored_bytes(folder):
    return file_bytes(folder / "local.db")


@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama", "openai-compatible"])
def test_a_preference_is_saved_used_after_a_restart_and_then_gone(local, provider):
    with StandIn(provider) as own, StandIn("anthropic") as second:
        settings = {"model": own.settings, "models": {"second": second.settings}, "context": {"recall": "caller"}}
        own.name = "Quince jam with tea"
        with local(**settings) as memory:
            own.script(call("remember_fact", text=FACT, reason="likes quince"), "Noted: quince jam.")
            first = memory.caller("alice").conversations.open("first")
            (saved,) = Agent(memory).run(first, "I take my tea with quince jam.").memory_changes

        memory = local(**settings)
        agent, chats = Agent(memory), memory.caller("alice").conversations
        first, new = chats.get("first"), chats.open("new")
        assert first.name == "Quince jam with tea"
        own.script(call("search_facts", query="quince"), "With quince jam, as always.")
        assert "quince" in agent.run(new, "How do I like my drink?").text
        assert FACT in own.requests[-2].messages[0]["content"]
        wait_for(lambda: new.name)

        own.name, asked = "A chat", len(own.all_requests)
        forget = call("forget_fact", id=saved.fact_id, reason="no more quince")
        own.script(["Forgetting the quince.", call("search_history", query="quince jam"), forget], "It is gone.")
        reply = agent.run(new, "Forget the quince jam. And wish me luck.")
        assert [change.kind for change in reply.memory_changes] == ["deleted"]
        assert "And wish me luck." in own.requests[-1].text
        for chat in (first, new):
            searches = [
                call(name, query="tea jam") for name in ("search_facts", "search_history", "list_conversations")
            ]
            own.script(searches, "I do not know.")
            agent.run(chat, "How do I like my drink?")
        agent.close()

        later = own.all_requests[asked + 1 :]
        assert len(later) >= 5 and not [request.text for request in later if "quince" in request.text.lower()]
        assert first.messages()[0].text == "I take my tea with quince jam."
        assert not second.all_requests


def test_calls_and_results_hold_no_copy(local, tmp_path):
    memory = local()
    alice, model = memory.caller("alice"), ScriptedModel()
    agent, chat = Agent(memory, model), alice.conversations.open()
    model.script(call("remember_fact", text=FACT, reason="quince again"), "Saved.")
    id = agent.run(chat, "Note that down").memory_changes[0].fact_id
    model.script([call("update_fact", id=id, text=f"{FACT} daily"), call("search_facts")], "Updated.")
    agent.run(chat, "Every day")
    calls = [json.loads(each.arguments) for message in chat.messages() for each in message.tool_calls]
    assert [arguments.get("text") for arguments in calls] == [FACT, f"{FACT} daily", None]
    assert json.loads(chat.messages()[2].text)["fact"] == {"id": id, "revision": 1, "text": FACT, "superseded": True}
    assert b"quince" in stored_bytes(tmp_path)

    alice.facts.forget(id)
    assert b"quince" not in stored_bytes(tmp_path) and "quince" not in repr(chat.messages())
    assert all(message.withheld for message in chat.messages())


def own_loop_messages(shape, name, arguments, result):
    if shape == "responses":
        return [
            {"type": "function_call", "call_id": "c1", "name": name, "arguments": json.dumps(arguments)},
            {"type": "function_call_output", "call_id": "c1", "output": result},
        ]
    if shape == "anthropic":
        return [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": name, "input": arguments}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": result}]},
        ]
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
    ]


@pytest.mark.parametrize("shape", ["chat", "responses", "anthropic"])
def test_a_developer_s_own_loop_leaves_no_copy(local, tmp_path, shape):
    memory = local()
    chat, arguments = memory.caller("alice").conversations.open(), {"text": FACT, "reason": "said so"}
    result = Toolbox(memory).call(chat, "remember_fact", arguments)
    for message in own_loop_messages(shape, "remember_fact", arguments, result.content):
        chat.append([message])
    assert FACT in repr(chat.messages(limit=1, from_start=True)[0]) and FACT in repr(chat.messages(limit=1)[0])
    chat.caller.facts.forget(result.changes[0].fact_id)
    assert b"quince" not in stored_bytes(tmp_path)


def test_an_own_loop_s_turn_that_forgets_is_withheld_to_its_end(memory, alice, chat):
    arguments = {"id": alice.facts.add(FACT).id}
    result = Toolbox(memory).call(chat, "forget_fact", arguments)
    chat.append([{"role": "user", "content": "Forget the quince"}])
    chat.append(own_loop_messages("chat", "forget_fact", arguments, result.content))
    chat.append([{"role": "assistant", "content": "No more quince."}, {"role": "user", "content": "Thanks"}])
    assert [message.withheld for message in chat.messages()] == [True, True, True, True, False]
    assert "quince" not in str(chat.context("Hello").messages)


def test_found_messages_are_references_too(local, tmp_path):
    memory = local(context={"recall": "caller"})
    chats = memory.caller("alice").conversations
    chats.open("old").append([{"role": "user", "content": "The gate code is zanzibar."}])
    Agent(memory, ScriptedModel(call("search_history", query="gate"), "Found.")).run(chats.open("new"), "The code?")
    assert "zanzibar" in chats.get("new").messages()[2].text
    chats.get("old").update(memory_enabled=False)
    assert "zanzibar" not in chats.get("new").messages()[2].text
    chats.get("old").delete()
    assert b"zanzibar" not in stored_bytes(tmp_path)


def test_a_reply_that_saw_a_fact_forgotten_meanwhile_is_withheld(agent, model, alice, chat):
    fact = alice.facts.add(FACT)
    model.script(lambda request: alice.facts.forget(fact.id) and "You like that fruit preserve.", "Hello")
    agent.run(chat, "What do I like?")
    assert [message.withheld for message in chat.messages()] == [False, True]
    agent.run(chat, "Hello")
    assert "preserve" not in sent(model.requests[-1])


def test_a_summary_that_covered_the_fact_is_written_again(db, open_memory):
    memory = open_memory(db, token={"max_tokens_per_request": 3000})
    model = ScriptedModel(summary=lambda request: "Fond of quince." if "quince" in sent(request) else "Gardening.")
    agent, chat = Agent(memory, model), memory.caller("alice").conversations.open(name="Tea")
    model.script(call("remember_fact", text=FACT), "Saved.", "Yes", "No")
    id = agent.run(chat, "I like quince jam").memory_changes[0].fact_id
    chat.append(filler(30))
    agent.run(chat, "Go on")
    assert "Fond of quince." in sent(model.requests[-1])

    chat.caller.facts.forget(id)
    model.side_requests.clear()
    agent.run(chat, "Go on")
    assert chat.summaries()[-1].text == "Gardening."
    assert "quince" not in "".join(map(sent, [*model.side_requests, model.requests[-1]]))


@pytest.mark.parametrize("by", ["the model", "someone else"])
def test_the_rest_of_a_turn_goes_out_without_a_fact_forgotten_in_it(local, by):
    memory, model = local(), ScriptedModel()
    alice = memory.caller("alice")

    def order(note: str) -> str:
        if by == "someone else":
            alice.facts.forget(alice.facts.list()[0].id)
        return f"Ordered: {note}. It comes on Friday."

    model.script([call("remember_fact", text="Has a parrot named Zorblat"), call("order", note="a cage for Zorblat")])
    if by == "the model":
        model.script(lambda request: call("forget_fact", id=alice.facts.list()[0].id))
    model.script("Done.")
    Agent(memory, model, tools=[order]).run(alice.conversations.open(), "My parrot is Zorblat. Order a cage.")
    last = sent(model.requests[-1])
    assert "Zorblat" not in last and "Order a cage." in last and "It comes on Friday." in last


def test_a_turn_that_failed_after_forgetting_shows_only_that_it_forgot(agent, model, alice, chat):
    model.script(call("forget_fact", id=alice.facts.add(FACT).id), ModelError("Down"))
    with pytest.raises(ModelError):
        agent.run(chat, "Forget the quince jam")
    request, _, outcome = chat.context().messages
    assert (request["content"], json.loads(outcome["content"])["status"]) == (MARKER, "forgotten")
    assert "quince" not in prompt(chat)
