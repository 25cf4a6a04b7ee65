from benchmarks.survival import scans


def test_everyday_calls_do_not_read_all_of_a_callers_rows(new_db):
    outcome = scans.run(new_db, messages=5_000)
    assert not outcome.failures, outcome
    forget = next(row for row in outcome.rows if row["Call"] == "forget")
    assert forget["5,000"] > 5_000, "a call that does read them all must show"
