"""Through `Agent` a model knows today's date, and when earlier messages were written."""

import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from keepmind import Agent, LimitExceeded
from keepmind.agent import TurnOptions
from keepmind.context import Budget, build
from keepmind.testing import call
from tests.support.contexts import calling, check_valid, everything_in, result, small_talk
from tests.support.stores import assistant, user
from tests.support.turns import sent, transcript

ROME = [
    user("I fly to Rome tomorrow", timestamp="2026-03-01T10:00Z"),
    assistant("Enjoy!", timestamp="2026-03-01T10:01Z"),
]


def today(zone="UTC"):
    return datetime.now(ZoneInfo(zone)).date().isoformat()


def day_of(messages, text):
    """The last date that a model has been given when it reaches this text."""
    before = json.dumps(messages).partition(text)[0]
    return re.findall(r"(\d{4}-\d\d-\d\d)[^<\d]*</keepmind-date>", before)[-1]


def test_the_model_knows_today_and_when_something_was_said(agent, model, chat):
    chat.append(ROME)
    model.script("On 2 March.")
    agent.run(chat, "When did I fly?")
    messages = model.requests[0].messages
    assert "Sunday, 2026-03-01" in messages[0]["content"] and day_of(messages, "I fly to Rome") == "2026-03-01"
    assert day_of(messages, "When did I fly?") == today() and messages[-1] == user("When did I fly?")
    assert [text for _, text in transcript(chat)] == [
        "I fly to Rome tomorrow",
        "Enjoy!",
        "When did I fly?",
        "On 2 March.",
    ]
    assert chat.context().messages[0] == user("I fly to Rome tomorrow") and "2026" not in everything_in(chat.context())


@pytest.mark.parametrize(("zone", "said"), [("Pacific/Kiritimati", "2026-03-02"), ("Pacific/Pago_Pago", "2026-02-28")])
def test_days_are_those_of_the_timezone(local, model, zone, said):
    memory = local(timezone=zone)
    alice, agent = memory.caller("alice"), Agent(memory, model)
    model.script("Yes.", "Yes.")
    agent.run(alice.conversations.create(messages=ROME), "When?")
    agent.run(alice, "When?", options=TurnOptions(store=False))
    assert day_of(model.requests[0].messages, "I fly to Rome") == said and zone in sent(model.requests[0])
    assert [day_of(request.messages, "When?") for request in model.requests] == [today(zone)] * 2


def test_an_excerpt_has_the_day_of_the_timezone(local):
    alice = local(timezone="Pacific/Kiritimati").caller("alice")
    alice.conversations.create(messages=ROME[:1])
    shown = everything_in(alice.conversations.open().context("When did I fly to Rome?", recall="caller"))
    assert "2026-03-02" in shown and "2026-03-01" not in shown


def test_each_request_begins_with_the_one_before_across_midnight(agent, model, chat, monkeypatch):
    class Clock(datetime):
        @classmethod
        def now(cls, zone):
            return moment.astimezone(zone)

    monkeypatch.setattr("keepmind.contexts.dating.datetime", Clock)
    start = datetime(2026, 3, 1, 23, 40, tzinfo=UTC)
    for number, minutes in enumerate((0, 10, 30, 40, 3_000)):
        moment = start + timedelta(minutes=minutes)
        # The replies are stored at the real time, so each of these turns also ends on another day than it began.
        model.script(call("search_facts", query="tea"), "Noted.")
        agent.run(chat, [user(f"Question {number}", timestamp=moment)])
        assert day_of(model.requests[-1].messages, f"Question {number}") == moment.date().isoformat()
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages


def test_a_request_from_an_earlier_day_is_not_taken_for_todays(agent, model, chat):
    model.script("Long ago.")
    agent.run(chat, ROME[:1])
    assert f"from Sunday, 2026-03-01. Today is {datetime.now(UTC):%A}, {today()}." in sent(model.requests[0])


def test_today_is_known_when_the_user_has_said_nothing(chat):
    chat.append(ROME[1:])
    assert day_of(build(chat, budget=Budget(1_000), dated=True).messages, "Enjoy!") == today()


@pytest.mark.parametrize("at", ["0001-01-01T00:00Z", "9999-12-31T23:59Z"])
def test_the_calendars_ends_can_be_shown(local, at):
    for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago", "local"):
        chat = local(timezone=zone).caller("alice").conversations.create(messages=[user("Hello", timestamp=at)])
        assert day_of(build(chat, "Again", budget=Budget(1_000), dated=True).messages, "Hello")[:4] == at[:4]


def test_dates_are_right_and_within_the_budget_wherever_the_window_starts(local):
    chat = local(context={"recall": "off"}).caller("alice").conversations.open()
    said = [*small_talk(21), calling("c"), result("c", "x " * 400), *small_talk(21, 21)]
    start = datetime(2026, 3, 1, tzinfo=UTC)
    stored = chat.append([{**each, "timestamp": start + timedelta(hours=9 * at)} for at, each in enumerate(said)])
    with pytest.raises(LimitExceeded):
        build(chat, "And now?", budget=Budget(40), dated=True)
    for budget in range(150, 2_500, 47):
        check_valid(context := build(chat, "And now?", budget=Budget(budget), dated=True))
        assert day_of(context.messages, "And now?") == today()
        for message in stored:
            if message.role == "user" and message.id in context.message_ids:
                assert day_of(context.messages, message.text) == message.timestamp.date().isoformat()


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("shape", ["messages", "responses", "anthropic"])
def test_a_dated_context_that_is_appended_leaves_no_copy(local, shape, copied):
    chat = local().caller("alice").conversations.create(messages=ROME)
    context = build(chat, "When?", budget=Budget(1_000), dated=True)
    shapes = {"responses": context.responses["input"], "anthropic": context.anthropic["messages"]}
    prompt = shapes.get(shape, context.messages)
    stored = chat.append([*(json.loads(json.dumps(prompt)) if copied else prompt), assistant("In March.")])
    assert [message.text for message in stored] == ["When?", "In March."]
