"""What tells of a fact in other words goes too, by whichever way the fact is forgotten."""

import pytest

from keepmind import Agent
from keepmind.api.inside import runtime_of
from keepmind.testing import ScriptedModel, call
from tests.support.contexts import small_talk
from tests.support.forgetting import MARKER, prompt, withheld
from tests.support.programs import wait_for
from tests.support.server import Server
from tests.support.stores import assistant, user
from tests.support.turns import filler, sent

FACT, TOLD = "Is allergic to peanuts", "I have a peanut allergy."
OTHER_WORDS = ("Owns a bicycle", "I have a bike.")


@pytest.fixture
def memory(local):
    return local(recall={})


def test_it_is_found_among_messages_that_have_no_vectors_yet(db, open_memory):
    unencoded = open_memory(db).caller("alice").conversations.open("c")
    unencoded.append([*small_talk(5), user(f"The shed needs paint. {OTHER_WORDS[1]}"), user(TOLD), *small_talk(5, 5)])
    alice = open_memory(db, recall={}).caller("alice")
    with runtime_of(alice).backlog.deferred():
        for text in (OTHER_WORDS[0], FACT):
            alice.facts.forget(alice.facts.add(text).id)
        assert withheld(unencoded) == [OTHER_WORDS[1], TOLD]


@pytest.mark.parametrize("way", ["forget", "memory.md", "sync", "a device's offer", "no encoder"])
def test_every_way_to_forget_judges_by_meaning(tmp_path, open_memory, hub, way):
    memory = open_memory(tmp_path / "here.db", **({} if way == "no encoder" else {"recall": {}}))
    alice = memory.caller("alice")
    chat, fact = alice.conversations.open(), alice.facts.add(OTHER_WORDS[0])
    chat.append([user(f"The shed needs paint. {OTHER_WORDS[1]}")])
    if way == "memory.md":
        alice.facts.apply_markdown(
            "\n".join(line for line in alice.facts.markdown().split("\n") if "bicycle" not in line)
        )
    elif way == "sync":
        other = open_memory(tmp_path / "there.db").caller("alice")
        alice.sync(hub), other.sync(hub), other.facts.forget(fact.id), other.sync(), alice.sync()
    elif way == "a device's offer":
        with Server(tmp_path / "here.db", env={"KEEPMIND_RECALL__ENCODER": None}) as server:
            other = open_memory(tmp_path / "there.db").caller("alice")
            other.sync(server.url, server.token("alice")), other.facts.forget(fact.id), other.sync()
    else:
        alice.facts.forget(fact.id)
    assert (alice.facts.list(), withheld(chat)) == ([], [] if way == "no encoder" else [OTHER_WORDS[1]])


@pytest.mark.parametrize("recall", [{"encoder": "none"}, {}], ids=["words", "encoder"])
def test_a_request_in_other_words_keeps_what_else_it_asked(local, recall):
    def book(place: str) -> str:
        return "Booked."

    memory, model = local(recall=recall), ScriptedModel()
    agent, chat = Agent(memory, model, tools=[book]), memory.caller("alice").conversations.open(name="Dinner")
    model.script([call("remember_fact", text="Has coeliac disease"), call("book", place="Roma")], "Done.")
    [saved] = agent.run(chat, "Gluten makes me very ill. Book Roma for eight.").memory_changes
    model.script(call("forget_fact", id=saved.fact_id), "At eight.")
    agent.run(chat, "Scratch that thing on my health. What time is the table?")
    assert withheld(chat)[0] == "Gluten makes me very ill."
    assert all(kept in sent(model.requests[-1]) for kept in ("Book Roma for eight.", "What time is the table?"))


def test_a_linked_reply_loses_what_it_says_in_other_words(alice, chat):
    reply = "Congratulations on expecting a baby! The train leaves at nine."
    [source, _] = chat.append([user("I'm pregnant. When is my train?"), assistant(reply)])
    alice.facts.forget(alice.facts.add("Is pregnant", source=source).id)
    assert withheld(chat) == ["I'm pregnant.", "Congratulations on expecting a baby!"]


@pytest.mark.parametrize(("name", "stays"), [("Expecting a baby", False), ("Trip to Rome", True)])
def test_a_model_given_name_goes_if_it_is_near(memory, alice, name, stays):
    chat = alice.conversations.open()
    Agent(memory, ScriptedModel("Take the train.", title=name)).run(chat, "I am pregnant. How do I get to Rome?")
    wait_for(lambda: chat.name)
    alice.facts.forget(alice.facts.add("Is pregnant").id)
    assert chat.name == (name if stays else None)


def test_a_reason_goes_if_it_is_near(alice, chat):
    chat.append([user("Hello")])
    for text, reason in (("Needs sun cream", "because she lives in Portugal's capital"), ("Likes tea", "said so")):
        alice.facts.add(text, reason)
    alice.facts.forget(alice.facts.add("Lives in Lisbon").id)
    assert {event.reason for event in alice.facts.events()} == {"…", "said so", None}


def test_no_older_summary_keeps_it_and_a_second_forget_is_as_cheap(local):
    memory = local(recall={}, token={"max_tokens_per_request": 2000})
    alice, model = memory.caller("alice"), ScriptedModel("Yes.", "Yes.")
    model.summary = lambda _: f"The hedge wants trimming. The user expects baby number {len(model.side_requests)}."
    agent, chat = Agent(memory, model), alice.conversations.open(name="Garden")
    chat.append([user("I'm pregnant!"), user("My locker code is 4471."), *filler(120)])
    agent.run(chat, "Go on")
    assert len(chat.summaries()) > 4
    for text in ("The user is pregnant", "Locker code is 4471"):
        alice.facts.forget(alice.facts.add(text).id)
    assert {summary.text for summary in chat.summaries()} == {f"The hedge wants trimming. {MARKER}"}
    assert "baby" not in prompt(chat)
