"""`search_history`: its filters, the messages around a hit, and its reach."""

import json

import pytest

from keepmind import Agent
from keepmind.agent import Toolbox
from keepmind.testing import ScriptedModel, call
from tests.support.contexts import calling, everything_in, result, small_talk, use_tool
from tests.support.stores import assistant, user


def search(target, **arguments):
    memory = getattr(target, "caller", target).memory
    outcome = Toolbox(memory).call(target, "search_history", arguments)
    assert not outcome.is_error, outcome.content
    return json.loads(outcome.content)


def texts(target, **arguments):
    return [entry["text"] for entry in search(target, **arguments)["messages"]]


def test_dates_are_read_and_given_in_the_time_zone(db, open_memory):
    chat = open_memory(db, timezone="America/Los_Angeles").caller("alice").conversations.open()
    for day, dish in ((9, "soup"), (10, "fish"), (11, "rice")):
        chat.append([{**user(f"Dinner was {dish}"), "timestamp": f"2026-03-{day:02}T19:00:00-07:00"}])
    (found,) = search(chat, query="dinner", since="2026-03-10", until="2026-03-10")["messages"]
    assert (found["text"], found["at"]) == ("Dinner was fish", "2026-03-10 19:00")
    assert sorted(texts(chat, query="dinner", since="2026-03-10")) == ["Dinner was fish", "Dinner was rice"]
    assert texts(chat, query="dinner", until="2026-03-10T18:59") == ["Dinner was soup"]
    assert len(texts(chat, query="dinner", since="", until=None, role="", around=None)) == 3


def test_dates_alone_read_a_period_within_the_reach(alice, chat):
    def on(day, message):
        return {**message, "timestamp": f"2026-03-{day:02}T12:00:00Z"}

    alice.conversations.open().append([{**user("Sold the bike"), "timestamp": "2026-03-03T18:00:00Z"}])
    chat.append([on(day, each) for day in range(1, 16) for each in (user(f"Ran {day} km"), assistant("Noted"))])
    assert texts(chat, since="2026-03-03", until="2026-03-03") == ["Ran 3 km", "Noted"]
    assert texts(alice, query="", until="2026-03-03", role="user") == [
        "Ran 1 km",
        "Ran 2 km",
        "Ran 3 km",
        "Sold the bike",
    ]
    found = search(chat, since="2026-03-02")
    assert (len(found["messages"]), found["more"], found["messages"][0]["text"]) == (20, 8, "Ran 2 km")


def test_a_role_limits_the_hits_and_not_the_messages_around_them(chat):
    said = ["Hello", "Hi", "Which kettle should I buy?", "The steel kettle.", "Thanks", "Welcome"]
    chat.append([(assistant if index % 2 else user)(text) for index, text in enumerate(said)])
    assert texts(chat, query="kettle", role="assistant")[0] == "The steel kettle."
    assert {each["role"] for each in search(chat, query="kettle", role="user")["messages"]} == {"user"}
    found = search(chat, query="kettle", role="user", around=1)["messages"]
    assert [(each["text"], "nearby" in each) for each in found[:3]] == [
        (said[1], True),
        (said[2], False),
        (said[3], True),
    ]
    assert texts(chat, query="kettle", around=5) == said


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"since": "last week"}, "since"),
        ({"until": "2026-02-30"}, "until"),
        ({"since": "2026-03-02", "until": "2026-03-01"}, "since is later"),
        ({"role": "me"}, "role must be one of"),
        ({"around": 6}, "around"),
        ({"around": -1}, "around"),
        ({"query": " "}, "Give a query, or since or until"),
        ({"query": "", "since": "2026-03-01", "role": "tool"}, "role must be user or assistant"),
        ({"conversation_id": "other"}, "conversation_id"),
    ],
)
def test_a_bad_filter_is_named(local, arguments, named):
    memory = local()
    outcome = Toolbox(memory).call(memory.caller("alice"), "search_history", {"query": "x", **arguments})
    assert outcome.is_error and named in outcome.content


def test_around_and_a_period_show_only_what_recall_could(db, open_memory):
    memory = open_memory(db, context={"recall": "caller"})
    alice = memory.caller("alice")
    memory.caller("bob").conversations.open("here").append([user("Bob's kettle"), assistant("Bob's reply")])
    private = alice.conversations.open("private").update(memory_enabled=False)
    private.append([user("A private kettle"), assistant("A private reply")])
    chat = alice.conversations.open("here")
    chat.append([user("An archived kettle"), assistant("An archived reply")])
    chat.clear()
    (source,) = chat.append([user("My cat is called Biscotti.")])
    alice.facts.forget(alice.facts.add("Has a cat called Biscotti", source=source).id)
    chat.append([{"role": "system", "content": "Be brief."}, user("Is the kettle on?")])
    chat.append([calling("c1", "socket"), result("c1", "2,000 watts"), assistant("It is. " + "Mind the steam. " * 60)])
    for target in (alice, chat):
        question, answer = search(target, query="kettle", role="user", around=5)["messages"]
        assert question["text"] == "Is the kettle on?"
        assert answer["text"].startswith("It is.") and answer["cut"] and len(answer["text"]) <= 600
        assert texts(target, since="2000-01-01") == [question["text"], answer["text"]]


@pytest.mark.parametrize("arguments", [{"query": "kettle", "around": 2}, {"since": "2000-01-01"}])
def test_the_turn_that_asks_is_left_out(agent, model, chat, arguments):
    chat.append([user("The kettle is blue.")])
    model.script(call("search_history", **arguments), "Blue.")
    agent.run(chat, "What colour was it?")
    found = json.loads(model.requests[1].messages[-1]["content"])
    assert [each["text"] for each in found["messages"]] == ["The kettle is blue."]


@pytest.mark.parametrize("how", ["forget", "delete", "clear", "memory off"])
def test_a_stored_result_loses_a_nearby_message_with_its_original(db, open_memory, how):
    alice = open_memory(db, context={"recall": "caller"}).caller("alice")
    there, chat = alice.conversations.open(), alice.conversations.open()
    _, source = there.append([assistant("How is the kettle?"), user("My cat Biscotti broke it.")])
    fact = alice.facts.add("Has a cat called Biscotti", source=source)
    chat.append([user("Look it up")])
    use_tool(chat, "search_history", query="kettle", role="assistant", around=1)
    assert json.loads(chat.context().messages[-1]["content"])["messages"][1]["nearby"]
    assert "broke it" in chat.messages()[-1].text
    {
        "forget": lambda: alice.facts.forget(fact.id),
        "delete": lambda: there.delete_message(source.id),
        "clear": there.clear,
        "memory off": lambda: there.update(memory_enabled=False),
    }[how]()
    assert "broke it" not in everything_in(chat.context()) + str([each.content for each in chat.messages()])


def test_a_shortened_result_keeps_its_hits_before_the_messages_around_them(local):
    chat = local().caller("alice").conversations.open()
    aside = assistant("The removal firm scratched the piano and nobody wants to pay. " * 9)
    chat.append([aside, aside, user("The policy number is POL-6542."), aside, aside, *small_talk(100)])
    chat.append([user("What was it again?")])
    use_tool(chat, "search_history", query="POL-6542", role="user", around=2)
    found = json.loads(chat.context(max_tokens=800).messages[-1]["content"])
    assert found["shortened"] and found["reach"]
    assert "The policy number is POL-6542." in [each["text"] for each in found["messages"]]


@pytest.mark.parametrize(
    ("settings", "memory_enabled", "reach"),
    [
        ({}, True, "Searches only this conversation; list_conversations finds others."),
        ({"tools": {"disabled": ["list_conversations"]}}, True, "Searches only this conversation, not others."),
        ({"context": {"recall": "caller"}}, True, "Searches all conversations that have memory on."),
        ({"context": {"recall": "caller"}}, False, "Searches only this conversation, not others."),
    ],
)
def test_the_description_and_the_result_give_the_reach(local, settings, memory_enabled, reach):
    memory, model = local(**settings), ScriptedModel(call("search_history", query="claim"), "Let me see.")
    alice = memory.caller("alice")
    alice.conversations.open().append([user("We decided to appeal the claim.")])
    chat = alice.conversations.open().update(memory_enabled=memory_enabled)
    Agent(memory, model).run(chat, "What did we decide about my claim last time?")
    assert model.requests[0].tools[-1].description.endswith(reach)
    found = json.loads(model.requests[1].messages[-1]["content"])
    assert found["reach"] == reach and bool(found["messages"]) == ("all" in reach)
    assert search(alice, query="claim")["reach"] == "Searches all conversations that have memory on."
