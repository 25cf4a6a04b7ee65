from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.postgres import PostgresServer
from tests.support.programs import wait_for
from tests.support.providers import Hang
from tests.support.server import Server, new_chat, ok, refusal, streaming_turn, texts_in


@pytest.fixture(scope="module")
def database():
    """Not the shared one, since a test stops it."""
    with PostgresServer() as database:
        yield database


@pytest.fixture(scope="module")
def nodes(database, _stand_in):
    settings = {"model": _stand_in.settings, "agent": {"name_conversations": False}}
    settings |= {"tools": {"channels": {"voice": ["search_facts"]}}, "server": {"daily_tokens": {"caller": 50_000}}}
    db = database.new_database()
    with Server(db, settings) as one, Server(db, settings) as two:
        yield one, two


@pytest.fixture
def clients(nodes, name):
    """Both use one token."""
    one, two = nodes[0].client(name), nodes[1].client(None)
    two.headers.update(nodes[0].headers(name))
    return one, two


def test_a_fact_forgotten_on_one_is_at_once_gone_on_the_other(clients, provider):
    one, two = clients
    chat = new_chat(one, "My locker code is zebra-4417")
    source = ok(one.get(f"{chat}/messages"))["first_id"]
    fact = ok(one.post("/api/facts", json={"text": "Locker code is zebra-4417", "source": source}), 201)

    def places_that_show_it():
        ok(two.post(f"{chat}/turns", json={"input": "What is my locker code?"}))
        answers = two.get("/api/facts?query=locker"), two.post("/api/recall", json={"query": "locker code"})
        return ["zebra" in each.text for each in (*answers, two.get("/api/events"), provider.requests[-1])]

    assert all(places_that_show_it())
    ok(one.delete(f"/api/facts/{fact['id']}"))
    assert not any(places_that_show_it())


def test_a_turn_on_one_is_stopped_from_the_other(clients, provider):
    one, two = clients
    provider.script(Hang("Once upon"))
    with streaming_turn(one, chat := new_chat(one), "Tell a story") as events:
        refusal(two.post(f"{chat}/turns", json={"input": "Me too"}), 409, "busy")
        assert ok(two.post(f"{chat}/stop")) == {"stopped": True}
        assert list(events)[-1]["reply"]["status"] == "stopped"
    assert texts_in(two, chat) == ["Tell a story", "Once upon"]
    assert ok(two.post(f"{chat}/stop")) == {"stopped": False}


def test_revocations_switches_and_caps_hold_on_both(nodes, clients, name, provider):
    one, two = clients
    chat, owner = new_chat(one), nodes[0].client()
    refusal(one.put("/api/tools/forget_fact", json={"enabled": False}), 403)
    assert ok(owner.put("/api/tools/list_conversations", json={"enabled": True, "channel": "voice"}))["channels"][
        "voice"
    ]
    provider.reported_tokens = 50_000
    ok(two.post(f"{chat}/turns", json={"input": "Hi", "channel": "voice"}))
    assert sorted(provider.requests[-1].tools) == ["list_conversations", "search_facts"]
    refusal(one.post(f"{chat}/turns", json={"input": "More"}), 429, "daily_token_limit")

    (token,) = [each for each in ok(owner.get("/api/tokens"))["data"] if each["caller"] == name]
    ok(owner.delete(f"/api/tokens/{token['id']}"))
    refusal(two.get("/api/me"), 401)


def test_an_outage_is_a_503_and_passes_by_itself(database, nodes, clients):
    one, two = clients
    chat = new_chat(one, "Before")
    database.stop()
    try:
        with ThreadPoolExecutor(8) as threads:
            answers = list(threads.map(one.get, ["/api/health", chat, "/api/facts", "/api/me"] * 4))
    finally:
        database.start()
    for answer in answers:
        assert refusal(answer, 503, "storage_error") and answer.headers["retry-after"]
        assert str(database.port) not in answer.text and "x-should-retry" not in answer.headers
    assert texts_in(one, chat) == texts_in(two, chat) == ["Before"]
    assert "Unexpected" not in nodes[0].log


def test_killing_a_node_in_mid_turn_does_not_lock_the_conversation(nodes, clients, provider):
    one, two = clients
    provider.script(Hang("Once upon"))
    with streaming_turn(one, chat := new_chat(one), "Tell a story"):
        nodes[0].kill()
    nodes[0].start()
    wait_for(lambda: ok(two.get(chat))["running_turn"] is None)
    assert ok(two.post(f"{chat}/turns", json={"input": "Hello?"}))["text"] == "OK"
    assert [turn["status"] for turn in ok(two.get(f"{chat}/turns"))["data"]] == ["completed", "failed"]
    assert texts_in(two, chat) == ["Tell a story", "Hello?", "OK"]
