"""Plain requests to `recall` and to store messages go a shorter way. One with a query string goes the ordinary way."""

import time
from datetime import timedelta

import pytest

from keepmind.server.auth.tokens import Tokens
from tests.support.server import InProcess, new_chat, ok, refusal, texts_in

SAID = {"role": "user", "content": "The walrus sleeps", "timestamp": "2026-03-02T08:00:00Z"}
STORE, RECALL = "/api/conversations/c/messages", "/api/recall"
BOTH = [(STORE, {"messages": [SAID]}), (RECALL, {"query": "walrus"})]
QUIET = {"recall": {"encoder": "none"}}


@pytest.fixture
def node(db):
    with InProcess(db, QUIET | {"server": {"rate_limit": 0}}) as made:
        yield made


def test_both_ways_give_the_same_answers(node):
    client = node.client("alice")
    new_chat(client, id="c", name="Walruses")
    requests = [
        *BOTH,
        (RECALL, {"query": "walrus", "limit": "3"}),
        (RECALL, {"query": "walrus", "since": "soon"}),
        (RECALL, {"query": "walrus", "other": 1}),
        (RECALL, ["walrus"]),
        (STORE, {"messages": [{"role": "user", "content": "No time"}]}),
        (STORE, {"messages": []}),
        ("/api/conversations/missing/messages", {"messages": [SAID]}),
        ("/api/conversations/missing/messages", {"messages": [{}]}),
    ]
    statuses = []
    for path, body in requests:
        short, ordinary = client.post(path, json=body), client.post(f"{path}?caller=alice", json=body)
        assert (short.status_code, short.headers, short.json()) == (
            ordinary.status_code,
            ordinary.headers,
            ordinary.json(),
        )
        statuses.append(short.status_code)
    assert statuses == [201, 200, 400, 400, 400, 400, 400, 400, 404, 404]
    assert ok(client.post(RECALL, json={"query": "walrus"}))["data"][0]["conversation_name"] == "Walruses"
    assert ok(node.client("bob").post(RECALL, json={"query": "walrus"}))["data"] == []
    assert 'route="/api/recall",status="200"} 4.0' in node.client().get("/metrics").text


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_a_token_that_has_just_worked_is_refused_once_it_ends(node, db, open_memory, monkeypatch, ending):
    elsewhere, reader, signed = Tokens(open_memory(db)), node.client("alice"), []
    chat = new_chat(reader, id="c")
    for path, body in BOTH:
        signed.append(token := elsewhere.issue("alice", lifetime=timedelta(minutes=1)))
        for _ in range(2):
            assert reader.post(path, json=body, headers={"Authorization": f"Bearer {token}"}).is_success
    if ending == "revoked":
        list(map(elsewhere.revoke, signed))
    else:
        later = time.time() + 61
        monkeypatch.setattr(time, "time", lambda: later)
    late = [(STORE, {"messages": [SAID | {"content": "Too late"}]}), BOTH[1]]
    for token, (path, body) in zip(signed, late, strict=True):
        error = refusal(reader.post(path, json=body, headers={"Authorization": f"Bearer {token}"}), 401)
        assert ending in error["message"]
    assert texts_in(reader, chat) == [SAID["content"]]


def test_the_rate_limit_and_chat_access_hold(tmp_path):
    with InProcess(tmp_path / "m.db", QUIET | {"server": {"rate_limit": 1, "caller_access": "chat"}}) as node:
        for number, (path, body) in enumerate(BOTH):
            refusal(node.client(f"guest-{number}").post(path, json=body), 403)
        owner = node.client()
        statuses = [owner.post(RECALL, json={"query": "walrus"}).status_code for _ in range(10)]
    assert (statuses[0], set(statuses)) == (200, {200, 429})
