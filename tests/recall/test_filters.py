"""Recall by role, metadata and time zone: in the library, on the command line and over REST."""

import json

import pytest

from keepmind import InvalidInput, Memory, Settings
from tests.support.server import InProcess, ok, refusal
from tests.support.stores import assistant, user

PACIFIC = "America/Los_Angeles"
DINNERS = [
    user("Dinner was soup.", timestamp="2026-03-09T19:00:00-07:00", metadata={"table": 4, "paid": True}),
    user("Dinner was fish.", timestamp="2026-03-10T19:00:00-07:00", metadata={"table": "4", "city": "Reno"}),
    assistant("Dinner sounds good.", timestamp="2026-04-20T19:00:00-07:00"),
]
SOUP, FISH, REPLY = (each["content"] for each in DINNERS)
FILTERS = [
    ({"role": "user"}, {SOUP, FISH}),
    ({"role": "assistant"}, {REPLY}),
    ({"role": "tool"}, set()),
    ({"metadata": {"table": 4}}, {SOUP}),
    ({"metadata": {"table": 4.0, "paid": True}}, {SOUP}),
    ({"metadata": {"table": "4"}}, {FISH}),
    ({"metadata": {"paid": 1}}, set()),
    ({"metadata": {"city": "Portland"}}, {SOUP, REPLY}),
    ({"metadata": {"city": "Portland"}, "role": "user"}, {SOUP}),
    ({"metadata": {"unknown": None}}, set()),
    ({"since": "2026-03-10", "until": "2026-03-10", "timezone": "UTC"}, {SOUP}),
    ({"since": "2026-03-10", "until": "2026-03-10", "timezone": PACIFIC}, {FISH}),
]
REFUSED = [("role", "robot"), ("timezone", "Mars/Olympus"), ("timezone", ""), ("timezone", "Europe"), ("metadata", [1])]


def dine(caller):
    chat = caller.conversations.open("dinners").update(metadata={"city": "Portland"})
    chat.append(DINNERS)
    return chat


def found(caller, **filters):
    return {hit.excerpt for hit in caller.recall("dinner", **filters)}


def test_filters(alice, bob):
    dine(alice)
    bob.conversations.open("dinners").append([user("Dinner was Bob's.", metadata={"table": 4})])
    for filters, expected in FILTERS:
        assert found(alice, **filters) == expected, filters


def test_a_metadata_filter_follows_changes(alice):
    chat = dine(alice)
    assert found(alice, metadata={"table": 4}) == {SOUP}
    chat.append([user("Dinner was rice.", metadata={"table": 4})])
    assert found(alice, metadata={"table": 4}) == {SOUP, "Dinner was rice."}
    chat.delete_message(chat.messages()[0].id)
    assert found(alice, metadata={"table": 4}) == {"Dinner was rice."}
    chat.update(metadata={"city": "Reno"})
    assert found(alice, metadata={"city": "Portland"}) == set()
    archive = chat.clear()
    assert found(alice, metadata={"table": 4}) == set()
    chat.restore(archive)
    assert found(alice, metadata={"table": 4}) == {"Dinner was rice."}
    chat.update(memory_enabled=False)
    assert found(alice, metadata={"table": 4}) == set()


@pytest.mark.parametrize(("name", "value"), [*REFUSED, ("metadata", {"at": object()}), ("role", ["user"])])
def test_a_bad_filter_is_refused_by_name(local, name, value):
    with pytest.raises(InvalidInput) as refused:
        local().caller("alice").recall("dinner", **{name: value})
    assert refused.value.param == name


def test_dates_are_read_in_the_settings_zone_unless_one_is_given(local):
    dine(utc := local().caller("alice"))
    pacific, query = local(timezone=PACIFIC).caller("alice"), "dinner on 10 March 2026"
    assert utc.recall(query)[0].excerpt == pacific.recall(query, timezone="UTC")[0].excerpt == SOUP
    assert pacific.recall(query)[0].excerpt == utc.recall(query, timezone=PACIFIC)[0].excerpt == FISH


def test_the_setting_is_checked_and_has_a_variable(monkeypatch):
    assert Settings().timezone == "UTC"
    with pytest.raises(InvalidInput, match=r"timezone.*'Lisbon' is not a time zone"):
        Settings(timezone="Lisbon")
    monkeypatch.setenv("KEEPMIND_TIMEZONE", "Asia/Tokyo")
    assert Settings().timezone == Settings.load().timezone == "Asia/Tokyo"


@pytest.fixture
def recall(cli, tmp_path):
    with Memory(tmp_path / "cli.db", {"recall": {"encoder": "none"}}) as memory:
        dine(memory.caller("owner"))
    return lambda *arguments, **env: cli("recall", *arguments, env=env)


@pytest.mark.parametrize(
    ("arguments", "env", "shown"),
    [
        ((), {"TZ": PACIFIC}, ("2026-03-10 19:00", FISH)),
        ((), {"TZ": "UTC", "KEEPMIND_TIMEZONE": PACIFIC}, ("2026-03-10 19:00", FISH)),
        (("--timezone", "UTC"), {"TZ": PACIFIC, "KEEPMIND_TIMEZONE": PACIFIC}, ("2026-03-10 02:00", SOUP)),
    ],
)
def test_the_command_line_reads_and_shows_dates_in_one_zone(recall, arguments, env, shown):
    best = recall("dinner on 10 March 2026", *arguments, **env).stdout.splitlines()[1]
    assert all(part in best for part in shown)
    that_day = ("--since", "2026-03-10", "--until", "2026-03-10")
    _, only = recall("dinner", *that_day, *arguments, **env).stdout.splitlines()
    assert shown[1] in only


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("--role", "user", "--metadata", "city=Portland"), SOUP),
        (("--metadata", "table=4", "--metadata", "paid=true"), SOUP),
        (("--metadata", '{"table": "4"}'), FISH),
    ],
)
def test_the_command_line_filters(recall, arguments, expected):
    assert [hit["excerpt"] for hit in json.loads(recall("dinner", "--json", *arguments).stdout)] == [expected]


@pytest.mark.parametrize(
    "arguments",
    [
        ("--role", "robot"),
        ("--timezone", "Lisbon"),
        ("--metadata", "table"),
        ("--metadata", "a=1", "--metadata", "a=2"),
    ],
)
def test_the_command_line_refuses_a_bad_filter(recall, arguments):
    done = recall("dinner", *arguments)
    assert done.returncode == 2 and arguments[0].lstrip("-") in done.stderr


def test_rest_filters(tmp_path):
    settings = {"recall": {"encoder": "none"}, "server": {"rate_limit": 0}}
    with Memory(tmp_path / "m.db", settings) as memory:
        dine(memory.caller("ann"))
    with InProcess(tmp_path / "m.db", settings) as server:
        ann = server.client("ann")
        for filters, expected in FILTERS:
            hits = ok(ann.post("/api/recall", json={"query": "dinner", **filters}))["data"]
            assert {hit["excerpt"] for hit in hits} == expected, filters
        for name, value in REFUSED:
            assert refusal(ann.post("/api/recall", json={"query": "dinner", name: value}), 400)["param"] == name
