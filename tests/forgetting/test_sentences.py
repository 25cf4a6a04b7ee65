"""Only the sentence is withheld. The rest stays in contexts and recall, and the sentence reaches no model."""

import asyncio
import io
import json

import pytest

from keepmind import Agent, StorageError
from keepmind.agent import Toolbox
from keepmind.api.inside import runtime_of
from keepmind.conversations import fact_links
from keepmind.testing import ScriptedModel, call
from keepmind.transfer import Upload, import_files
from tests.support.contexts import calling, result, small_talk, use_tool
from tests.support.exports import exported
from tests.support.forgetting import MARKER, prompt, withheld
from tests.support.stores import assistant, user
from tests.support.turns import filler, sent

FACT, TOLD = "Locker code is 4471", "My locker code is 4471."
MIXED = f"The shed needs paint. {TOLD} The hedge is 🌳 too tall."


def forget(caller, text=FACT, **options):
    return caller.facts.forget(caller.facts.add(text).id, **options)


def test_the_transcript_stays_whole_and_shows_the_part(alice, chat):
    chat.append([user(MIXED)])
    forget(alice)
    [message] = chat.messages()
    assert (message.text, message.withheld, withheld(chat)) == (MIXED, True, [TOLD])
    assert chat.context().messages[-1]["content"] == MIXED.replace(TOLD, MARKER)


@pytest.mark.parametrize("recall", [{"encoder": "none"}, {}], ids=["words", "encoder"])
def test_the_rest_is_recalled_and_a_hits_message_is_masked(db, open_memory, recall):
    memory = open_memory(db, recall=recall)
    alice = memory.caller("alice")
    alice.conversations.open().append([user(MIXED, metadata={"note": "locker code 4471", "room": "B"}), *small_talk(6)])
    memory.index()
    assert alice.recall("4471")
    forget(alice)
    for _ in ("before the new vectors", "after them"):
        for query, excerpt in (("shed", "The shed needs paint."), ("hedge", "The hedge is 🌳 too tall.")):
            hit = alice.recall(query)[0]
            assert hit.excerpt == hit.message.text[slice(*hit.span)].strip() == excerpt
            assert (hit.message.text, hit.message.metadata["room"]) == (MIXED.replace(TOLD, MARKER), "B")
        assert not [
            hit
            for hit in alice.recall("my locker code 4471")
            if hit.parts.keywords or "4471" in repr(hit.message.metadata) + hit.message.text
        ]
        memory.index()


def test_a_message_keeps_its_neighbours_in_recall(alice, chat):
    chat.append([user(f"{TOLD} Which paint suits the shed?"), assistant("Linseed oil."), *small_talk(8)])
    forget(alice)
    chat.append(small_talk(2, 8))
    assert [hit.excerpt for hit in alice.recall("paint shed")] == ["Which paint suits the shed?", "Linseed oil."]


def test_a_second_forget_adds_to_the_first_and_can_still_erase(alice, chat):
    chat.append([user(f"{TOLD} The shed needs paint. My gate word is zebraquartz.")])
    forget(alice)
    forget(alice, "Gate word is zebraquartz")
    assert withheld(chat) == [TOLD, "My gate word is zebraquartz."]
    assert alice.forget(FACT, with_sources=True).erased == 1


def test_parts_of_content_and_calls_are_masked_in_every_format(alice, chat):
    image = {"type": "image_url", "image_url": {"url": "https://example.com/shed.png"}}
    parts = [{"type": "text", "text": f"Look. {TOLD}"}, image, {"type": "text", "text": f"{TOLD} Paint it."}]
    use = {"type": "tool_use", "id": "c2", "name": "unlock", "input": {"code": 4471, "name": "north door"}}
    answer = {"type": "tool_result", "tool_use_id": "c2", "content": "Locker code 4471 taken. Door is open."}
    chat.append(
        [user(parts), calling("c1", "order", json.dumps({"item": "pens", "note": "code 4471"})), result("c1", "Ok")]
    )
    chat.append([assistant([use]), user([answer]), assistant("Done.")])
    forget(alice)
    shown = prompt(chat)
    assert "4471" not in shown
    assert all(kept in shown for kept in ("Look.", "Paint it.", "shed.png", "pens", "north door", "Door is open."))


def test_a_search_result_is_masked_whether_it_came_before_or_after(local):
    alice = local(context={"recall": "caller"}).caller("alice")
    alice.conversations.open().append([user(MIXED)])
    before, after = alice.conversations.open(), alice.conversations.open()
    use_tool(before, "search_history", query="hedge")
    forget(alice)
    assert use_tool(after, "search_history", query="hedge")["messages"][0]["text"] == "The hedge is 🌳 too tall."
    texts = [json.loads(chat.messages()[-1].text)["messages"][0]["text"] for chat in (before, after)]
    assert texts == [MIXED.replace(TOLD, MARKER), "The hedge is 🌳 too tall."]


def test_summaries_names_and_what_the_model_saw_get_the_masked_text(local):
    memory = local(context={"recall": "caller"})
    alice, model = memory.caller("alice"), ScriptedModel("Soon.", "Yes.", "Yes.")
    old, agent = alice.conversations.open(), Agent(memory, model)
    old.append([user(MIXED)])
    turn = agent.run(alice.conversations.open(name="New"), "When do I paint the shed?").turn
    forget(alice)
    assert [each.text for each in agent.turns.context(alice, turn.id).excerpts] == [MIXED.replace(TOLD, MARKER)]
    agent.run(old, "Go on")
    asyncio.run(agent.compact(old))
    agent.close()
    assert {request.purpose for request in model.side_requests} == {"name", "summary"}
    assert all("shed needs paint" in sent(each) and "4471" not in sent(each) for each in model.side_requests)


@pytest.mark.parametrize("with_sources", [False, True])
def test_a_long_historys_summary_loses_what_it_says_in_other_words(local, with_sources):
    memory = local(recall={}, token={"max_tokens_per_request": 2000})
    alice, model = memory.caller("alice"), ScriptedModel("Yes.", "Yes.")
    model.summary = "The hedge wants trimming. The user is expecting a baby."
    agent, chat = Agent(memory, model), alice.conversations.open(name="Garden")
    chat.append([user("I'm pregnant!"), *filler(60)])
    agent.run(chat, "Go on")
    forget(alice, "The user is pregnant", with_sources=with_sources)
    assert chat.summaries()[-1].text == f"The hedge wants trimming. {MARKER}"


def test_a_context_passed_back_leaves_no_copy_of_a_marker(alice, chat):
    chat.append([user(MIXED), assistant("Your locker code is 4471.")])
    before = chat.context("One")
    forget(alice)
    chat.append([*before.messages, assistant("First.")])
    chat.append([*chat.context("Two").messages, assistant("Second.")])
    assert [each.text for each in chat.messages()][2:] == ["One", "First.", "Two", "Second."]


def test_an_export_carries_the_parts_and_the_preloaded_mark(alice, bob, chat):
    chat.append([user(MIXED), user(TOLD)])
    chat.preload([user("Be brief.", timestamp="2026-03-02")])
    chat.preload([user("Ordinary history.", timestamp="2026-03-02")], mark=False)
    forget(alice)
    import_files(bob, [Upload("export.jsonl", io.BytesIO(exported(alice).encode()))])
    copy = bob.conversations.get(chat.id)
    assert copy.messages() == chat.messages()
    assert [each.preloaded for each in copy.messages()] == [False, False, True, False]
    assert (bob.recall("locker 4471"), bob.recall("shed")[0].excerpt) == ([], "The shed needs paint.")


def test_an_export_whose_parts_do_not_fit_withholds_the_whole_message(alice, bob, chat):
    chat.append([user(MIXED)])
    forget(alice)
    rows = [json.loads(line) for line in exported(alice).splitlines()]
    rows = [row | {"withheld_parts": {"text": [[900, 2]]}} if row["record"] == "message" else row for row in rows]
    import_files(bob, [Upload("export.jsonl", io.BytesIO("\n".join(map(json.dumps, rows)).encode()))])
    assert withheld(bob.conversations.get(chat.id)) == [MIXED]


def test_another_callers_linked_turn_echo_and_summary_go_uncounted(db, open_memory):
    memory = open_memory(db, facts={"scope": "shared"})
    alice, bob, model = (
        memory.caller("alice"),
        memory.caller("bob"),
        ScriptedModel(summary="The gate word is zebraquartz."),
    )
    agent, chat, other = Agent(memory, model), bob.conversations.open(name="a"), bob.conversations.open(name="b")
    model.script(
        call("remember_fact", text="The gate word is zebraquartz"), "Saved.", "Say zebraquartz. Then push.", "Ok"
    )
    id = agent.run(chat, "Hello. Our gate word is zebraquartz.").memory_changes[0].fact_id
    agent.run(other, "How do I get in?")
    agent.run(other, "I know the gate word is zebraquartz.")
    asyncio.run(agent.compact(other))
    counts = [each.message_count for each in (chat, other)]
    event = alice.facts.forget(id, with_sources=True)
    assert (event.withheld, event.erased, [each.message_count for each in (chat, other)]) == (0, 0, counts)
    assert "zebraquartz" not in prompt(chat) + repr(other.summaries())
    assert withheld(other) == ["Say zebraquartz."]


@pytest.mark.parametrize("same_process", [True, False])
def test_an_own_loop_keeps_the_rest_of_a_turn_that_it_stores_afterwards(db, open_memory, same_process):
    memory = open_memory(db)
    alice = memory.caller("alice")
    chat, arguments = alice.conversations.open(), json.dumps({"id": alice.facts.add("Likes jazz").id})
    answer = Toolbox(memory).call(chat, "forget_fact", arguments)
    chat = (memory if same_process else open_memory(db)).caller("alice").conversations.get(chat.id)
    for message in (
        user("Forget my taste in music. Also, order 3 pens."),
        calling("c1", "forget_fact", arguments),
        result("c1", answer.content),
        calling("c2", "place_order", '{"item": "pens"}'),
        result("c2", "Order 5521 placed."),
        assistant("No more jazz. The pens come on Friday."),
    ):
        chat.append([message])
    shown = prompt(chat)
    assert "jazz" not in shown and all(kept in shown for kept in ("order 3 pens", "place_order", "Order 5521"))
    assert ("The pens come on Friday." in shown) == same_process


def test_a_reply_to_a_text_that_was_forgotten_meanwhile_is_withheld(agent, model, alice, chat):
    chat.append([user(TOLD)])
    model.script(lambda request: alice.forget(FACT) and "It ends in seventy-one.")
    agent.run(chat, "How does it end?")
    assert withheld(chat) == [TOLD, "It ends in seventy-one."]


def test_a_forget_that_fails_late_leaves_the_fact_and_its_messages_whole(alice, chat, monkeypatch):
    def fail(*_):
        raise StorageError("The disk is gone.")

    said, fact = chat.append([user(MIXED)]), alice.facts.add(FACT)
    monkeypatch.setattr(fact_links, "drop_for_facts", fail)
    with pytest.raises(StorageError):
        alice.facts.forget(fact.id)
    assert (chat.messages(), alice.facts.list(), len(alice.recall("4471"))) == (said, [fact], 1)


@pytest.mark.parametrize("meanwhile", ["a message", "an update"])
def test_others_can_write_while_it_encodes_and_what_they_write_is_covered(db, open_memory, monkeypatch, meanwhile):
    memory, elsewhere = open_memory(db, recall={}), open_memory(db).caller("alice")
    alice = memory.caller("alice")
    chat, fact = alice.conversations.open(), alice.facts.add(FACT)
    chat.append([user(TOLD), user("My gate word is zebraquartz.")])
    memory.index()
    encoder = runtime_of(alice).encoders.get()
    encode, writes = encoder.encode, []

    def encode_beside_a_writer(texts, **options):
        if any(TOLD in text for text in texts) and not writes:
            if meanwhile == "a message":
                writes.append(elsewhere.conversations.get(chat.id).append([user("The locker code is 4471, yes.")]))
            else:
                writes.append(elsewhere.facts.update(fact.id, "Gate word is zebraquartz"))
        return encode(texts, **options)

    monkeypatch.setattr(encoder, "encode", encode_beside_a_writer)
    alice.facts.forget(fact.id)
    late = "The locker code is 4471, yes." if meanwhile == "a message" else "My gate word is zebraquartz."
    assert withheld(chat) == [TOLD, late]


def test_an_old_export_brings_back_no_sentence_or_reason_that_tells_of_it(alice, open_memory, tmp_path, hub):
    other = open_memory(tmp_path / "other.db").caller("alice")
    fact = alice.facts.add(FACT)
    alice.sync(hub), other.sync(hub)
    other.facts.add("Needs a padlock", reason="the locker code is 4471")
    other.conversations.open("old").append([user(MIXED)])
    alice.facts.forget(fact.id)
    import_files(alice, [Upload("export.jsonl", io.BytesIO(exported(other).encode()))])
    assert withheld(alice.conversations.get("old")) == [TOLD]
    assert [event.reason for event in alice.facts.events() if event.reason] == ["the … … is …"]


@pytest.mark.parametrize("parts", [{}, None, {"text": [[5, 900]]}, {"text": [["a", 1]]}, {"metadata/a": [[0, 1]]}])
def test_a_copy_whose_parts_are_no_spans_of_its_text_is_withheld_whole(chat, parts):
    chat.append([user(MIXED, withheld=True, withheld_parts=parts)])
    assert withheld(chat) == [MIXED]


def test_a_fact_saved_from_an_event_takes_the_event_and_not_the_request_before_it(agent, model, alice, chat):
    model.script("Hello.", call("remember_fact", text="Has a damp basement"), "Noted.")
    agent.run(chat, "Good morning")
    reply = agent.run(chat, [{"role": "system", "event": True, "content": "Moisture in the cellar is at 93%."}])
    alice.facts.forget(reply.memory_changes[0].fact_id)
    assert "cellar" not in prompt(chat) and all(kept in prompt(chat) for kept in ("Good morning", "Hello."))
    assert f"{MARKER}</keepmind-event>" in prompt(chat)


def test_a_period_and_a_hits_neighbours_show_the_rest_of_a_message(alice, chat):
    chat.append([user(MIXED, timestamp="2026-03-02"), assistant("Use linseed oil.", timestamp="2026-03-02")])
    forget(alice)
    for arguments in (
        {"since": "2026-03-01", "until": "2026-03-03"},
        {"query": "linseed", "role": "assistant", "around": 1},
    ):
        assert use_tool(chat, "search_history", **arguments)["messages"][0]["text"] == MIXED.replace(TOLD, MARKER)
        assert json.loads(chat.messages()[-1].text)["messages"][0]["text"] == MIXED.replace(TOLD, MARKER)
