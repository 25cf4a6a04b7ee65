"""Moving this process's clock, so that no test has to wait for an expiry."""

from datetime import UTC, datetime, timedelta

from keepmind._util import clock


def in_days(days):
    return datetime.now(UTC) + timedelta(days=days)


def pass_days(monkeypatch, days):
    """keepmind's clock never goes back, so it goes on from there until the test ends."""
    monkeypatch.setattr(clock, "_latest", clock.to_micros(in_days(days)))
