"""Faults that forgetting once had, each with the input that showed it."""

import asyncio
import io
import json
from urllib.parse import quote

import pytest

from keepmind import Agent, Conflict
from keepmind.agent import Toolbox
from keepmind.testing import ScriptedModel, call
from keepmind.transfer import Upload, import_files
from tests.support.contexts import calling, result
from tests.support.exports import bring
from tests.support.forgetting import MARKER, ids, prompt, withheld
from tests.support.programs import wait_for
from tests.support.stores import assistant, file_bytes, user
from tests.support.turns import offered, sent


@pytest.fixture(params=["words", "encoder"])
def new_memory(request, local):
    """Every fault must stay away with the encoder and without it."""
    return lambda **sections: local(**({"recall": {}} if request.param == "encoder" else {}), **sections)


@pytest.fixture
def memory(new_memory):
    return new_memory()


def test_replies_that_echo_it_go_however_many_they_are(alice, chat):
    [source] = chat.append([user("I'm diabetic")])
    fact, other = alice.facts.add("I'm diabetic", source=source), alice.conversations.open()
    for where in (chat, other):
        for number in range(40):
            where.append([user(f"Snack {number}?"), assistant(f"As you're diabetic, try nuts. That is idea {number}.")])
    alice.facts.forget(fact.id)
    for where in (chat, other):
        assert "diabetic" not in prompt(where) and "That is idea 39." in prompt(where)
    assert not [hit for hit in alice.recall("diabetic", limit=100) if "diabetic" in hit.message.text]


def test_a_turn_that_forgets_keeps_whatever_else_it_did(memory, alice, chat):
    def place_order(item: str, count: int) -> str:
        return f"Order 5521 placed: {count} {item}."

    calls = [call("forget_fact", id=alice.facts.add("Likes jazz").id), call("place_order", item="pens", count=3)]
    model = ScriptedModel(calls, "I no longer know that you like jazz. Your pens are on their way.", "They did.")
    agent = Agent(memory, model, tools=[place_order])
    reply = agent.run(chat, "Forget that I like jazz. Also, order 3 pens.")
    assert reply.text.startswith("I no longer know that you like jazz.")
    assert f"{MARKER} Also, order 3 pens." in sent(model.requests[-1])

    agent.run(chat, "Did the pens get ordered? If not, order them.")
    later = sent(model.requests[-1])
    assert "jazz" not in later
    for kept in (
        "Also, order 3 pens.",
        "place_order",
        "Order 5521 placed",
        "Your pens are on their way.",
        "forget_fact",
    ):
        assert kept in later


def test_a_question_whose_reply_is_withheld_does_not_look_unanswered(alice, chat):
    fact = alice.facts.add("Locker code is 4471")
    chat.append([user("What was that number again?"), assistant("Your locker code is 4471.")])
    alice.facts.forget(fact.id)
    said = [(each["role"], each["content"]) for each in chat.context("Thanks. Any plans?").messages]
    assert said[-3:] == [("user", "What was that number again?"), ("assistant", MARKER), ("user", "Thanks. Any plans?")]


def test_a_facts_earlier_texts_count_too(alice, chat):
    fact = alice.facts.add("Uses pnpm")
    chat.append([user("How do I start a project?"), assistant("Run `pnpm init`")])
    alice.facts.update(fact.id, "Uses bun")
    alice.facts.forget(fact.id)
    assert "pnpm" not in prompt(chat) and "How do I start a project?" in prompt(chat)


def test_the_tool_forgets_a_part_and_keeps_the_rest(memory, alice, chat, tmp_path):
    fact = alice.facts.add("Prefers TypeScript and pnpm", topic="Code", pinned=True)
    chat.append([user("Set it up"), assistant("I will write it in TypeScript. Install it with pnpm.")])
    model = ScriptedModel(call("forget_fact", id=fact.id, remainder="Prefers TypeScript"), "Done.")
    reply = Agent(memory, model).run(chat, "Forget my package manager")
    [rest] = alice.facts.list()
    assert (rest.text, rest.topic, rest.pinned) == ("Prefers TypeScript", "Code", True)
    assert [change.kind for change in reply.memory_changes] == ["deleted", "created"]
    assert "pnpm" not in repr([alice.facts.history(rest.id), alice.facts.events()]) + prompt(chat)
    assert "I will write it in TypeScript." in prompt(chat)
    assert b"TypeScript and pnpm" not in file_bytes(tmp_path / "local.db")


def test_no_reply_summary_or_name_keeps_the_distinctive_word(memory, alice):
    fact, chat = alice.facts.add("Takes sertraline 50mg daily for anxiety"), alice.conversations.open()
    model = ScriptedModel("Wine and sertraline mix badly. Have water.", "Bye.", title="Sertraline and wine")
    model.summary = "They asked about wine with sertraline."
    agent = Agent(memory, model)
    agent.run(chat, "May I have wine?")
    wait_for(lambda: chat.name)
    agent.run(chat, "Thanks")
    asyncio.run(agent.compact(chat))
    assert "sertraline" in prompt(chat)
    alice.facts.forget(fact.id)
    assert "sertraline" not in f"{prompt(chat)} {chat.name} {chat.summaries()}".lower()


@pytest.mark.parametrize(
    ("city", "output"),
    [
        ("Zürich", json.dumps({"city": "Zürich", "plan": "gold"})),
        ("Oslo", json.dumps({"address": "Home:\nOslo", "plan": "gold"})),
        ("New York", json.dumps({"map": f"https://example.com/?q={quote('New York')}", "plan": "gold"})),
    ],
)
def test_it_is_found_inside_a_tool_results_escapes(alice, chat, city, output):
    chat.append([user("Look me up"), calling("c1"), result("c1", output), assistant("Found you.")])
    alice.facts.forget(alice.facts.add(f"Lives in {city}").id)
    [shown] = [each["content"] for each in chat.context("And?").messages if each["role"] == "tool"]
    assert city[-3:] not in shown and "gold" in shown and MARKER in shown


def test_the_short_answer_to_a_question_goes(alice, chat):
    chat.append([assistant("What is your mother's maiden name?"), user("baker")])
    alice.facts.forget(alice.facts.add("Mother's maiden name is Baker").id)
    assert "baker" not in prompt(chat)


@pytest.mark.parametrize("kind", ["system", "preloaded"])
@pytest.mark.parametrize("how", ["guess", "link", "choice"])
def test_instructions_go_only_by_a_link_or_a_choice_and_only_the_sentence(alice, chat, kind, how):
    text = "Never promise a refund above $50. Reply in English."
    if kind == "system":
        [rules] = chat.append([{"role": "system", "content": text}])
    else:
        [rules] = chat.preload([user(text, timestamp="2026-03-02")])
    fact = alice.facts.add("Reply in English", source=rules if how == "link" else None)
    preview = alice.facts.preview_forget(fact.id)
    assert ids(preview.told if how == "link" else preview.possible) == [rules.id]
    alice.facts.forget(fact.id, also=[rules.id] if how == "choice" else [])
    assert "Never promise a refund above $50." in prompt(chat)
    assert ("Reply in English" in prompt(chat)) == (how == "guess")


def test_a_passing_mention_stays(alice, chat):
    chat.append([user("I'm allergic to peanuts; any restaurant tips in Lisbon?")])
    alice.facts.forget(alice.facts.add("Lives in Lisbon").id)
    assert "allergic to peanuts" in prompt(chat) and "allergic to peanuts" in alice.recall("peanuts")[0].excerpt


def test_only_what_is_sure_is_erased(alice, chat):
    chat.append([user("My son is called Max."), user("Set max retries to 5")])
    assert alice.facts.forget(alice.facts.add("Son is called Max").id, with_sources=True).erased == 1
    assert [each.text for each in chat.messages()] == ["Set max retries to 5"]


def test_a_shared_facts_count_and_preview_say_nothing_of_another_caller(new_memory):
    memory = new_memory(facts={"scope": "shared"})
    alice, chat = memory.caller("alice"), memory.caller("bob").conversations.open()
    chat.append([user("I am divorced."), user("Since I'm divorced, money is tight.")])
    fact = alice.facts.add("Is divorced")
    preview = alice.facts.preview_forget(fact.id)
    event = alice.facts.forget(fact.id, with_sources=True)
    assert (preview.told, preview.possible, event.withheld, event.erased) == ((), (), 0, 0)
    assert [each.withheld for each in chat.messages()] == [False, False]


@pytest.mark.parametrize("way", ["append", "import"])
def test_a_remember_call_and_its_result_keep_no_text_of_a_forgotten_fact(memory, alice, tmp_path, way):
    arguments = json.dumps({"text": "Takes tea with quince jam", "reason": "likes quince"})
    answer = Toolbox(memory).call(alice, "remember_fact", arguments)
    messages = [user("Save my usual order."), calling("c1", "remember_fact", arguments), result("c1", answer.content)]
    if way == "append":
        alice.conversations.open().append(messages)
    else:
        bring(alice, {"messages": messages})
    [chat], [fact] = alice.conversations.list(), alice.facts.list()
    assert fact.text in chat.messages()[2].text and b"quince" in file_bytes(tmp_path / "local.db")

    assert alice.facts.forget(fact.id).withheld == 3
    assert "quince" not in repr(list(chat.messages()))
    assert b"quince" not in file_bytes(tmp_path / "local.db")


def test_other_facts_reasons_are_masked(memory, alice, chat, tmp_path):
    arguments = json.dumps({"text": "Needs winter tyres", "reason": "because she lives in Trondheim"})
    answer = Toolbox(memory).call(chat, "remember_fact", arguments)
    chat.append([user("Note the tyres"), calling("c1", "remember_fact", arguments), result("c1", answer.content)])
    alice.facts.forget(alice.facts.add("Likes cycling").id, "too hilly in Trondheim")
    assert "Trondheim" in prompt(chat)
    alice.facts.forget(alice.facts.add("Lives in Trondheim").id)
    assert [event.reason for event in alice.facts.events()] == ["because she … in …", "too hilly in …", None]
    assert "Trondheim" not in prompt(chat) and b"Trondheim" not in file_bytes(tmp_path / "local.db")


def test_a_copy_of_a_conversation_keeps_what_is_withheld(alice, chat):
    chat.append([user("My locker code is 4471."), user("The shed needs paint. The locker code is 4471.")])
    alice.facts.forget(alice.facts.add("Locker code is 4471").id)
    copy = alice.conversations.create(messages=chat.messages())
    assert withheld(copy) == withheld(chat) == ["My locker code is 4471.", "The locker code is 4471."]
    assert "4471" not in prompt(copy) + repr(alice.recall("locker code 4471"))
    assert alice.recall("shed", conversation=copy)[0].excerpt == "The shed needs paint."


def test_a_model_given_name_goes_with_the_last_message(memory, alice):
    chat, named = alice.conversations.open(), alice.conversations.open(name="Mine")
    agent = Agent(memory, ScriptedModel("Sorry to hear.", "Hello.", title="Divorce lawyers"))
    agent.run(chat, "I need a divorce lawyer")
    agent.run(named, "Hello")
    wait_for(lambda: chat.name)
    for each in (chat, named):
        for message in each.messages():
            assert each.name
            each.delete_message(message.id)
    assert (chat.name, named.name) == (None, "Mine")


def test_one_shared_word_does_not_mark_a_message_as_superseded(alice, chat):
    chat.append([user("The key is under the green flowerpot"), user("I drink green tea")])
    alice.facts.update(alice.facts.add("Drinks green tea").id, "Drinks coffee")
    marked = {hit.message.text: bool(hit.superseded_by) for hit in alice.recall("green tea and the flowerpot")}
    assert marked == {"The key is under the green flowerpot": False, "I drink green tea": True}


def test_a_forget_does_not_make_the_history_be_summarised_again(local):
    memory = local(token={"max_tokens_per_request": 8000})
    alice, model = memory.caller("alice"), ScriptedModel("Yes.", "Yes.")
    model.summary = "They keep a garden. Their locker code is 4471. The hedge is done."
    agent, chat = Agent(memory, model), alice.conversations.open(name="Garden")
    chat.append([user("My locker code is 4471.")])
    chat.append([(user, assistant)[n % 2](f"Note {n}: the hedge wants trimming again.") for n in range(20_000)])
    agent.run(chat, "Go on")
    assert len(model.side_requests) > 30

    alice.facts.forget(alice.facts.add("Locker code is 4471").id)
    model.side_requests.clear()
    agent.run(chat, "Go on")
    assert len(model.side_requests) <= 1
    assert f"They keep a garden. {MARKER} The hedge is done." in sent(model.requests[-1])
    assert "4471" not in sent(model.requests[-1]) + repr(chat.summaries())


def test_with_no_model_a_fact_about_someone_else_is_not_taken(memory, alice, chat):
    agent, fact = Agent(memory), alice.facts.add("my wife is allergic to peanuts")
    asked = agent.run(chat, "Forget that I am allergic to peanuts")
    assert alice.facts.list() == [fact] and fact.id in asked.text and asked.text.startswith("Nothing was forgotten.")
    assert agent.run(chat, f"forget {fact.id}").text.startswith("Forgotten.\n\n- my wife is allergic to peanuts\n")


def test_with_no_model_keepminds_own_replies_go_with_the_fact(memory, alice, chat, tmp_path):
    agent = Agent(memory)
    agent.run(chat, "remember I use vim")
    fact = agent.run(chat, "remember my locker word is zebraquartz").memory_changes[0]
    agent.run(chat, "What do you remember?")
    assert "zebraquartz" in agent.run(chat, f"forget {fact.fact_id}").text
    assert [each.text for each in chat.messages() if "zebraquartz" in each.text] == [
        "remember my locker word is zebraquartz"
    ]
    assert file_bytes(tmp_path / "local.db").count(b"zebraquartz") == 1
    assert "- I use vim" in prompt(chat) and "zebraquartz" not in prompt(chat)


def test_the_owner_turns_shared_memory_off_for_all(new_memory):
    memory = new_memory(facts={"scope": "shared"})
    owner, bob, model = memory.caller("owner"), memory.caller("bob"), ScriptedModel("Hello.")
    owner.disable_memory()
    Agent(memory).run(bob.conversations.open(), "Remember I keep bees")
    Agent(memory, model).run(bob.conversations.open(name="Bees"), "Remember I keep bees")
    assert (bob.facts.list(), bob.memory_enabled, bob.memory_state().enabled) == ([], False, False)
    assert "remember_fact" not in offered(model.requests[-1])
    for refused in (lambda: bob.facts.add("Keeps bees"), bob.enable_memory):
        with pytest.raises(Conflict, match="off for everyone"):
            refused()
    owner.enable_memory()
    assert bob.facts.add("Keeps bees") in owner.facts.list()


@pytest.mark.parametrize("written_again", [False, True])
def test_erasing_a_caller_stops_their_import(db, open_memory, written_again):
    memory = open_memory(db)
    alice = memory.caller("alice")
    lines = (
        json.dumps({"messages": [user(f"Line {n} of {chat}.".ljust(2000)) for n in range(50)]}) for chat in range(60)
    )
    erased = []

    def erase_midway(progress):
        if progress.stage == "importing" and not erased and alice.conversations.list(limit=1):
            erased.append(alice.erase())
            if written_again:
                alice.facts.add("Is back")

    with pytest.raises(Conflict, match="erased during the import"):
        import_files(alice, [Upload("chats.jsonl", io.BytesIO("\n".join(lines).encode()))], progress=erase_midway)
    assert (list(alice.conversations.list()), "alice" in memory.callers()) == ([], written_again)
