import pytest

from benchmarks.survival import kills
from benchmarks.survival.harness import NO_ENCODER, sqlite_files
from benchmarks.survival.wholeness import half_written
from benchmarks.survival.workloads import CALLER, Appends, Compaction, FactChanges
from keepmind import Memory
from keepmind.conversations import leases
from tests.support.stores import user


@pytest.fixture(params=["sqlite", "postgres"])
def new_db(request):
    """Unlike the usual one, it can be sent to another process."""
    if request.param == "postgres":
        yield request.getfixturevalue("postgres").new_database
    else:
        with sqlite_files() as new_db:
            yield new_db


def test_a_kill_in_the_middle_of_any_work_loses_nothing(new_db, monkeypatch):
    # The victims' leases would otherwise have to run out.
    monkeypatch.setattr(leases, "running_turn", lambda *_: None)
    outcome = kills.run(new_db, rounds=2 * len(kills.WORKLOADS))
    assert not outcome.failures, outcome
    assert [row["In an unfinished call"] for row in outcome.rows] == [2] * len(kills.WORKLOADS)
    assert all(row["In its write"] for row in outcome.rows)


@pytest.mark.parametrize(
    ("stored", "whole"), [([], False), (["a"], True), (["a", "b"], False), (["a", "b", "c"], True), (["a", "a"], False)]
)
def test_the_oracle_takes_an_unacknowledged_append_whole_or_not_at_all(tmp_path, stored, whole):
    workload = Appends(lambda: str(tmp_path / "memory.db"), tmp_path)
    texts = {letter: f"word{letter}" for letter in "abc"}
    with Memory(workload.db, NO_ENCODER) as memory:
        memory.caller(CALLER).conversations.open("chat").append([user(texts[letter]) for letter in stored])
        done, pending = [("append", "chat", ["worda"])], ("append", "chat", ["wordb", "wordc"])
        assert (not list(workload.check(memory, done, pending))) == whole


def test_the_oracle_notices_a_forgotten_fact_that_is_back(tmp_path):
    workload, word = FactChanges(lambda: str(tmp_path / "memory.db"), tmp_path), "zq0123456789ab"
    with Memory(workload.db, NO_ENCODER) as memory:
        memory.caller("bob").facts.add(word)
        problems = list(workload.check(memory, [("add", "topic", word), ("forget", "topic")], None))
    assert problems == ["1 forgotten texts are in the export", "1 forgotten texts are in the file's bytes"]


def test_the_oracle_notices_a_lost_summary(tmp_path):
    workload = Compaction(lambda: str(tmp_path / "memory.db"), tmp_path)
    with Memory(workload.db, NO_ENCODER) as memory:
        memory.caller(CALLER).conversations.open("chat")
        problems = list(workload.check(memory, [("compact", "chat", 80)], None))
    assert problems == ["an acknowledged compaction of 80 messages is missing"]


def test_a_half_written_message_is_noticed(memory, alice):
    alice.conversations.open().append([user("Hello")])
    assert not list(half_written(memory))
    with memory.db.write("alice") as tx:
        tx.driver.execute("DELETE FROM km_passages")
    assert list(half_written(memory)) == ["1 messages without their terms"]
