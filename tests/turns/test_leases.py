"""Leases: many at once, beside a writer who holds the lock, and once they have run out."""

import asyncio
import contextlib
import threading
import time

import pytest

from keepmind import Agent, Busy, Conflict, StorageError
from keepmind.conversations import leases
from keepmind.testing import Pause, ScriptedModel
from keepmind.turns import records
from tests.support.programs import wait_for
from tests.support.statements import recorded_statements
from tests.support.turns import running, transcript

UNNAMED = {"agent": {"name_conversations": False}}


class HeldModel(ScriptedModel):
    """Silent until `answer` is set."""

    def __init__(self, *steps):
        super().__init__(*steps)
        self.answer, self.waiting = threading.Event(), 0

    async def stream(self, request):
        self.waiting += 1
        while not self.answer.is_set():
            await asyncio.sleep(0.02)
        async for item in super().stream(request):
            yield item


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.6)


@contextlib.contextmanager
def unrenewed(chat_elsewhere):
    """Until the block ends, the renewal comes too late, as when the client's second try gets the lock first."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(leases, "renew", lambda *_: None)
        wait_for(lambda: chat_elsewhere.running_turn() is None)
        yield


def test_waiting_turns_share_one_thread_and_its_statements(db, open_memory, short_leases):
    model, before = HeldModel(*["Done"] * 30), set(threading.enumerate())
    with recorded_statements(of_threads="keepmind-leases") as sent:
        memory, elsewhere = open_memory(db, **UNNAMED), open_memory(db)
        agent, names = Agent(memory, model), [f'customer "{number}" é' for number in range(30)]
        chats = [memory.caller(name).conversations.open("same id") for name in names]

        async def wait_and_stop_one():
            turns = [asyncio.ensure_future(agent.arun(chat, "Hello")) for chat in chats]
            await asyncio.to_thread(wait_for, lambda: model.waiting == len(chats))
            sent.clear()
            await asyncio.to_thread(wait_for, lambda: sum(each.startswith("UPDATE") for each in sent) >= 4)
            assert len(sent) < 2 * len(chats)
            assert [each.name for each in set(threading.enumerate()) - before].count("keepmind-leases") == 1
            others = [elsewhere.caller(name).conversations.get("same id") for name in names]
            await asyncio.to_thread(wait_for, lambda: all(chat.running_turn() for chat in others))
            await asyncio.to_thread(wait_for, others[7].stop)
            await turns[7]
            model.answer.set()
            return [reply.status for reply in await asyncio.gather(*turns)]

        assert asyncio.run(wait_and_stop_one()) == ["completed"] * 7 + ["stopped"] + ["completed"] * 22
    assert [transcript(chat)[-1][1] for chat in chats] == ["Done"] * 7 + ["Hello"] + ["Done"] * 22


def test_a_turn_outlasts_a_writer_who_holds_the_lock_past_its_lease(db, open_memory, short_leases):
    model, memory, elsewhere = HeldModel("First", "Second"), open_memory(db, **UNNAMED), open_memory(db)
    agent, chat = Agent(memory, model), memory.caller("alice").conversations.open("first")
    with running(agent, chat, "Hello", until=lambda: model.waiting) as first:
        with unrenewed(elsewhere.caller("alice").conversations.get("first")):
            with elsewhere.db.write("alice"):
                time.sleep(leases.LEASE_SECONDS)
                assert agent.turns.list(chat.caller)[0].status == "running"
            with pytest.raises(Busy):
                agent.run(chat, "Hello")
        model.answer.set()
        assert first.result(60).status == "completed"
    assert transcript(chat) == [("user", "Hello"), ("assistant", "First")]


@pytest.mark.parametrize("hears_of_it", [False, True])
def test_a_turn_whose_conversation_was_taken_over_is_not_completed(
    db, open_memory, short_leases, monkeypatch, hears_of_it
):
    model, memory, elsewhere = HeldModel("First"), open_memory(db, **UNNAMED), open_memory(db, **UNNAMED)
    agent, chat = Agent(memory, model), memory.caller("alice").conversations.open("first")
    same_chat = elsewhere.caller("alice").conversations.get("first")
    if not hears_of_it:
        monkeypatch.setattr(leases, "interrupted", lambda *_: [])
    with running(agent, chat, "Hello", until=lambda: model.waiting) as first:
        with unrenewed(same_chat):
            assert Agent(elsewhere, ScriptedModel("Second")).run(same_chat, "Hello").status == "completed"
        if not hears_of_it:
            model.answer.set()
        with pytest.raises(Conflict, match="its reply was not stored"):
            first.result(60)
    second, lost = agent.turns.list(chat.caller)
    assert (second.status, lost.status, lost.output_ids) == ("completed", "failed", ())
    assert transcript(chat) == [("user", "Hello"), ("assistant", "Second")]


def test_a_reply_to_a_deleted_conversation_is_not_completed(agent, model, chat):
    model.script(lambda request: chat.delete() or "Too late")
    reply = agent.run(chat, "Hello")
    assert (reply.status, reply.text) == ("stopped", "")


def test_a_turn_whose_end_cannot_be_stored_fails_and_frees_its_conversation(
    agent, model, chat, short_leases, monkeypatch
):
    def full_disk(*arguments):
        raise StorageError("The disk is full.")

    model.script("Lost", "Kept")
    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(records, "save", full_disk)
        agent.run(chat, "Hello")
    wait_for(lambda: chat.running_turn() is None)
    assert agent.turns.list(chat.caller)[0].status == "failed"
    agent.run(chat, "Hello")
    assert transcript(chat) == [("user", "Hello"), ("assistant", "Kept")]


def test_on_postgres_a_slow_writer_holds_up_no_other_lease(postgres, open_memory, short_leases):
    memory, model = open_memory(db := postgres.new_database(), **UNNAMED), ScriptedModel(Pause(), Pause())
    agent, elsewhere = Agent(memory, model), open_memory(db)
    alices, bobs = (memory.caller(name).conversations.open("first") for name in ("alice", "bob"))
    with (
        running(agent, alices, "Hello", until=lambda: model.requests),
        running(agent, bobs, "Hello", until=lambda: len(model.requests) == 2),
        elsewhere.db.write("alice") as tx,
    ):
        leases.withhold_rest(tx, "alice", "first")
        wait_for(lambda: elsewhere.caller("alice").conversations.get("first").running_turn() is None)
        time.sleep(leases.LEASE_SECONDS)
        assert wait_for(elsewhere.caller("bob").conversations.get("first").running_turn)
