"""Showing it first, a person's choices, forgetting what was never saved, and undoing a wrong guess."""

import json

import pytest

from keepmind import Agent, Conflict, InvalidInput, LimitExceeded, NotFound
from keepmind.agent import Toolbox
from keepmind.testing import ScriptedModel, call
from tests.support.forgetting import MARKER, ids, prompt, withheld
from tests.support.stores import assistant, file_bytes, user
from tests.support.turns import sent

TOLD, NEAR = "I live in Lisbon.", "My sister's wedding is in Lisbon in June."


@pytest.fixture
def said(chat):
    return chat.append(
        [user(f"The shed needs paint. {TOLD}"), user(f"{NEAR} I need a suit."), user("Lunch is at noon.")]
    )


@pytest.fixture
def fact(alice):
    return alice.facts.add("Lives in Lisbon")


def test_a_preview_lists_the_sentences_and_changes_nothing(alice, chat, said, fact):
    preview = alice.facts.preview_forget(fact.id)
    assert [(each.message, each.sentences) for each in preview.told] == [(said[0], (TOLD,))]
    assert [(each.message_id, each.sentences) for each in preview.possible] == [(said[1].id, (NEAR,))]
    assert "keyword" in preview.notice.lower()
    assert (chat.messages(), alice.facts.list()) == (said, [fact])
    assert alice.facts.forget(fact.id).withheld == 1
    assert withheld(chat) == [TOLD]


def test_also_and_keep_apply_a_persons_choices(alice, chat, said, fact):
    preview = alice.facts.preview_forget(fact.id)
    assert alice.facts.forget(fact.id, also=[*preview.possible, said[2]], keep=ids(preview.told)).withheld == 2
    assert withheld(chat) == [NEAR, "Lunch is at noon."]


def test_with_sources_shows_and_erases_whole_messages(alice, chat, said, fact):
    preview = alice.facts.preview_forget(fact.id, with_sources=True)
    assert [each.sentences for each in (*preview.told, *preview.possible)] == [(said[0].text,), (said[1].text,)]
    assert alice.facts.forget(fact.id, with_sources=True).erased == 1
    assert chat.messages() == said[1:]


def test_with_sources_erases_only_the_sentence_of_an_instruction(local, tmp_path):
    alice = local().caller("alice")
    chat = alice.conversations.open()
    rules = chat.append([{"role": "system", "content": "Give no refunds. The gate word is zebraquartz."}])
    fact = alice.facts.add("The gate word is zebraquartz", source=rules)
    assert alice.facts.preview_forget(fact.id, with_sources=True).told[0].sentences == (
        "The gate word is zebraquartz.",
    )
    alice.facts.forget(fact.id, with_sources=True)
    assert chat.messages()[0].text == f"Give no refunds. {MARKER}"
    assert b"zebraquartz" not in file_bytes(tmp_path / "local.db")


def test_a_refused_forget_changes_nothing(alice, bob, chat, said, fact):
    [theirs] = bob.conversations.open().append([user(TOLD)])
    for error, options in (
        (NotFound, {"also": [theirs.id]}),
        (NotFound, {"keep": ["msg_unknown"]}),
        (InvalidInput, {"also": said[0], "keep": said[0]}),
        (InvalidInput, {"also": [7]}),
        (InvalidInput, {"remainder": "lives in Lisbon now"}),
        (InvalidInput, {"remainder": " "}),
        (Conflict, {"if_revision": 2}),
    ):
        with pytest.raises(error):
            alice.facts.forget(fact.id, **options)
    assert (chat.messages(), alice.facts.list()) == (said, [fact])
    with pytest.raises(NotFound):
        bob.facts.preview_forget(fact.id)
    for error, text in ((InvalidInput, " "), (InvalidInput, None), (LimitExceeded, "x" * 2001)):
        for refused in (alice.forget, alice.preview_forget):
            with pytest.raises(error):
                refused(text)


def test_what_was_never_saved_is_forgotten_and_its_text_is_not_kept(local, tmp_path):
    memory = local(recall={})
    alice, bob = memory.caller("alice"), memory.caller("bob")
    chat, theirs = alice.conversations.open(), bob.conversations.open()
    for each in (chat, theirs):
        each.append([user("I have a peanut allergy. Which train goes to Leeds?"), assistant("The 9:15 does.")])
    text = "Is badly allergic to peanuts"
    assert [each.sentences for each in alice.preview_forget(text).told] == [("I have a peanut allergy.",)]
    assert alice.forget(text).withheld == 1
    assert (withheld(chat), withheld(theirs)) == (["I have a peanut allergy."], [])
    assert "peanut" not in prompt(chat) and "Leeds" in prompt(chat)
    assert b"badly" not in file_bytes(tmp_path / "local.db") and list(alice.facts.events()) == []
    assert (alice.preview_forget(text).told, alice.forget(text).withheld) == ((), 0)


def test_forgetting_a_text_names_the_facts_that_still_say_it(alice, chat, said, fact):
    alice.facts.add("Likes tea")
    assert alice.preview_forget("I live in Lisbon").facts == alice.forget("I live in Lisbon").facts == (fact,)
    assert withheld(chat) == [TOLD] and fact in alice.facts.list()


@pytest.mark.parametrize(("reach", "gone"), [("caller", [True, True, False]), ("conversation", [True, False, False])])
def test_a_model_forgets_what_was_never_saved_within_its_reach(local, tmp_path, reach, gone):
    memory = local(context={"recall": reach})
    chats = [memory.caller("alice").conversations.create(name=str(on), memory_enabled=on != 2) for on in range(3)]
    for chat in chats:
        chat.append([user("My locker code is 4471. The shed needs paint.")])
    model = ScriptedModel(call("forget_fact", text="Their gym locker code is 4471"), "I forgot 4471. Anything else?")
    reply = Agent(memory, model).run(chats[0], "Forget what I just told you. And wish me luck.")
    assert [chat.messages()[0].withheld for chat in chats] == gone
    assert json.loads(reply.tool_calls[0].result)["messages_withheld"] == sum(gone)
    assert "4471" not in sent(model.requests[-1]) + prompt(chats[0])
    assert all(kept in prompt(chats[0]) for kept in ("shed needs paint", "And wish me luck.", "Anything else?"))
    assert b"gym" not in file_bytes(tmp_path / "local.db")


def test_the_tool_says_so_when_no_earlier_message_told_of_it(agent, model, chat):
    model.script(call("forget_fact", text="Keeps bees"), "I found nothing.")
    result = json.loads(agent.run(chat, "Forget that I keep bees.").tool_calls[0].result)
    assert result["messages_withheld"] == 0 and result["note"].startswith("No earlier message")


def test_the_tool_wants_an_id_or_a_text(memory, chat):
    for arguments in (
        {},
        {"remainder": "Likes tea"},
        {"text": "Tea", "remainder": "Likes"},
        {"id": "x", "text": "Tea"},
    ):
        answer = Toolbox(memory).call(chat, "forget_fact", arguments)
        assert answer.is_error and "id of a saved fact" in answer.content


def test_readmit_brings_the_text_back_and_never_the_fact(db, open_memory):
    memory = open_memory(db, recall={})
    alice = memory.caller("alice")
    chat = alice.conversations.open()
    said = chat.append([user(f"The shed needs paint. {TOLD}"), user(TOLD)])
    alice.facts.forget(alice.facts.add("Lives in Lisbon").id)
    memory.index()
    assert "Lisbon" not in prompt(chat) + repr(alice.recall("which city is my home?"))
    assert [chat.readmit(each.id) for each in said] == said == chat.messages()
    memory.index()
    assert {hit.message.id for hit in alice.recall("which city is my home?")} == {each.id for each in said}
    assert TOLD in prompt(chat) and MARKER not in prompt(chat) and alice.facts.list() == []
    assert chat.readmit(said[0].id) == said[0]
    with pytest.raises(NotFound):
        memory.caller("bob").conversations.open(chat.id).readmit(said[0].id)


def test_a_chosen_instruction_in_which_nothing_is_near_is_refused_rather_than_lost(alice, chat, fact):
    several, one = chat.append([{"role": "system", "content": text} for text in ("Be brief. Be kind.", "Use metres.")])
    with pytest.raises(InvalidInput, match="is an instruction"):
        alice.facts.forget(fact.id, also=several)
    alice.facts.forget(fact.id, also=one)
    assert withheld(chat) == ["Use metres."]
