from benchmarks.survival import limits, outages, soak
from tests.support.postgres import PostgresServer


def test_a_failing_disk_gives_clear_errors_and_then_recovers(tmp_path):
    outcome = outages.failing_disk(str(tmp_path / "memory.db"), rounds=2, callers=3)
    assert not outcome.failures, outcome
    assert [row["Refused after the mending"] for row in outcome.rows] == [0, 0]


def test_a_restart_of_postgres_gives_clear_errors_and_then_recovers():
    with PostgresServer() as postgres:
        outcome = outages.restarted_postgres(postgres, rounds=1, callers=3, nodes=1)
    assert not outcome.failures, outcome
    assert outcome.rows[0]["Refused"]


def test_a_failing_model_gives_a_clear_error_and_the_next_turn_works(tmp_path):
    outcome = outages.failing_model(str(tmp_path / "memory.db"), ["openai-compatible"])
    assert not outcome.failures, outcome
    assert len(outcome.rows) == len(outages.MODEL_FAULTS)


def test_concurrent_callers_lose_nothing_and_never_meet(db):
    outcome = soak.run(db, callers=12, seconds=2, import_mb=0.2, timed=False)
    assert not outcome.failures, outcome


def test_ten_times_each_limit_is_refused_under_a_memory_cap(tmp_path):
    outcome = limits.run(str(tmp_path / "memory.db"), timed=False)
    assert not outcome.failures, outcome
    assert len({row["Limit"] for row in outcome.rows}) == 8
