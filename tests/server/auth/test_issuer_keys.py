"""The issuer's keys: cached, fetched again on rotation, and never at the cost of other callers."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import keepmind
from keepmind.errors import TryLater
from keepmind.server.auth import issuer_keys, quotas
from tests.support.issuer import Issuer, signed_in
from tests.support.programs import wait_for
from tests.support.server import InProcess, ok, refusal


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def server(tmp_path, issuer):
    settings = {"recall": {"encoder": "none"}, "server": {"oidc": issuer.settings, "rate_limit": 0}}
    with InProcess(tmp_path / "m.db", settings) as server:
        yield server


@pytest.fixture
def me(server):
    return lambda token: signed_in(server, token).get("/api/me")


@pytest.fixture
def clock(monkeypatch):
    """It stands still until a test moves `now`."""
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    for module in (issuer_keys, quotas):
        monkeypatch.setattr(module, "time", clock)
    return clock


def test_keys_are_discovered_cached_and_fetched_again_on_rotation(issuer, me, clock):
    old = issuer.token("ann")
    for token in (old, old, issuer.token("ben")):
        ok(me(token))
    assert issuer.asked == ["/realm/.well-known/openid-configuration", "/keys"]
    issuer.rotate()
    assert ok(me(issuer.token("ann")))["caller"] == ok(me(old))["caller"]
    assert issuer.asked[2:] == ["/keys"]

    del issuer.published[0]
    clock.now += 301
    wait_for(lambda: me(old).status_code == 401)
    ok(me(issuer.token("ann")))


def test_each_kind_of_key_works_and_only_for_signing(issuer, me, clock):
    for algorithm, fields in [("RS256", {"alg": "RS256"}), ("PS256", {}), ("EdDSA", {}), ("ES256", {"kid": None})]:
        issuer.rotate(algorithm, **fields)
        clock.now += 10
        ok(me(issuer.token("ann")))
    issuer.rotate(use="enc")
    refusal(me(issuer.token("ann")), 401)
    issuer.published.append({"kty": "oct", "kid": "shared", "k": "a2tr" * 11})
    refusal(me(issuer.token("ann", key="k" * 33, algorithm="HS256", header={"kid": "shared"})), 401)


def test_unknown_keys_cause_only_a_few_fetches(issuer, me, clock):
    for number in range(30):
        refusal(me(issuer.token("ann", header={"kid": f"unknown-{number}"})), 401)
    assert issuer.asked.count("/keys") == 3
    ok(me(issuer.token("ann")))
    issuer.rotate()
    clock.now += 10
    ok(me(issuer.token("ann")))


def test_an_issuer_that_is_down_gives_a_503_and_cached_keys_go_on_working(server, issuer, me, clock, caplog):
    token, issuer.status = issuer.token("ann"), 502
    for _ in range(5):
        refusal(answer := me(token), 503, "issuer_unavailable")
    assert (answer.headers["retry-after"], len(issuer.asked)) == ("2", 1) and "answered 502" in caplog.text
    with pytest.raises(TryLater, match="issuer"):
        keepmind.connect("http://localhost", token, http_client=server.client(None), retries=0)
    issuer.status, clock.now = 200, clock.now + 2
    ok(me(token))

    issuer.status, clock.now = 500, clock.now + 600
    ok(me(issuer.token("ben")))
    refusal(me(issuer.token("ben", header={"kid": "new"})), 503)
    ok(me(token))
    clock.now += 3600
    refusal(me(token), 503)


def test_a_fetch_holds_up_only_those_who_need_it(server, issuer, me):
    known = issuer.token("ann")
    ok(me(known))
    issuer.rotate()
    issuer.answering.clear()
    with ThreadPoolExecutor(4) as threads:
        waiting = [threads.submit(me, issuer.token(f"ben-{number}")) for number in range(4)]
        wait_for(lambda: len(issuer.asked) == 3)
        ok(me(known))
        ok(server.client("carl").get("/api/facts"))
        time.sleep(0.1)
        assert not any(each.done() for each in waiting)
        issuer.answering.set()
        assert [each.result().status_code for each in waiting] == [200] * 4
    assert len(issuer.asked) == 3


@pytest.mark.parametrize(
    ("change", "logged"), [({"issuer": "https://id.example"}, "must be exactly"), ({"jwks_uri": None}, "no jwks_uri")]
)
def test_a_discovery_document_that_does_not_fit_is_not_used(issuer, me, caplog, change, logged):
    issuer.discovery |= change
    refusal(me(issuer.token("ann")), 503)
    assert logged in caplog.text and "/keys" not in issuer.asked
