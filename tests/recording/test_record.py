import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepmind import InvalidInput, Memory
from keepmind.messages.withheld import MARKER
from keepmind.transfer import export_file, import_files


def talk(*texts, first="user"):
    roles = ("user", "assistant") if first == "user" else ("assistant", "user")
    return [{"role": roles[at % 2], "content": text} for at, text in enumerate(texts)]


def said(chat, archive=None):
    return [message.text for message in chat.messages(limit=1000, archive=archive)]


def calling(id, name="weather", result="Sunny", **arguments):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": result}]


def test_only_what_is_new_is_stored_and_ok_twice_is_two_messages(chat):
    history = []
    for message in talk("ok", "OK", "ok", "OK", "ok"):
        history.append(message)
        assert [each.text for each in chat.record(json.loads(json.dumps(history)))] == [message["content"]]
        assert chat.record(history) == []
    assert said(chat) == ["ok", "OK", "ok", "OK", "ok"]
    assert chat.archives() == []


@pytest.mark.parametrize("window", [3, 4, 7])
def test_a_history_may_be_trimmed_at_the_front(chat, window):
    history = talk(*(text for turn in range(40) for text in ("go on", f"Part {turn}")))
    for end in range(2, len(history) + 1, 2):
        chat.record([{"role": "system", "content": "Be brief."}, *history[:end][-window:]])
    assert said(chat) == ["Be brief.", *(message["content"] for message in history)]


def test_turns_that_do_not_overlap_replace_nothing(chat):
    for turn in (("Hi", "Hello"), ("yes", "Done"), ("Next", "Done"), ("yes", "Sent")):
        chat.record(talk(*turn))
    assert said(chat) == ["Hi", "Hello", "yes", "Done", "Next", "Done", "yes", "Sent"]


def test_a_replaced_ending_is_kept_out_of_contexts_and_recall_and_can_come_back(alice, chat):
    first, second = talk("Hi", "Hello", "Name a fish", "A halibut"), talk("Hi", "Hello", "Name a bird", "A heron")
    chat.record(first)
    assert chat.record(second).replaced == 2
    assert (said(chat, "replaced"), chat.message_count) == (["Name a fish", "A halibut"], 4)
    assert not alice.recall("halibut")
    assert "halibut" not in str(chat.context("Which halibut?").messages[:-1])
    assert chat.record(first) == []
    assert (said(chat)[2:], said(chat, "replaced")) == (["Name a fish", "A halibut"], ["Name a bird", "A heron"])
    assert alice.recall("halibut")


def test_a_shorter_history_replaces_nothing_unless_it_rewinds(chat):
    history = talk("Hi", "Hello", "Name a fish", "A halibut")
    chat.record(history)
    assert chat.record(history[:3]).replaced == 0
    assert (chat.record(history[:3], rewind=True, dry_run=True).replaced, chat.message_count) == (1, 4)
    assert chat.record(history[:3], rewind=True).replaced == 1
    assert said(chat) == ["Hi", "Hello", "Name a fish"]


def test_a_summary_in_the_place_of_old_turns_replaces_none_of_them(chat):
    history = talk(*(f"Message {number}" for number in range(10)))
    chat.record(history[:8])
    recorded = chat.record([history[0], {"role": "user", "content": "Summary: numbers."}, *history[6:]])
    assert said(chat) == [message["content"] for message in history]
    assert (recorded.left_out, recorded.first_id) == (1, chat.messages()[6].id)


def test_a_changing_system_prompt_replaces_only_itself(chat):
    history = talk("Hi", "Hello", "Bye", "Goodbye")
    for end in (2, 4):
        chat.record([{"role": "system", "content": f"It is {end} o'clock."}, *history[:end]])
    assert said(chat) == ["Hi", "Hello", "It is 4 o'clock.", "Bye", "Goodbye"]


def test_a_client_need_not_hold_tool_rounds_or_events(chat):
    chat.record(talk("Weather?"))
    looking, result = calling("c1")
    chat.append([{**looking, "content": "Let me look."}, result, {"role": "assistant", "content": "It is sunny."}])
    chat.append([{"role": "system", "content": "The door opened.", "event": True}])
    recorded = chat.record(talk("Weather?", "Let me look.\n\nIt is sunny.", "Thanks"))
    assert ([each.text for each in recorded], recorded.replaced) == (["Thanks"], 0)


def test_tool_rounds_that_use_one_call_id_are_each_stored(chat):
    history = []
    for message in [*talk("Weather?"), *calling("c0"), *calling("c0"), *talk("Sunny", "Now?", first="assistant")]:
        chat.record(history := [*history, message])
    chat.record([*history, *calling("c0")])
    assert chat.message_count == 9


def test_the_same_words_with_another_picture_are_an_edit(chat):
    def asking(url):
        parts = [{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": url}}]
        return [*talk("Hi", "Hello"), {"role": "user", "content": parts}]

    chat.record(asking("https://example.com/a.png"))
    assert chat.record(asking("https://example.com/b.png")).replaced == 1
    large = asking("data:image/png;base64," + "A" * 2_000_000)
    assert chat.record(large)[0].content[1] == {"type": "attachment_too_large", "was": "image_url"}
    assert (chat.record(large), chat.masked(large)) == ([], large)


def test_our_own_blocks_are_not_stored_nor_sent_again(alice, chat):
    alice.facts.add("Is vegetarian")
    briefing = alice.briefing("Dinner?").text
    history = [{"role": "system", "content": briefing}, *talk(f"{briefing}\n\nDinner?", "Lentils.")]
    assert chat.record(history).history == talk("Dinner?", "Lentils.")
    assert said(chat) == ["Dinner?", "Lentils."]


@pytest.mark.parametrize("erased", [[0], [1], [2, 3], [3], [0, 1, 2, 3]])
def test_what_was_erased_is_neither_stored_again_nor_sent(chat, erased):
    history = talk("ok", "one", "ok", "two", "ok", "three")
    stored = chat.record(history[:4])
    for at in erased:
        chat.delete_message(stored[at].id)
    assert chat.record(history[:4]) == []
    recorded = chat.record(history)
    assert said(chat) == [each["content"] for at, each in enumerate(history) if at not in erased]
    assert [at for at, each in enumerate(recorded.history) if each["content"] == MARKER] == erased
    assert (recorded.left_out, chat.record(history)) == (len(erased), [])


def test_what_was_erased_stays_so_when_a_message_before_it_is_edited(chat):
    history = talk("a", "b", "c", "d", "secret", "f", "g", "h")
    chat.delete_message(chat.record(history)[4].id)
    history[1]["content"] = "B"
    for _ in range(2):
        assert "secret" not in str(chat.record(history).history)
        assert said(chat) == list("aBcdfgh")


def test_what_was_cleared_is_not_stored_again(chat):
    history = talk("Hi", "Hello", "Bye", "Goodbye")
    chat.record(history[:2])
    chat.clear()
    assert chat.record(history).history == history
    assert said(chat) == ["Bye", "Goodbye"]


def test_a_deleted_conversation_does_not_come_back_but_its_id_can_be_used_anew(alice, bob):
    history = talk("Hi", "Hello", "My PIN is 4417", "Noted", "Bye")
    for id in ("continued", "reused"):
        alice.conversations.open(id).record(history[:4])
        alice.conversations.get(id).delete()
    continued, reused = alice.conversations.open("continued"), alice.conversations.open("reused")
    for _ in range(2):
        assert "4417" not in str(continued.record(history).history)
        assert said(continued) == ["Bye"]
    for end in range(1, 6):
        reused.record(talk(*"abcde"[:end]))
    assert said(reused) == list("abcde")
    assert len(bob.conversations.open("continued").record(history)) == 5


def test_ids_tell_a_new_message_from_an_erased_one_in_its_place(chat):
    history = [{**message, "id": f"m{at}"} for at, message in enumerate(talk("Hi", "Hello", "Secret", "Other"))]
    chat.delete_message(chat.record(history[:3])[2].id)
    assert chat.record(history[2:3]).history[0]["content"] == MARKER
    assert [each.text for each in chat.record([*history[:2], {**history[3], "role": "user"}])] == ["Other"]


def test_an_export_keeps_replaced_endings_and_erased_places(alice, bob, chat, tmp_path):
    chat.record(talk("Hi", "Hello", "Secret", "A halibut"))
    history = talk("Hi", "Hello", "Secret", "A heron")
    chat.record(history)
    chat.delete_message(chat.messages()[2].id)
    export_file(alice, tmp_path / "alice.jsonl")
    import_files(bob, [tmp_path / "alice.jsonl"])
    copy = bob.conversations.get(chat.id)
    assert (copy.record(history), said(copy, "replaced")) == ([], ["A halibut"])


def test_withheld_sentences_are_masked_in_the_clients_copy_and_stay_so_after_an_edit(alice, chat):
    history = talk("Hi", "Hello", "I am allergic to peanuts. Book a table.", "Booked.")
    chat.record(history)
    alice.forget("I am allergic to peanuts")
    masked = chat.masked(history)
    assert masked == talk("Hi", "Hello", f"{MARKER} Book a table.", "Booked.")
    assert (chat.record(masked), chat.record(history), chat.message_count) == ([], [], 4)
    edited = talk("Hi", "Hello", "I am allergic to peanuts. Book two tables.")
    assert chat.record(edited).history[2]["content"] == f"{MARKER} Book two tables."
    assert not alice.recall("peanuts")


def test_forgetting_reaches_a_replaced_ending(alice, chat):
    history = talk("Hi", "Hello", "I am allergic to peanuts.", "Noted.")
    chat.record(history)
    chat.record(talk("Hi", "Hello", "Never mind."))
    alice.forget("I am allergic to peanuts")
    assert "peanuts" not in str(chat.record(history).history)


def test_recordings_at_one_time_store_each_message_once(chat):
    with ThreadPoolExecutor(4) as pool:
        assert sum(map(len, pool.map(chat.record, [talk("Hi", "Hello", "ok")] * 8))) == 3


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        ("Hello", "list of messages"),
        ([*talk("Hi"), ("user", "Hi")], r"history\[1\].*tuple"),
        ([*talk("Hi"), {"type": "remark", "text": "Hi"}], r"history\[1\].*'remark'"),
        ([{"role": "user", "parts": [{"text": "Hi"}]}], "no content"),
        ([{"kind": "request", "parts": [{"part_kind": "hologram"}]}], "hologram"),
        ([{"type": "ai", "content": "", "tool_calls": 3}], "tool_calls"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(chat, history, cause):
    with pytest.raises(InvalidInput, match=cause):
        chat.record(history)
    with pytest.raises(InvalidInput):
        chat.append(history)
    assert chat.message_count == 0


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("record") / "memory.db", {"recall": {"encoder": "none"}}) as memory:
        yield memory.caller("alice")


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.lists(st.sampled_from(["ok", "no"]), min_size=1, max_size=3)), max_size=6)
)
def test_the_transcript_follows_any_edits_of_a_repetitive_history(shared, steps):
    chat, texts = shared.conversations.open(), ["Hi"]
    for undone, added in steps:
        texts = [*texts[: max(1, len(texts) - undone)], *added]
        chat.record(talk(*texts), rewind=True)
        assert said(chat) == texts


def test_a_conversations_briefing_leaves_out_what_the_history_holds(alice, chat):
    alice.facts.add("Is vegetarian")
    alice.conversations.open("other").record(talk("The zeppelin is blue"))
    history = talk("The zeppelin is old", "So it is", "The zeppelin is slow", "Yes", "Which zeppelin?")
    chat.record(history)

    def briefed(**options):
        text = chat.briefing("zeppelin", before=chat.record(history[2:]).first_id, **options).text
        return [word for word in ("vegetarian", "blue", "is old", "slow") if word in text]

    assert briefed() == ["vegetarian", "blue", "is old"]
    assert (briefed(recall="conversation"), briefed(recall="off")) == (["vegetarian", "is old"], ["vegetarian"])
    chat.update(memory_enabled=False)
    assert briefed() == []


def test_append_knows_a_copy_of_the_latest_context(chat):
    for _ in range(8):
        chat.append([*json.loads(json.dumps(chat.context("ok").messages)), {"role": "assistant", "content": "OK"}])
    assert chat.message_count == 16
