import asyncio
import json
import threading

import pytest

from benchmarks.survival.wholeness import half_written, row_counts
from keepmind import Agent, transfer
from keepmind.backend.retention import Retention
from keepmind.errors import Conflict, InvalidInput
from keepmind.store.duties import Duty
from keepmind.testing import ScriptedModel
from tests.support.clock import pass_days
from tests.support.exports import import_older_export
from tests.support.programs import wait_for
from tests.support.server import InProcess, new_chat, ok, refusal
from tests.support.stores import assistant, file_bytes, user

LONG_AGO, FAR_AHEAD = "2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
SERVER = {"recall": {"encoder": "none"}, "retention": {"days": 30}}


@pytest.fixture
def memory(db, open_memory):
    return open_memory(db, retention={"days": 30})


def ids(caller):
    return {chat.id for chat in caller.conversations.list()}


def test_an_old_conversation_goes_whole_and_facts_stay(db, open_memory, monkeypatch):
    memory = open_memory(db, retention={"days": 0.5}, token={"max_tokens_per_request": 1500})
    alice, agent = memory.caller("alice"), Agent(memory, ScriptedModel(summary=lambda request: "On the zqxheron."))
    chat = alice.conversations.open("old")
    chat.append([user("An archived zqxheron.")])
    chat.clear()
    said = chat.append([(assistant if at % 2 else user)(f"Note {at} on the zqxheron.") for at in range(300)])
    asyncio.run(agent.compact(chat))
    alice.facts.add("Watches birds", source=said[:1])
    pass_days(monkeypatch, 0.4)
    assert chat.summaries() and memory.sweep().conversations == 0
    pass_days(monkeypatch, 0.6)
    assert [memory.sweep().conversations for _ in range(2)] == [1, 0]
    assert (ids(alice), list(alice.recall("zqxheron")), len(alice.facts.list())) == (set(), [], 1)
    assert not (memory.db.is_sqlite and b"zqxheron" in file_bytes(db))
    assert row_counts(memory)["passages"] == 0 and not list(half_written(memory))


def test_the_clock_counts_and_not_the_timestamps(memory, alice, tmp_path, monkeypatch):
    alice.conversations.open("past").append([user("Long ago.", timestamp=LONG_AGO)])
    for name, at in (("imported", LONG_AGO), ("future", FAR_AHEAD)):
        (file := tmp_path / "chat.json").write_text(json.dumps([{"id": name, "messages": [user(name, timestamp=at)]}]))
        transfer.import_files(alice, file)
    for id in ("written", "cleared", "read"):
        alice.conversations.open(id).append([user("Hello.")])
    pass_days(monkeypatch, 29)
    assert memory.sweep().conversations == 0
    alice.conversations.get("written").append([user("Again.", timestamp=LONG_AGO)])
    alice.conversations.get("cleared").clear()
    alice.conversations.open("read").rename("Only read").context("Hello?")
    pass_days(monkeypatch, 31)
    assert memory.sweep().conversations == 4
    assert ids(alice) == {"written", "cleared"}


def test_keeping(memory, alice, bob, tmp_path, open_memory, monkeypatch):
    handbook = [user("Refunds take a week.", timestamp=LONG_AGO)]
    alice.conversations.open("preloaded").preload(handbook)
    alice.conversations.open("history").preload(handbook, mark=False)
    alice.conversations.open("released").update(keep=False).preload(handbook)
    alice.conversations.create("kept", keep=True)
    bob.conversations.open("kept").append(handbook)
    assert {chat.id for chat in alice.conversations.list() if chat.keep} == {"preloaded", "kept"}
    transfer.export_file(alice, export := tmp_path / "export.jsonl")
    copy = open_memory(tmp_path / "copy.db", retention={"days": 30})
    transfer.import_files(copy.caller("alice"), export)
    pass_days(monkeypatch, 31)
    assert (memory.sweep().conversations, copy.sweep().conversations) == (3, 2)
    assert ids(alice) == ids(copy.caller("alice")) == {"preloaded", "kept"} and not ids(bob)


def test_a_dry_run_says_what_would_go_and_erases_nothing(memory, alice, chat, db, open_memory, monkeypatch):
    chat.rename("Parcel").append([user("Hello.")])
    alice.facts.add("Is in Rome", expires_at=LONG_AGO)
    pass_days(monkeypatch, 31)
    alice.conversations.open("new")
    dry_run = memory.sweep(dry_run=True)
    assert (dry_run.facts, dry_run.conversations, dry_run.unconfirmed, dry_run.confirmation) == (1, 1, 0, None)
    assert [(e.caller, e.id, e.name, e.message_count, e.due) for e in dry_run.listed] == [
        ("alice", "first", "Parcel", 1, True)
    ]
    assert memory.sweep(dry_run=True) == dry_run
    assert open_memory(db).sweep().conversations == 0 and ids(alice) == {"first", "new"}


def test_one_that_is_written_to_or_kept_during_the_sweep_stays(memory, alice, monkeypatch):
    chats = [alice.conversations.open(id) for id in "abc"]
    pass_days(monkeypatch, 31)
    due = Retention._due

    def then_change(policy):
        found = list(due(policy))
        chats[0].append([user("Just in time.")])
        chats[1].update(keep=True)
        return iter(found)

    monkeypatch.setattr(Retention, "_due", then_change)
    assert memory.sweep().conversations == 1 and ids(alice) == {"a", "b"}


def test_a_confirmation_covers_only_what_its_dry_run_listed(memory, alice, db, open_memory, tmp_path, monkeypatch):
    import_older_export(alice, tmp_path, "listed")
    dry_run = memory.sweep(dry_run=True)
    assert [(each.due, each.needs_confirmation) for each in dry_run.listed] == [(False, True)]
    import_older_export(alice, tmp_path, "later")
    for other, code in (
        (memory, "yes"),
        (memory, "0-é"),
        (open_memory(db, retention={"days": 1}), dry_run.confirmation),
    ):
        with pytest.raises(Conflict, match="dry run"):
            other.sweep(confirm=code)
    with pytest.raises(InvalidInput):
        memory.sweep(dry_run=True, confirm=dry_run.confirmation)
    swept = memory.sweep(confirm=dry_run.confirmation)
    assert (swept.conversations, swept.unconfirmed) == (0, 1)
    pass_days(monkeypatch, 31)
    assert memory.sweep().conversations == 1 and ids(alice) == {"later"}


def test_over_http_only_the_owner_sweeps_and_chat_access_cannot_keep(tmp_path, monkeypatch):
    with InProcess(tmp_path / "memory.db", SERVER | {"server": {"caller_access": "chat"}}) as server:
        ann, owner = server.client("ann"), server.client()
        held, passing = new_chat(ann), new_chat(ann)
        refusal(ann.patch(held, json={"keep": True}), 403)
        refusal(ann.post("/api/conversations", json={"keep": True}), 403)
        assert ok(owner.patch(held, params={"caller": "ann"}, json={"keep": True}))["keep"]
        pass_days(monkeypatch, 31)
        [listed] = ok(owner.post("/api/sweep", json={"dry_run": True}))["listed"]
        assert passing.endswith(listed["id"])
        assert ok(owner.post("/api/sweep"))["conversations"] == 1
        assert ok(owner.get("/api/settings"))["retention"] == {"days": 30}


def test_servers_sweep_by_themselves_one_at_a_time(memory, alice, db, monkeypatch):
    alice.conversations.open("old")
    pass_days(monkeypatch, 31)
    another_node, asked, claim = Duty(memory.db, "sweep", 60), threading.Semaphore(0), Duty.claim
    assert another_node.claim()
    monkeypatch.setattr(Duty, "claim", lambda duty: (claim(duty), asked.release())[0])
    with InProcess(db, SERVER | {"server": {"sweep_seconds": 0.1}}):
        assert asked.acquire(timeout=60) and asked.acquire(timeout=60)
        assert ids(alice) == {"old"}
        another_node.release()
        wait_for(lambda: not ids(alice))


def test_the_duty_of_a_node_that_died_runs_out(memory):
    assert Duty(memory.db, "sweep", 0.05).claim()
    wait_for(Duty(memory.db, "sweep", 60).claim)


def test_the_command_line(cli, tmp_path, open_memory):
    alice = open_memory(tmp_path / "cli.db").caller("alice")
    import_older_export(alice, tmp_path, "older")
    for id in ("passing", "handbook"):
        alice.conversations.open(id)

    def run(*arguments):
        done = cli(*arguments, env={"KEEPMIND_RETENTION__DAYS": "0.000001"})
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    run("keep", "handbook", "--caller", "alice")
    shown = run("sweep", "--dry-run")
    assert "would erase 0 expired facts and 1 conversation." in shown and "if confirmed" in shown
    assert "handbook" not in shown and len(ids(alice)) == 3
    assert run("sweep", "--confirm", shown.split()[-1]) == "Erased 0 expired facts and 2 conversations.\n"
    assert ids(alice) == {"handbook"}
