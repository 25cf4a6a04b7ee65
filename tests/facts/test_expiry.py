"""A fact's metadata, and its expiry."""

import json
from datetime import UTC, datetime

import pytest

from keepmind import Agent, InvalidInput, LimitExceeded, NotFound
from keepmind.agent import Toolbox
from keepmind.testing import ScriptedModel, call
from tests.support.clock import in_days, pass_days
from tests.support.devices import in_file, sync_all, texts
from tests.support.exports import bring, exported
from tests.support.stores import user

ROME = "Is in Rome this week"


@pytest.fixture
def phone(tmp_path, open_memory):
    return open_memory(tmp_path / "phone.db").caller("alice")


def test_lists_searches_and_briefings_filter_by_metadata(alice):
    ops = alice.facts.add("Deploys on Fridays", metadata={"team": "ops", "level": 1})
    alice.facts.add("Deploys by hand", metadata={"team": "web", "level": True})
    alice.facts.add("Deploys rarely")
    for wanted in ({"team": "ops"}, {"level": 1}, {"team": "ops", "level": 1.0}):
        assert alice.facts.list(metadata=wanted) == alice.facts.search("deploys", metadata=wanted) == [ops]
        assert [part.id for part in alice.briefing("When do I deploy?", metadata=wanted).parts] == [ops.id]
    assert alice.facts.list(metadata={"team": "ops", "level": 2}) == alice.facts.list(metadata={"other": None}) == []
    assert alice.facts.update(ops.id, "Deploys on Mondays").metadata == {"team": "ops", "level": 1}
    assert alice.facts.update(ops.id, metadata={"level": True}).metadata == {"level": True}
    assert len({ops, *alice.facts.list()}) == 4


def test_changing_a_results_metadata_changes_no_fact(local):
    facts = local().caller("alice").facts
    facts.add("Deploys on Fridays", metadata={"teams": ["ops"]})
    for [fact] in (facts.list(), facts.search("deploys"), facts.add("Deploys on Fridays too").similar):
        fact.metadata["teams"].append("web")
    assert facts.list()[0].metadata == {"teams": ["ops"]}


@pytest.mark.parametrize(
    "given",
    [
        {"metadata": ["a"]},
        {"metadata": {"a": object()}},
        {"metadata": {"a": "x" * 70_000}},
        {"expires_at": "next week"},
        {"expires_at": True},
        {"expires_at": "9999-12-31"},
    ],
)
def test_bad_values_are_refused_by_name(local, given):
    facts = local().caller("alice").facts
    fact = facts.add("A fact")
    for attempt in (lambda: facts.add("Another", **given), lambda: facts.update(fact.id, **given)):
        with pytest.raises((InvalidInput, LimitExceeded)) as refused:
            attempt()
        assert refused.value.param in given
    assert facts.list() == [fact]


def test_a_date_counts_to_its_end_in_the_settings_zone(local):
    fact = local(timezone="Asia/Tokyo").caller("alice").facts.add(ROME, expires_at="2999-03-02")
    assert fact.expires_at == datetime(2999, 3, 2, 14, 59, 59, 999_999, UTC)


@pytest.mark.parametrize("swept", [False, True])
def test_an_expired_fact_is_nowhere_and_takes_no_place(db, open_memory, monkeypatch, swept):
    memory = open_memory(db, facts={"limit": 1})
    alice = memory.caller("alice")
    fact, chat = alice.facts.add(ROME, pinned=True, expires_at=in_days(1)), alice.conversations.open()
    copy = alice.facts.markdown()
    assert ROME in alice.briefing("Where am I?").text
    assert memory.sweep().facts == 0
    pass_days(monkeypatch, 2)
    if swept:
        assert [memory.sweep().facts for _ in range(2)] == [1, 0]
    assert alice.facts.apply_markdown(copy) == []
    seen = [
        alice.facts.list(),
        alice.facts.list(as_of=fact.created_at),
        alice.facts.search("Rome"),
        alice.facts.events(),
        alice.facts.markdown(),
        alice.briefing("Where am I?").text,
        chat.context("Where am I?").messages,
        Toolbox(memory).call(chat, "search_facts", {"query": fact.id}),
    ]
    assert "Rome" not in repr(seen)
    assert alice.memory_state().facts == 0
    with pytest.raises(NotFound):
        alice.facts.update(fact.id, expires_at=None)
    again = alice.facts.add(ROME)
    memory.sweep()
    assert (alice.facts.list(), again.id == fact.id) == ([again], False)


def test_a_sweep_erases_the_fact_and_withholds_nothing(memory, alice, bob, chat, monkeypatch):
    save = call("remember_fact", text="Stays at the Zebraquartz in Rome", expires=f"{in_days(1):%Y-%m-%d}")
    [saved] = Agent(memory, ScriptedModel(save, "Enjoy Rome.")).run(chat, "I am in Rome this week.").memory_changes
    bob.facts.add("Has a cold", project="home", expires_at=in_days(1))
    kept = bob.facts.add("Has a visa", expires_at=in_days(9))
    pass_days(monkeypatch, 3)
    assert "Zebraquartz" not in repr([chat.context("Hello").messages, chat.messages()])
    assert memory.sweep().facts == 2
    assert bob.facts.list() == [kept]
    assert [(each.kind, each.reason) for each in alice.facts.history(saved.fact_id)] == [("deleted", "It expired")]
    assert "Zebraquartz" not in exported(memory)
    assert not (memory.db.is_sqlite and in_file(alice, "Zebraquartz"))
    copy = alice.conversations.create(messages=chat.messages())
    assert not any(message.withheld for each in (chat, copy) for message in each.messages())
    assert alice.recall("this week")[0].excerpt == "I am in Rome this week."
    assert '"expired":true' in repr(chat.context("Hello").messages)


def test_a_fact_that_expires_during_a_turn_withholds_nothing(memory, alice, chat, monkeypatch):
    alice.facts.add(ROME, expires_at=in_days(1))

    def wait() -> str:
        """Let time pass."""
        pass_days(monkeypatch, 2)
        return f"{memory.sweep().facts} swept"

    reply = Agent(memory, ScriptedModel(call("wait"), "You were in Rome this week."), [wait]).run(chat, "Where was I?")
    assert (reply.text, chat.messages()[2].text) == ("You were in Rome this week.", "1 swept")
    assert not any(message.withheld for message in chat.messages())


def test_a_model_sets_and_lifts_an_expiry_but_not_in_the_past(memory, alice, chat):
    def tool(name, **arguments):
        return json.loads(Toolbox(memory).call(chat, name, arguments).content)

    assert "expires is in the past. Today is" in tool("remember_fact", text=ROME, expires="2020-01-01")["error"]
    id = tool("remember_fact", text=ROME, expires="2999-01-01")["fact"]["id"]
    assert "until 2999-01-01 23:59 UTC" in alice.briefing("Where am I?").text
    assert tool("update_fact", id=id, text="Is in Naples")["fact"]["expires_at"].startswith("2999-01-01")
    assert "expires_at" not in tool("update_fact", id=id, text="Lives in Naples", expires="never")["fact"]


def test_turning_memory_off_erases_what_waits_for_a_sweep(local):
    alice = local().caller("alice")
    alice.facts.add("Stays at the Zebraquartz", expires_at=in_days(-1))
    assert alice.disable_memory(if_count=0) == 0
    assert not in_file(alice, "Zebraquartz")


def test_one_devices_sweep_reaches_the_others_and_withholds_nothing(alice, phone, hub, monkeypatch):
    [told] = phone.conversations.open("trip").append([user("I am in Rome this week.")])
    phone.facts.add(ROME, source=told, metadata={"trip": 1}, expires_at=in_days(1))
    sync_all(hub, phone, alice)
    assert alice.facts.list() == phone.facts.list()
    pass_days(monkeypatch, 2)
    alice.memory.sweep()
    sync_all(hub, alice, phone)
    assert (phone.memory.sweep().facts, in_file(hub, ROME), in_file(phone, ROME)) == (0, False, False)
    assert not phone.conversations.get("trip").messages()[0].withheld
    assert alice.sync_status().waiting == phone.sync_status().waiting == 0


@pytest.mark.parametrize("first", [0, 1])
def test_an_expiry_that_was_put_off_offline_survives_anothers_sweep(alice, phone, hub, monkeypatch, first):
    fact = alice.facts.add(ROME, expires_at=in_days(1))
    sync_all(hub, alice, phone)
    later = phone.facts.update(fact.id, expires_at=in_days(9)).expires_at
    pass_days(monkeypatch, 2)
    alice.memory.sweep()
    [alice, phone][first].sync()
    sync_all(hub, alice, phone)
    assert [(each.text, each.expires_at) for each in alice.facts.list()] == [(ROME, later)]
    assert alice.facts.list() == phone.facts.list()


def test_a_device_that_never_heard_of_the_expiry_loses_the_fact_too(alice, phone, hub):
    fact = alice.facts.add(ROME)
    sync_all(hub, alice, phone)
    alice.facts.update(fact.id, expires_at=in_days(-1))
    alice.memory.sweep()
    sync_all(hub, alice, phone)
    assert texts(alice) == texts(phone) == []


def test_forgetting_outranks_a_sweep(alice, phone, hub, tmp_path, open_memory):
    tablet = open_memory(tmp_path / "tablet.db").caller("alice")
    [told] = tablet.conversations.open("trip").append([user("I am in Rome this week.")])
    fact = tablet.facts.add(ROME, source=told)
    sync_all(hub, tablet, alice, phone)
    alice.facts.update(fact.id, expires_at=in_days(-1))
    alice.memory.sweep()
    phone.facts.forget(fact.id, "asked to")
    sync_all(hub, alice, phone)
    sync_all(hub, tablet)
    assert tablet.conversations.get("trip").messages()[0].withheld
    for device in (alice, phone, tablet):
        assert ([event.reason for event in device.facts.events()], device.sync_status().waiting) == (["asked to"], 0)


def test_a_lasting_fact_is_not_joined_with_one_that_expires(alice, phone, hub, monkeypatch):
    alice.facts.add(ROME, expires_at=in_days(1))
    phone.facts.add(ROME)
    sync_all(hub, alice, phone)
    pass_days(monkeypatch, 2)
    assert texts(alice) == texts(phone) == [ROME]


def test_an_old_export_neither_revives_an_expired_fact_nor_withholds_its_source(memory, alice, chat, monkeypatch):
    [told] = chat.append([user("I am in Rome this week.")])
    alice.facts.add(ROME, source=told, expires_at=in_days(1))
    export, copy = exported(alice), alice.facts.markdown()
    pass_days(monkeypatch, 2)
    memory.sweep()
    assert [each.reason for file in (export, copy) for each in bring(alice, file).skipped] == ["It has expired."] * 2
    assert (alice.facts.list(), chat.messages()[0].withheld) == ([], False)
