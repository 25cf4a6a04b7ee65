"""Large erasures, clears and forgets go in steps, and are whole from the first of them."""

import contextlib
import threading
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.survival.wholeness import half_written, row_counts
from keepmind import transfer
from keepmind.errors import NotFound
from keepmind.store import steps
from tests.support.programs import wait_for
from tests.support.stores import assistant, file_bytes, user

SIZE = 700


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def _shortest_steps(monkeypatch):
    monkeypatch.setattr(steps, "deadline", lambda tx: 0)


@contextlib.contextmanager
def before_step(number, action):
    """Call `action` between two steps of this thread's work. It must be reached."""
    step, taken, thread = steps.Stepper.step, [], threading.current_thread()

    def counted(stepper, name):
        if threading.current_thread() is thread:
            taken.append(name)
            if len(taken) == number:
                action()
        return step(stepper, name)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(steps.Stepper, "step", counted)
        yield
    assert len(taken) >= number


@contextlib.contextmanager
def killed():
    def die():
        raise Killed

    with pytest.raises(Killed), before_step(2, die):
        yield


def notes(count=SIZE):
    return [(assistant if at % 2 else user)(f"Note {at} on the zqxheron.") for at in range(count)]


def is_in_file(memory, text):
    return memory.db.is_sqlite and text.encode() in file_bytes(memory.db.location)


@pytest.fixture
def long_chat(alice):
    alice.conversations.open("other").append([user("The zqxheron of another conversation.")])
    (chat := alice.conversations.open("long")).append(notes())
    return chat


@pytest.fixture
def other_node(db, open_memory, long_chat):
    """Alice in a second process, which has her index loaded and will not start on unfinished steps by itself."""
    alice = open_memory(db).caller("alice")
    assert len(alice.recall("zqxheron", limit=20)) == 20
    return alice


def found_by(caller):
    return {hit.conversation_id for hit in caller.recall("zqxheron", limit=50)}


READS = {
    "recall": lambda alice: [hit for hit in alice.recall("Note 650 zqxheron") if hit.conversation_id == "long"],
    "briefing": lambda alice: "Note" in alice.briefing("Note 650 on the zqxheron").text,
    "export": lambda alice: "Note" in "".join(transfer.export_text(alice)),
    "preview": lambda alice: alice.preview_forget("Note 650 on the zqxheron").told,
    "the same id": lambda alice: list(alice.conversations.open("long").messages()),
}


@pytest.mark.parametrize("what", ["conversation", "caller"])
def test_a_killed_erasure_is_out_of_every_read(what, memory, alice, db, open_memory):
    other = open_memory(db).caller("alice")
    for name, read in READS.items():
        alice.conversations.open("long").append(notes())
        assert read(other), name
        with killed():
            alice.erase() if what == "caller" else alice.conversations.get("long").delete()
        assert row_counts(memory)["messages"] > 0
        assert "long" not in [chat.id for chat in other.conversations.list()]
        assert not read(other), name
    memory.sweep()
    assert not is_in_file(memory, "zqxheron")
    assert not list(half_written(memory))


def test_the_next_process_finishes_a_killed_erasure_unasked(memory, alice, long_chat, db, open_memory):
    with killed():
        alice.erase()
    open_memory(db)
    wait_for(lambda: not row_counts(memory)["passages"] and not is_in_file(memory, "zqxheron"))


def test_an_erasure_returns_only_when_the_bytes_are_gone_and_others_write_meanwhile(memory, alice, bob, long_chat):
    chat, seen = bob.conversations.open("long"), []

    def write():
        chat.append([user("Bob's own.")])
        seen.append(is_in_file(memory, "zqxheron"))

    with before_step(2, write):
        alice.erase()
    assert seen == [memory.db.is_sqlite]
    assert not is_in_file(memory, "zqxheron")
    assert memory.callers() == ["bob"] and row_counts(memory)["messages"] == 1 and not list(half_written(memory))
    assert [message.text for message in chat.messages()] == ["Bob's own."]


def test_a_callers_other_work_does_not_wait_for_a_deletion(memory, alice, long_chat, other_node):
    def meanwhile():
        other_node.conversations.get("other").append([user("More on the zqxheron.")])
        other_node.facts.add("Watches birds")
        assert found_by(other_node) == {"other"}
        assert "Note" not in str(
            other_node.conversations.get("other").context("Which zqxheron?", recall="caller").messages
        )
        assert row_counts(memory)["messages"] > 100

    with before_step(2, meanwhile):
        long_chat.delete()
    alice.conversations.open("long").append([user("A new zqxheron.")])
    assert found_by(other_node) == {"other", "long"}
    assert not is_in_file(memory, "Note 6") and not list(half_written(memory))


def test_what_is_written_during_an_erasure_is_kept(memory, alice, long_chat, other_node):
    with killed():
        alice.erase()
    other_node.facts.add("Came back")
    other_node.conversations.open("long").append([user("Hello again.")])
    memory.sweep()
    assert [fact.text for fact in alice.facts.list()] == ["Came back"]
    assert [message.text for message in alice.conversations.get("long").messages()] == ["Hello again."]
    assert not list(half_written(memory))


def test_a_history_is_not_recorded_again_after_its_deletion_in_steps(alice):
    history = notes(300)
    alice.conversations.open("thread").record(history)
    with killed():
        alice.conversations.get("thread").delete()
    (chat := alice.conversations.open("thread")).record([*history, user("And now?")])
    assert [message.text for message in chat.messages()] == ["And now?"]


def test_a_killed_clear_or_restore_is_whole(memory, long_chat, other_node):
    with killed():
        long_chat.clear()
    assert found_by(other_node) == {"other"}
    chat = other_node.conversations.get("long")
    chat.append([user("Afresh.")])
    assert [message.text for message in chat.messages()] == ["Afresh."]
    [archive] = chat.archives()
    assert archive.message_count == SIZE
    with killed():
        long_chat.restore(archive)
    assert "long" in found_by(other_node)
    assert [m.text for m in chat.messages(limit=1000)] == [*(each["content"] for each in notes()), "Afresh."]
    assert not chat.archives()
    assert not list(half_written(memory))


def tell(caller, times=60):
    chat = caller.conversations.open("told")
    chat.append([user(f"Paint shed {at}. My locker code is 447199.") for at in range(times)])
    return chat


@pytest.mark.parametrize("with_sources", [False, True])
def test_a_killed_forget_has_taken_all_that_told(with_sources, memory, alice, other_node):
    tell(alice)
    fact = alice.facts.add("Locker code is 447199")
    assert other_node.recall("447199")
    with killed():
        alice.facts.forget(fact.id, with_sources=with_sources)
    assert not other_node.facts.list() and not other_node.recall("447199")
    chat = other_node.conversations.get("told")
    assert "447199" not in str(chat.context("What is my code?").messages)
    assert [message.withheld for message in chat.messages(limit=100)] == ([] if with_sources else [True] * 60)
    assert is_in_file(memory, "447199") == (memory.db.is_sqlite and not with_sources)
    assert not list(half_written(memory))


def test_a_forget_in_steps_counts_what_it_took(alice):
    tell(alice)
    assert alice.facts.forget(alice.facts.add("Locker code is 447199").id).withheld == 60
    assert alice.forget("My locker code is 447199").withheld == 0
    assert len(alice.recall("shed", limit=100)) == 60


def test_turning_memory_off_covers_a_long_transcript_in_steps(memory, alice, long_chat, other_node):
    chat = tell(alice)
    alice.facts.add("Locker code is 447199, said zqxwren")
    with killed():
        alice.disable_memory()
    assert "447199" not in str(other_node.conversations.get(chat.id).context("What is my code?").messages)
    assert not is_in_file(memory, "zqxwren") and not list(half_written(memory))


def test_a_killed_shared_forget_reaches_each_reader_before_their_next_read(db, open_memory):
    memory, other = (open_memory(db, facts={"scope": "shared"}) for _ in range(2))
    fact = memory.caller("owner").facts.add("The gate code is 447199, said zqxwren")
    names = [f"reader{number}" for number in range(6)]
    for number, name in enumerate(names):
        said = [user("What is the gate code?"), assistant("The gate code is 447199.")]
        memory.caller(name).conversations.open("asked").append(said * (200 if number == 3 else 1))
    with killed():
        memory.caller("owner").facts.forget(fact.id)
    other.caller("reader5").erase()
    assert not other.caller("reader4").recall("447199")
    assert "447199" not in str(other.caller("reader3").conversations.get("asked").context("Again?").messages)
    assert "zqxwren" not in "".join(transfer.export_text(other))
    other.sweep()
    assert not any(other.caller(name).recall("447199") for name in names)
    assert not is_in_file(memory, "zqxwren") and not list(half_written(memory))


def test_a_common_fact_that_expires_leaves_no_text_behind(memory, alice, bob):
    for caller in (alice, bob):
        caller.conversations.open("asked").append([user("When do you open?")])
    memory.common_facts.add("Opens at nine, said zqxwren", expires_at=datetime.now(UTC) + timedelta(seconds=0.2))
    wait_for(lambda: memory.sweep().facts)
    assert not is_in_file(memory, "zqxwren") and not list(half_written(memory))


def test_a_deleted_conversations_messages_are_not_found_by_id(alice, long_chat, other_node):
    chat, last = other_node.conversations.get("long"), long_chat.messages(limit=1)[0]
    with killed():
        long_chat.delete()
    with pytest.raises(NotFound):
        chat.message(last.id)
