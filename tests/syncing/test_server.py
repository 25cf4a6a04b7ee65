"""Real stores through a real server."""

import itertools
import json
import threading
from pathlib import Path

import pytest

from keepmind import InvalidInput, SyncError, limits
from keepmind.api.inside import runtime_of
from keepmind.facts.items import Content
from keepmind.sync import BackgroundSync
from keepmind.syncing import device, protocol
from keepmind.transfer import export_text
from tests.support.devices import copy_database, in_file, sync_all, texts
from tests.support.programs import free_port, wait_for
from tests.support.relay import Relay
from tests.support.server import Server, ok, refusal
from tests.support.stores import user

NAMES = (f"person-{number}" for number in itertools.count())
REVISION = {
    "kind": "revision",
    "id": "rev_1",
    "fact_id": "fact_1",
    "parents": [],
    "text": "Likes tea",
    "topic": None,
    "pinned": False,
    "reason": None,
    "actor": "me",
    "author": "me",
    "at": 0,
}
SECOND = REVISION | {"id": "rev_2", "parents": ["rev_1"]}
BAD_ITEMS = [
    {},
    SECOND | {"kind": ["revision"]},
    SECOND | {"colour": "red"},
    {key: value for key, value in SECOND.items() if key != "text"},
    SECOND | {"id": "msg_1"},
    SECOND | {"id": "sync_remote"},
    SECOND | {"fact_id": "fact_1 -->"},
    SECOND | {"parents": "rev_1"},
    SECOND | {"parents": ["rev_2"]},
    SECOND | {"parents": ["rev_unknown"]},
    SECOND | {"text": " "},
    SECOND | {"text": "x" * (limits.FACT_CHARS + 1)},
    SECOND | {"text": "a\0b"},
    SECOND | {"text": "\ud800"},
    SECOND | {"topic": "two\nlines"},
    SECOND | {"pinned": 1},
    SECOND | {"reason": 7},
    SECOND | {"actor": None},
    SECOND | {"at": 10**30},
    SECOND | {"at": 1.5},
    {"kind": "tombstone", "fact_id": "fact_1", "reason": None, "actor": "me", "author": "me", "at": -(10**18)},
    {"kind": "alias", "id": "x", "fact_id": "fact_1", "revision_id": "rev_1"}
    | {"other_fact_id": "fact_2", "other_revision_id": "rev_2"},
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("hub") / "hub.db", {"sync": {"interval": 0.2}}) as running:
        yield running


@pytest.fixture
def name():
    """A caller whom the server has not met."""
    return next(NAMES)


@pytest.fixture
def relay(server):
    with Relay(server.url) as running:
        yield running


def test_two_stores_sync_and_another_caller_sees_none_of_it(server, name, laptop, new_device):
    phone, stranger = new_device("any local name"), new_device()
    kept, secret = laptop.facts.add("Likes tea"), laptop.facts.add("The code is zebraquartz")
    sync_all(server.url, laptop, phone, token=server.token(name))
    assert phone.facts.list() == laptop.facts.list() == server.memory.caller(name).facts.list()
    stranger.sync(server.url, server.token(next(NAMES)))
    assert (stranger.facts.list(), list(stranger.facts.events())) == ([], [])

    server.memory.caller(name).facts.update(kept.id, "Likes coffee")
    laptop.facts.forget(secret.id)
    sync_all(None, laptop, phone)
    assert texts(phone) == ["Likes coffee"]
    assert not in_file(server.db, "zebraquartz") and not in_file(phone, "zebraquartz")


def test_one_callers_ids_and_cursor_do_nothing_to_another(server, name):
    own, other = server.client(name), server.client(next(NAMES))
    cursor = own.post("/api/sync", json={"items": [REVISION]}).json()["cursor"]
    grave = {"kind": "tombstone", "fact_id": "fact_1", "reason": None, "actor": "me", "author": name, "at": 0}
    answer = other.post("/api/sync", json={"cursor": cursor}).json()
    assert (answer["restarted"], answer["items"]) == (True, [])
    assert other.post(f"/api/sync?caller={name}", json={"items": [grave]}).json()["items"] == [grave]
    assert texts(server.memory.caller(name)) == ["Likes tea"]


def test_a_refused_token_says_so_and_changes_nothing(server, name, phone):
    phone.facts.add("Likes tea")
    with pytest.raises(SyncError, match="needs a token"):
        phone.sync(server.url)
    with pytest.raises(SyncError, match="refused the token"):
        phone.sync(server.url, "hunter2")
    with pytest.raises(SyncError, match="not a keepmind server"):
        phone.sync(f"{server.url}/elsewhere", server.token(name))
    assert phone.sync_status().mode == "local"
    before = phone.sync(f"{server.api}/#token=x", server.token(name))
    assert before.remote == server.url
    with pytest.raises(SyncError, match="refused the token"):
        phone.sync(token="hunter2")
    assert phone.sync_status() == before
    assert phone.sync(server.url).last_error is None


def test_the_token_is_never_shown_exported_or_sent_elsewhere(server, name, phone, relay):
    token = server.token(name)
    shown = [repr(phone.sync(relay.url, token)), *export_text(phone), *export_text(phone.memory)]
    relay.instead = lambda request: (500, {"error": {"message": f"Bad header {token}\0"}}, {})
    with pytest.raises(SyncError, match="Bad header") as caught:
        phone.sync()
    assert token not in "".join([*shown, str(caught.value), repr(phone.sync_status()), server.log])
    with pytest.raises(SyncError, match="needs a token"):
        phone.sync(server.url)
    assert in_file(phone, token)
    phone.disable_memory()
    assert not in_file(phone, token)


def test_large_exchanges_go_in_pages_and_an_idle_one_is_one_small_request(server, name, new_device, relay):
    first, second = new_device(), new_device()
    with runtime_of(first).ledger(first.name) as ledger:
        for number in range(300):
            ledger.save(None, Content(f"{number} {'語' * 1990}"), reason="語" * 2000, actor="me")
    sync_all(relay.url, first, second, token=server.token(name))
    assert second.facts.list() == first.facts.list()
    assert 500_000 < max(len(body) for bodies in relay.exchanges for body in bodies) < 1_000_000
    relay.exchanges.clear()
    first.sync()
    ((sent, received),) = relay.exchanges
    assert len(sent) + len(received) < 300


@pytest.mark.parametrize("item", BAD_ITEMS)
def test_a_hub_refuses_a_bad_item_and_stores_nothing(server, name, item):
    response = server.client(name).post("/api/sync", content=json.dumps({"items": [REVISION, item]}))
    assert response.status_code == 400, response.text
    assert not server.memory.caller(name).facts.events()


@pytest.mark.parametrize(
    "body",
    [
        {"cursor": "7"},
        {"version": 3},
        {"items": [REVISION] * (protocol.MOST_ITEMS + 1)},
        {"items": [REVISION | {"fact_id": "fact_2"}]},
    ],
)
def test_a_hub_refuses_a_bad_offer(server, name, body):
    client = server.client(name)
    client.post("/api/sync", json={"items": [REVISION]}).raise_for_status()
    assert client.post("/api/sync", json=body).status_code == 400
    assert len(server.memory.caller(name).facts.events()) == 1


def test_a_device_survives_whatever_a_hub_answers(server, name, phone, relay):
    phone.sync(relay.url, server.token(name))
    phone.facts.add("Likes coffee")
    fine = {"cursor": "1.0.", "items": [], "more": False, "restarted": False, "memory_off": False}
    answers = [(200, fine | {"items": [REVISION, item]}, {}) for item in BAD_ITEMS]
    answers += [(200, body, {}) for body in (b"<html>", b"[" * 100_000, [], fine, fine | {"more": True})]
    answers += [(200, fine | {"restarted": True}, {}), (200, b" " * (limits.REQUEST_BYTES + 1), {})]
    answers += [(307, b"", {"Location": f"{server.api}/sync"}), (502, b"Bad gateway", {})]
    for answer in answers:
        relay.instead = lambda request, answer=answer: answer
        with pytest.raises(SyncError):
            phone.sync()
        assert texts(phone) == ["Likes coffee"]
    assert texts(server.memory.caller(name)) == []
    relay.instead = lambda request: None
    assert phone.sync().waiting == 0
    assert texts(server.memory.caller(name)) == ["Likes coffee"]


def test_a_transfer_waits_out_a_rate_limit(server, name, phone, relay):
    phone.facts.add("Likes tea")
    relay.instead = lambda request: (429, b"", {"Retry-After": "1"}) if len(relay.exchanges) == 1 else None
    assert phone.sync(relay.url, server.token(name)).waiting == 0
    assert len(relay.exchanges) == 3


def test_reads_and_writes_do_not_wait_for_a_silent_hub(server, name, laptop, relay):
    laptop.sync(relay.url, server.token(name))
    asked, released = threading.Event(), threading.Event()
    relay.instead = lambda request: asked.set() or (released.wait(120) and None)
    with BackgroundSync(laptop.memory):
        assert asked.wait(60)
        laptop.facts.add("Likes tea")
        laptop.conversations.open("chat").append([user("Hello")])
        assert (texts(laptop), laptop.sync_status().waiting) == (["Likes tea"], 1)
        released.set()
        wait_for(lambda: texts(server.memory.caller(name)) == ["Likes tea"])


def test_background_sync_backs_off_and_recovers(server, name, new_device, relay, monkeypatch):
    phone = new_device(sync={"interval": 0.1})
    phone.sync(relay.url, server.token(name))
    phone.facts.add("Likes tea")
    failures = []
    monkeypatch.setattr(device, "backoff", lambda count: failures.append(count) or 0.05)
    relay.instead = lambda request: (503, b"", {}) if len(failures) < 3 else None
    with BackgroundSync(phone.memory):
        wait_for(lambda: texts(server.memory.caller(name)) == ["Likes tea"] and not phone.sync_status().last_error)
    assert failures == [1, 2, 3]


def test_a_failing_hub_is_left_alone_until_the_backoff_ends(server, name, new_device, relay, monkeypatch):
    phone = new_device(sync={"interval": 0.1})
    witness, there = phone.memory.caller("bob"), server.memory.caller(next(NAMES))
    phone.sync(relay.url, server.token(name))
    witness.sync(server.url, server.token(there.name))
    monkeypatch.setattr(device, "backoff", lambda count: 250)
    relay.instead = lambda request: (503, b"", {})
    relay.exchanges.clear()
    with BackgroundSync(phone.memory):
        wait_for(lambda: phone.sync_status().last_error)
        for number in range(3):
            phone.facts.add(f"Note {number}")
            witness.facts.add(f"Note {number}")
            wait_for(lambda: texts(there) == texts(witness))
    assert len(relay.exchanges) == 1


def test_the_backoff_doubles_up_to_five_minutes():
    for failures, longest in [(1, 2), (2, 4), (5, 32), (9, 300), (10_000, 300)]:
        assert longest / 2 <= device.backoff(failures) <= longest


def test_only_the_owner_manages_the_servers_remote_and_it_syncs_by_itself(server, name, phone, hub):
    owner, path = server.client(), f"/api/sync/remote?caller={name}"
    for method in ("GET", "PUT", "POST", "DELETE"):
        assert server.client(name).request(method, "/api/sync/remote", json={"remote": hub}).status_code == 403
    for method in ("POST", "DELETE"):
        refusal(server.client(name).request(method, "/api/sync/unfinished?remote=x", json={}), 403)
    assert server.client(None).post("/api/sync", json={}).status_code == 401
    failed = owner.put(path, json={"remote": f"http://127.0.0.1:{free_port()}", "token": "hunter2"})
    assert (failed.status_code, failed.json()["error"]["code"]) == (502, "sync_error")
    assert owner.get(path).json()["mode"] == "local"

    status = owner.put(path, json={"remote": hub, "token": "alice"}).json()
    assert (status["mode"], status["remote"], status["waiting"]) == ("remote", hub, 0)
    phone.facts.add("From the phone")
    phone.sync(hub)
    server.memory.caller(name).facts.add("From the server")
    wait_for(lambda: phone.sync() and len(texts(phone)) == len(texts(server.memory.caller(name))) == 2)
    assert owner.post(path).json()["last_error"] is None
    assert owner.delete(path).json()["mode"] == "local"
    assert len(texts(server.memory.caller(name))) == 2


def test_a_store_is_not_its_own_remote_but_a_copy_of_it_can_be(server, name, relay, hub, new_db, open_memory):
    owner, path = server.client(), f"/api/sync/remote?caller={name}"
    server.memory.caller(name).facts.add("Likes tea")
    for address, token in ((server.url, server.token(name)), (relay.url, server.token(next(NAMES)))):
        for dry_run in (True, False):
            refused = owner.put(path, json={"remote": address, "token": token, "dry_run": dry_run})
            assert "own address" in refusal(refused, 400)["message"]
    assert ok(owner.put(path, json={"remote": hub, "dry_run": True}))["mode"] == "local" and not Path(hub).exists()
    with pytest.raises(InvalidInput, match="this store itself"):
        open_memory(db := new_db()).caller(name).sync(db)
    copy_database(server.db, hub)
    assert open_memory(hub).caller(name).sync(server.url, server.token(name)).mode == "remote"


def test_memory_is_turned_off_over_http_only_with_the_count_and_the_choice(server, name, phone, hub):
    client, there = server.client(name), server.memory.caller(name)
    there.facts.add("Likes tea")
    there.sync(hub, "alice")
    phone.sync(hub)
    state = {"object": "memory", "enabled": True, "facts": 1, "shared": False, "mode": "remote"}
    state |= {"erasure_pending": False}
    assert client.get("/api/memory").json() == state
    for body, status in [({}, 400), ({"confirm_count": 1}, 400), ({"confirm_count": 2, "everywhere": True}, 409)]:
        assert client.post("/api/memory/disable", json=body).status_code == status
    wipe = {"confirm_count": 1, "everywhere": True}
    assert server.client(next(NAMES)).post(f"/api/memory/disable?caller={name}", json=wipe).status_code == 403
    assert texts(there) == ["Likes tea"]

    answer = client.post("/api/memory/disable", json=wipe).json()
    assert answer == state | {"enabled": False, "facts": 0, "erased": 1, "pending": False}
    phone.sync()
    assert texts(phone) == []
    assert client.post("/api/memory/enable").json()["enabled"]
    there.sync_off()


@pytest.mark.parametrize("settings", [{"facts": {"scope": "shared"}}, {"server": {"caller_access": "chat"}}])
def test_a_hub_with_shared_facts_or_chat_access_syncs_only_with_its_owner(postgres, phone, settings):
    with Server(postgres.new_database(), settings) as server:
        phone.facts.add("Likes tea")
        with pytest.raises(SyncError, match=r"refused the token \(403\)"):
            phone.sync(server.url, server.token("bob"))
        phone.sync(server.url, server.token())
        assert server.client().get("/api/memory").json()["facts"] == 1
