import json

import pytest

from keepmind import Context, InvalidInput, LimitExceeded, NotFound
from keepmind.conversations import reading
from keepmind.values import to_json
from tests.support.contexts import calling, check_valid, everything_in, result, small_talk
from tests.support.stores import assistant, user


def test_a_short_conversation_goes_in_whole_and_nothing_is_written(alice):
    chat = alice.conversations.open()
    stored, before = chat.append(small_talk(4)), chat.info()
    context = chat.context("And now?")
    assert isinstance(context, Context) and context.messages == [*small_talk(4), user("And now?")]
    assert context.message_ids == tuple(message.id for message in stored)
    assert (context.max_tokens, context.notices, context.needs_compaction) == (100_000, (), False)
    assert chat.info() == before
    assert json.loads(json.dumps(to_json(context)))["messages"] == context.messages


def test_a_smaller_model_window_lowers_the_budget(db, open_memory):
    models = {"tiny": {"context_window": 500}, "huge": {"context_window": 10**6}}
    memory = open_memory(db, token={"max_tokens_per_request": 9_000}, model={"context_window": 4_000}, models=models)
    chat = memory.caller("alice").conversations.open()
    assert [chat.update(model=name).context("Hi").max_tokens for name in (None, "tiny", "huge")] == [4_000, 500, 9_000]


@pytest.mark.parametrize(
    ("arguments", "param"),
    [
        ({"text": 5}, "text"),
        ({"text": " "}, "text"),
        ({"text": "\ud800"}, "text"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_tokens": "many"}, "max_tokens"),
        ({"instructions": ["Be brief."]}, "instructions"),
    ],
)
def test_bad_arguments_are_named(alice, arguments, param):
    with pytest.raises(InvalidInput) as raised:
        alice.conversations.open().context(**arguments)
    assert raised.value.param == param


def test_a_deleted_conversation_has_no_context(alice):
    chat = alice.conversations.open()
    chat.delete()
    with pytest.raises(NotFound):
        chat.context("Hello")


def test_an_input_that_cannot_fit_says_what_takes_the_room(alice):
    chat = alice.conversations.open()
    with pytest.raises(LimitExceeded, match=r"cannot fit.*the request [\d,]+\).*budget is 200"):
        chat.context("word " * 1_000, max_tokens=200)
    alice.facts.add("rule " * 300, pinned=True)
    with pytest.raises(LimitExceeded, match=r"pinned facts \d\d\d"):
        chat.context("Hello", max_tokens=200)


def test_drop_takes_the_oldest_first_and_keeps_system_messages(db, open_memory):
    chat = open_memory(db, context={"overflow": "drop", "recall": "off"}).caller("alice").conversations.open()
    rules = [{"role": "system", "content": "Answer in French."}, {"role": "developer", "content": "Be polite."}]
    chat.append([rules[0], *small_talk(100), rules[1], *small_talk(200, 100)])
    context = chat.context("And now?", max_tokens=1_000, instructions="You sell tea.")
    system, *history, _ = context.messages
    assert system["content"] == "You sell tea.\n\nAnswer in French.\n\nBe polite."
    assert history == small_talk(300)[-len(history) :] and history[0]["role"] == "user"
    assert context.dropped == context.messages_left_out == 300 - len(history)
    assert [notice.code for notice in context.notices] == ["messages_dropped"]
    assert context.tokens > 600 and not context.needs_compaction and chat.message_count == 302


@pytest.mark.parametrize("facts", [3, 60])
def test_the_prefix_changes_only_in_rare_large_steps(open_memory, tmp_path, facts):
    alice = open_memory(tmp_path / "memory.db").caller("alice")
    for number in range(facts):
        alice.facts.add(f"Keeps bees in hive {number}, which stands behind the garden shed")
    chat = alice.conversations.open()
    chat.append(small_talk(600))
    earlier, breaks = [], 0
    for turn in range(100):
        text = f"What of hive {turn} and the garden? " + "Tell me more. " * (turn * 7 % 13)
        context = chat.context(text, max_tokens=8_000)
        breaks += context.messages[: len(earlier)] != earlier
        earlier = context.messages[:-2]
        assert context.tokens > 4_000 and context.excerpt_ids
        chat.append([user(text), assistant("The bees are well.")])
    assert 1 <= breaks <= 10


def test_only_the_window_is_read(alice, monkeypatch):
    chat = alice.conversations.open()
    chat.append(small_talk(3_000))
    decode, rows = reading.decode, []
    monkeypatch.setattr(reading, "decode", lambda row: rows.append(row) or decode(row))
    context = chat.context("And now?", max_tokens=4_000)
    assert len(context.message_ids) < len(rows) < 400


def test_a_huge_result_is_shortened_in_the_view_only(alice):
    chat = alice.conversations.open()
    log = "first line\n" + "one more line of the log\n" * 20_000 + "last line"
    stored = chat.append([*small_talk(4), user("Read the log"), calling("c1"), result("c1", log)])
    for text in (None, "What did it say?"):
        check_valid(context := chat.context(text, max_tokens=3_000))
        (shown,) = (each["content"] for each in context.messages if each["role"] == "tool")
        assert shown.startswith("first line") and shown.endswith("last line") and "shortened" in shown
        assert context.shortened_ids == (stored[-1].id,) and context.messages_left_out == 0
        assert [notice.code for notice in context.notices] == ["results_shortened"]
    assert chat.messages()[-1].content == log


def test_what_shortening_took_away_is_recalled(alice):
    chat = alice.conversations.open()
    noise = "one more line of the log\n" * 2_000
    chat.append([user("Read the log"), calling("c1"), result("c1", f"{noise}Invoice INV-2291 was refused.\n{noise}")])
    context = chat.context("Which invoice was refused?", max_tokens=3_000)
    assert "INV-2291" not in context.messages[2]["content"]
    assert "a tool's past reading" in context.messages[-2]["content"]
    assert "Invoice INV-2291 was refused." in context.messages[-2]["content"]


def test_a_large_result_stays_whole_while_everything_fits(alice):
    chat = alice.conversations.open()
    chat.append([user("Read it"), calling("c1"), result("c1", "word " * 1_500)])
    assert chat.context(max_tokens=3_000).messages[-1]["content"] == "word " * 1_500


def test_the_request_survives_more_tool_rounds_than_fit(alice):
    chat = alice.conversations.open()
    request = "Rename every file under /srv/photos, but never touch *.raw."
    chat.append([*small_talk(20), user(request)])
    for number in range(120):
        chat.append([calling(f"c{number}"), result(f"c{number}", f"round {number}: " + "file.jpg " * 60)])
    for tokens in (250, 600, 2_000, 6_000):
        check_valid(context := chat.context(max_tokens=tokens))
        assert user(request) in context.messages and context.dropped > 20
        assert context.messages[-1]["content"].startswith("round 119")
    assert context.messages[-1]["content"] == "round 119: " + "file.jpg " * 60


def test_a_live_result_becomes_a_past_reading(db, open_memory):
    chat = open_memory(db, tools={"live": ["thermostat"]}).caller("alice").conversations.open()
    chat.append(
        [user("How warm?"), calling("c1", "thermostat"), result("c1", "21.5", timestamp="2025-03-01T09:30:00Z")]
    )
    assert chat.context().messages[-1]["content"] == "[Live reading, taken 2025-03-01 09:30 UTC.]\n21.5"
    later = everything_in(chat.context("And now?"))
    assert later.count("Past reading, taken 2025-03-01 09:30 UTC") == 3 and "Live reading" not in later
    assert chat.messages()[-1].content == "21.5"


def test_sqlite_does_no_more_work_for_a_longer_transcript(open_memory, tmp_path):
    def work(count):
        memory = open_memory(tmp_path / f"{count}.db")
        chat, ticks = memory.caller("alice").conversations.open(), []
        first = chat.append(small_talk(count))[0]
        with memory.db.read() as tx:
            tx.driver.set_progress_handler(lambda: ticks.append(1), 1)
            reading.system_messages(tx, "alice", chat.id, limit=10)
            assert reading.by_id(tx, "alice", [first.id]) == {first.id: first}
            tx.driver.set_progress_handler(None, 1)
        return len(ticks)

    assert work(1_000) <= work(10) + 10
