import dataclasses
from datetime import UTC, datetime

import pytest

from keepmind import Conflict, InvalidInput, LimitExceeded, NotFound
from tests.support.stores import assistant, user

NOON = "2026-03-02T12:00:00Z"


@pytest.fixture
def chat(alice):
    return alice.conversations.open("c")


def contents(messages):
    return [message.content for message in messages]


def test_the_same_id_continues_and_no_id_starts_anew(alice):
    alice.conversations.open("ticket/42 é", name="parcel").append([user("hello")])
    again = alice.conversations.open("ticket/42 é", name="ignored")
    assert (again.name, contents(again.messages())) == ("parcel", ["hello"])
    assert alice.conversations.open().id != alice.conversations.open().id
    with pytest.raises(NotFound):
        alice.conversations.get("other")


def test_names_are_unique_for_a_caller_and_can_change(alice):
    first, second = alice.conversations.open(name="parcel"), alice.conversations.open()
    with pytest.raises(Conflict):
        alice.conversations.open(name="parcel")
    with pytest.raises(Conflict):
        second.rename("parcel")
    first.rename("refund")
    second.rename("parcel")
    assert {chat.name for chat in alice.conversations.list()} == {"parcel", "refund"}


def test_options_change_one_at_a_time(db, open_memory):
    chat = open_memory(db, models={"small": {"name": "ollama:small"}}).caller("alice").conversations.open()
    chat.update(model="small", metadata={"plan": "pro"})
    chat.update(memory_enabled=False)
    assert (chat.model, chat.metadata, chat.memory_enabled) == ("small", {"plan": "pro"}, False)
    assert chat.update(model=None).model is None
    with pytest.raises(InvalidInput, match="default, small"):
        chat.update(model="large")


def test_the_list_is_newest_first_paged_and_searchable(alice):
    for name in ("Öl", "tea", "Teapot"):
        alice.conversations.open(name, name=name)
    alice.conversations.get("Öl").append([user("hi")])
    first = alice.conversations.list(limit=2)
    assert [chat.id for chat in first] == ["Öl", "Teapot"]
    for after in (first.cursor, "Teapot"):
        rest = alice.conversations.list(after=after)
        assert ([chat.id for chat in rest], rest.cursor) == (["tea"], None)
    assert [chat.id for chat in alice.conversations.list(query="öL")] == ["Öl"]


def test_every_kind_of_message_comes_back_as_given(chat):
    parts = [{"type": "text", "text": "look"}, {"type": "hologram", "depth": [1, {"x": None}]}]
    call = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": '{"city":"Oslo"}'}}
    stored = chat.append(
        [
            {"role": "system", "content": "Be brief."},
            user(parts, name="Ann", metadata={"source": "web"}, timestamp="2023-05-08T13:56:00+02:00", mood="calm"),
            assistant(None, tool_calls=[call]),
            {"role": "tool", "tool_call_id": "call_1", "content": "rain"},
        ]
    )
    assert chat.messages() == stored
    assert [message.role for message in stored] == ["system", "user", "assistant", "tool"]
    asked = stored[1]
    assert (asked.content, asked.name, asked.metadata, asked.extra) == (
        parts,
        "Ann",
        {"source": "web"},
        {"mood": "calm"},
    )
    assert asked.timestamp == datetime(2023, 5, 8, 11, 56, tzinfo=UTC)
    assert dataclasses.astuple(stored[2].tool_calls[0]) == ("call_1", "weather", '{"city":"Oslo"}')
    assert stored[3].tool_call_id == "call_1"


def test_responses_items_are_messages_too(chat):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": []}
    stored = chat.append(
        [
            {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]},
            reasoning,
            {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c1", "output": "rain"},
        ]
    )
    assert [(each.role, each.text) for each in stored] == [
        ("system", "Be brief."),
        ("assistant", ""),
        ("assistant", ""),
        ("tool", "rain"),
    ]
    assert (stored[1].content, stored[2].tool_calls[0].id) == ([reasoning], "c1")


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("bad", "error", "cause"),
    [
        ({"role": "wizard", "content": "x"}, InvalidInput, "wizard"),
        ({"role": "user"}, InvalidInput, "no content"),
        ("text", InvalidInput, "must be an object"),
        (user(5), InvalidInput, "text or a list"),
        (user("x", timestamp="soon"), InvalidInput, "not a time"),
        (user("x", timestamp=1e30), InvalidInput, "not a time"),
        (user("x", metadata={"at": object()}), InvalidInput, "not JSON"),
        (user("x", metadata={"n": float("nan")}), InvalidInput, "number"),
        (user("x", metadata=nested(70)), LimitExceeded, "64"),
        (user("\ud800"), InvalidInput, "surrogate"),
        (user("x" * (1024**2 + 1)), LimitExceeded, "1 MB"),
        (user("é" * 600_000), LimitExceeded, "1 MB"),
        ({"role": "tool", "content": "x"}, InvalidInput, "tool_call_id"),
        (assistant(None, tool_calls=[{"id": "1"}]), InvalidInput, "name"),
    ],
)
def test_a_batch_with_a_bad_last_item_stores_nothing(chat, bad, error, cause):
    with pytest.raises(error, match=rf"messages\[1\].*{cause}"):
        chat.append([user("good"), bad])
    chat.append([user("next")])
    assert contents(chat.messages()) == ["next"]


@pytest.mark.parametrize("text", ["a\0b", "<|endoftext|> [SEP]", "", "  ", "'; DROP TABLE km_texts; --", "%(x)s :y"])
def test_awkward_text_is_stored_exactly(alice, chat, text):
    chat.append([user(text, metadata={text: text})])
    assert [(each.content, each.metadata) for each in chat.messages()] == [(text, {text: text})]
    assert all(hit.message.content == text for hit in alice.recall(text))


@pytest.mark.parametrize("text", ["a\0b", "\ud800", "", " padded ", "two\nlines", 7])
def test_an_awkward_id_is_refused(memory, alice, text):
    for call in (alice.conversations.open, alice.conversations.get, alice.facts.get, memory.caller):
        with pytest.raises(InvalidInput):
            call(text)


def test_ids_and_names_have_limits(alice):
    alice.conversations.open("𝒳" * 256, name="𝒳" * 128)
    with pytest.raises(LimitExceeded, match="256"):
        alice.conversations.open("x" * 257)
    with pytest.raises(LimitExceeded, match="128"):
        alice.conversations.open(name="x" * 129)


def test_the_last_timestamped_batch_is_stored_once(chat):
    batch = [user("b", timestamp=NOON), user("a", timestamp=NOON), user("a", timestamp=NOON)]
    stored = chat.append(batch)
    assert chat.append(batch) == stored
    chat.append([assistant("noted")])
    assert chat.append(batch) == stored
    chat.append([*batch[:2], user("c", timestamp=NOON)])
    assert contents(chat.messages()) == ["b", "a", "a", "noted", "b", "a", "c"]


def test_ok_typed_twice_is_two_messages(chat):
    for message in (user("ok"), user("ok"), user("ok", timestamp=NOON), user("ok", timestamp="2026-03-02T12:00:01Z")):
        chat.append([message])
    assert len(chat.messages()) == 4


def test_order_is_as_given_whatever_the_timestamps(chat):
    chat.append([user("first", timestamp="2030-01-01"), user("second", timestamp="1969-01-01")])
    assert contents(chat.messages()) == ["first", "second"]


def test_history_pages_backwards_and_forwards(chat):
    stored = chat.append([user(str(number)) for number in range(7)])
    pages = [chat.messages(limit=3)]
    chat.append([user("later")])
    while pages[-1].cursor:
        pages.append(chat.messages(before=pages[-1].cursor, limit=3))
    assert [contents(page) for page in pages] == [["4", "5", "6"], ["1", "2", "3"], ["0"]]
    assert contents(chat.messages(after=stored[1], limit=2)) == ["2", "3"]
    assert chat.messages(from_start=True, limit=2).cursor == stored[1].id
    with pytest.raises(InvalidInput, match="limit"):
        chat.messages(limit=0)


def test_a_page_takes_the_same_steps_however_long_the_transcript(tmp_path, open_memory):
    memory = open_memory(tmp_path / "memory.db")

    def steps(length):
        chat = memory.caller("alice").conversations.open()
        chat.append([user("archived")] * length)
        chat.clear()
        middle = chat.append([user("live")] * length)[length // 2]
        counted = []
        with memory.db.read() as tx:
            tx.driver.set_progress_handler(lambda: counted.append(1), 1)
        chat.messages(before=middle, limit=20)
        return len(counted)

    assert 0 < steps(3000) <= 1.1 * steps(100)


def test_clear_archives_and_restore_brings_back(alice):
    chat = alice.conversations.open("c", name="parcel")
    old = chat.append([user("the zebra crossing", timestamp=NOON)])
    fact = alice.facts.add("Likes stripes", source=old[0])
    assert alice.recall("zebra")
    archive = chat.clear()
    assert (chat.id, chat.name, chat.messages(), chat.message_count) == ("c", "parcel", [], 0)
    assert (alice.recall("zebra"), alice.facts.list()) == ([], [fact])
    assert (chat.archives(), archive.message_count) == ([archive], 1)
    assert contents(chat.messages(archive=archive.id)) == ["the zebra crossing"]
    assert chat.clear() is None

    chat.append([user("a new start")])
    assert chat.restore(archive.id) == 1
    assert contents(chat.messages()) == ["the zebra crossing", "a new start"]
    assert (chat.archives(), chat.message_count, alice.recall("zebra")[0].message) == ([], 2, old[0])
    with pytest.raises(NotFound):
        chat.restore(archive.id)


def test_a_batch_sent_again_after_clear_is_stored(chat):
    chat.append([user("hello", timestamp=NOON)])
    chat.clear()
    chat.append([user("hello", timestamp=NOON)])
    assert len(chat.messages()) == 1


def test_delete_frees_the_id_and_the_name(alice):
    chat = alice.conversations.open("c", name="parcel")
    chat.append([user("zebra")])
    chat.clear()
    chat.append([user("zebra")])
    assert alice.recall("zebra")
    chat.delete()
    for call in (chat.messages, chat.delete, chat.clear, lambda: chat.append([user("x")])):
        with pytest.raises(NotFound):
            call()
    again = alice.conversations.open("c", name="parcel")
    assert (again.messages(), again.archives(), alice.recall("zebra")) == ([], [], [])


def test_one_message_can_be_deleted(alice, chat):
    first, _ = chat.append([user("zebra"), user("horse")])
    chat.delete_message(first.id)
    assert (contents(chat.messages()), chat.message_count, alice.recall("zebra")) == (["horse"], 1, [])


@pytest.mark.parametrize("forwards", [False, True])
def test_max_chars_ends_pages_early_and_their_cursors_miss_nothing(chat, forwards):
    stored = chat.append([user(f"{number:03} {'x' * 96}") for number in range(130)])
    assert list(chat.messages(limit=120, max_chars=10**6)) == stored[10:]
    pages = [chat.messages(limit=1000, from_start=forwards, max_chars=1000)]
    while cursor := pages[-1].cursor:
        pages.append(chat.messages(limit=1000, max_chars=1000, **{"after" if forwards else "before": cursor}))
    assert [len(page) for page in pages] == [50, 50, 30]
    assert [message for page in (pages if forwards else pages[::-1]) for message in page] == stored
    with pytest.raises(InvalidInput, match="max_chars"):
        chat.messages(max_chars=-1)


def test_the_page_around_a_message_fills_up_from_the_other_side_at_an_end(chat):
    stored = chat.append([user(letter) for letter in "abcdefg"])

    def around(message, limit):
        page = chat.messages_around(message, limit)
        return "".join(contents(page)), page.has_older, page.has_newer

    assert around(stored[3], 3) == around(stored[3].id, 3) == ("cde", True, True)
    assert around(stored[3], 1) == ("d", True, True)
    assert around(stored[0], 3) == ("abc", False, True)
    assert around(stored[6], 3) == ("efg", True, False)
    assert around(stored[1], 50) == ("abcdefg", False, False)
    assert contents(chat.messages(before=chat.messages_around(stored[3], 3).cursor)) == ["a", "b"]
    chat.clear()
    live = chat.append([user("h")])
    assert around(stored[6], 3) == ("efg", True, False)
    assert around(live[0], 3) == ("h", False, False)


def test_max_chars_bounds_each_side_of_a_message(chat):
    stored = chat.append([user("x" * 100)] * 121)
    page = chat.messages_around(stored[60], 1000, max_chars=1000)
    assert (list(page), page.has_older, page.has_newer) == (stored[10:111], True, True)


def test_a_page_cannot_be_reached_through_a_message_from_elsewhere(alice, bob, chat):
    [secret] = chat.append([user("Mine")])
    for other in (bob.conversations.open(chat.id), alice.conversations.open("another")):
        other.append([user("Theirs")])
        assert contents(other.messages(max_chars=1000)) == ["Theirs"]
        with pytest.raises(NotFound):
            other.messages_around(secret)
        with pytest.raises(NotFound):
            other.messages(after=secret, max_chars=1000)
