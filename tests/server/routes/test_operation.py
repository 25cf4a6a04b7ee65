import re
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from keepmind.server import Tokens, create_app
from keepmind.testing import ScriptedModel
from tests.support.programs import wait_for
from tests.support.providers import Fail, Hang, call
from tests.support.server import Server, new_chat, ok, refusal, streaming_turn, texts_in


def test_logs_and_metrics_hold_no_message_fact_or_token(server, ann, owner, name, provider):
    chat = new_chat(ann, "quokka message", id="quokka-id", name="quokka name")
    provider.script(call("remember_fact", text="quokka fact", reason="quokka"), "quokka", Fail(400, "quokka echoed"))
    ok(ann.post(f"{chat}/turns", json={"input": "quokka input"}))
    refusal(ann.post(f"{chat}/turns", json={"input": "quokka again"}), 502)
    for path in ("/api/facts?query=quokka", "/api/quokka", "/quokka"):
        ann.get(path)
    for path in ("/api/facts", "/api/a2a", "/api/mcp", "/api/responses"):
        ann.post(path, json={"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": "quokka"}})
    ann.request("PROPFIND", "/api/facts")

    metrics = owner.get("/metrics").text
    assert re.search(r'requests_total\{method="POST",route="/api/conversations/\{\w+\}/turns",status="502"', metrics)
    assert 'keepmind_turns_total{status="failed"}' in metrics and 'model_tokens_total{direction="input"}' in metrics
    assert "POST /api/conversations/{conversation_id}/turns 502" in server.log
    for private in ("quokka", "PROPFIND", name, server.token(name), server.token()):
        assert private not in metrics + server.log
    refusal(ann.get("/metrics"), 403)


def test_only_listed_origins_may_call(any_server):
    client = any_server.client(None)
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for origin, allowed in (("https://shop.example", "https://shop.example"), ("https://other.example", None)):
        preflight = client.options("/api/facts", headers={"Origin": origin, **asking})
        refused = client.get("/api/facts", headers={"Origin": origin})
        assert [each.headers.get("access-control-allow-origin") for each in (preflight, refused)] == [allowed] * 2


def test_many_callers_at_once_never_cross(server, name):
    clients = [server.client(f"{name}-{number}") for number in range(20)]

    def talk(number):
        for step in range(2):
            ok(clients[number].post("/api/conversations/same/turns", json={"input": f"{number}.{step}"}))
        return texts_in(clients[number], "/api/conversations/same")

    with ThreadPoolExecutor(20) as threads:
        assert list(threads.map(talk, range(20))) == [[f"{n}.0", "OK", f"{n}.1", "OK"] for n in range(20)]


def test_it_binds_loopback_and_says_when_the_port_is_taken(any_server, cli):
    sockets = psutil.Process(any_server.process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
    done = cli("serve", "--port", any_server.port)
    assert (done.returncode, done.stdout) == (2, "") and "already in use" in done.stderr


def test_a_shutdown_lets_turns_end_or_stops_them(tmp_path, provider):
    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port))

    with Server(tmp_path / "m.db", {"model": provider.settings, "server": {"shutdown_seconds": 100}}) as server:
        provider.script(Hang("One", then=" two."), Hang("Three", then=" four."))
        with streaming_turn(owner := server.client(), unwatched := new_chat(owner), "Count"):
            pass
        with streaming_turn(owner, new_chat(owner), "Count") as events:
            server.process.terminate()
            wait_for(refuses_connections)
            provider.release()
            assert list(events)[-1]["reply"]["text"] == "Three four."
        assert server.process.wait(60) == 0

    with Server(tmp_path / "m.db", {"model": provider.settings, "server": {"shutdown_seconds": 0}}) as server:
        owner = server.client()
        assert texts_in(owner, unwatched) == ["Count", "One two."]
        provider.script(Hang("Five"))
        with streaming_turn(owner, unwatched, "Go on") as events:
            server.process.terminate()
            reply = list(events)[-1]["reply"]
        assert (reply["status"], reply["text"]) == ("stopped", "Five")
        assert server.process.wait(60) == 0 and "ERROR" not in server.log
        assert server.memory.caller("owner").conversations.get(reply["turn"]["conversation_id"]).running_turn() is None


def test_workers_share_the_store_and_the_metrics(tmp_path):
    with Server(tmp_path / "m.db", {"facts": {"limit": 7}}, arguments=["--workers", 2]) as server:
        for number in range(6):
            ok(server.client().post("/api/facts", json={"text": f"Fact {number}"}), 201)
        assert ok(server.client().get("/api/facts")).items() >= {"count": 6, "limit": 7}.items()
        wait_for(lambda: 'route="/api/facts",status="201"} 6.0' in server.client().get("/metrics").text)
        children = psutil.Process(server.process.pid).children()
        assert len(children) >= 2 and server.stop() == 0
        wait_for(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))


@pytest.fixture
def embedded(open_memory, tmp_path):
    """The application inside one's own, with its defaults unless others are given."""

    def make(*arguments, answers=None, **settings):
        memory = open_memory(tmp_path / "m.db", **settings)
        inner = create_app(memory, *arguments, model=answers)
        outer = FastAPI(lifespan=inner.router.lifespan_context)
        outer.mount("/memory", inner)
        headers = {"Authorization": f"Bearer {Tokens(memory).issue('ann')}"}
        return memory, TestClient(outer, base_url="http://localhost/memory", headers=headers)

    return make


def test_it_can_be_mounted_with_ones_own_tools(embedded):
    def tide(port: str) -> str:
        """The tide at a port."""
        return f"High at {port}"

    with embedded([tide], answers=ScriptedModel(call("tide", port="Leith"), "It is high."))[1] as client:
        reply = ok(client.post("/api/conversations/a%2Fb/turns", json={"input": "Tide?"}))
        assert (reply["tool_calls"][0]["result"], reply["turn"]["conversation_id"]) == ("High at Leith", "a/b")
        refusal(client.get("/api/facts", headers={"Authorization": ""}), 401)
        assert ok(client.get("/api/openapi.json"))["servers"] == [{"url": "/memory"}]


def test_mounted_without_its_lifespan_it_still_syncs(open_memory, tmp_path):
    memory, hub = open_memory(tmp_path / "m.db"), open_memory(tmp_path / "hub.db").caller("ann")
    memory.caller("ann").sync(str(tmp_path / "hub.db"))
    site = FastAPI()
    site.mount("/memory", create_app(memory))
    with TestClient(site, headers={"Authorization": f"Bearer {Tokens(memory).issue('ann')}"}) as client:
        ok(client.post("/memory/api/facts", json={"text": "Uses pnpm"}), 201)
        assert [fact.text for fact in wait_for(hub.facts.list)] == ["Uses pnpm"]


def test_health_answers_a_probe_that_wants_no_body(any_server):
    assert any_server.client(None).head("/api/health").status_code == 200


def test_wallets_and_other_origins_are_off_by_default(embedded):
    with embedded()[1] as client:
        address = "0x" + "ab" * 20
        assert ok(client.get("/api/auth/methods")) == {"wallet": False}
        refusal(client.get("/api/auth/challenge", params={"address": address}), 404)
        refusal(client.post("/api/auth/verify", json={"address": address, "signature": "0" * 130}), 404)
        assert (
            "access-control-allow-origin" not in client.get("/api/me", headers={"Origin": "https://a.example"}).headers
        )


def test_the_rate_limit_is_each_callers_own(embedded):
    memory, client = embedded(server={"rate_limit": 1})
    with client:
        limited = wait_for(lambda: (answer := client.get("/api/me")).status_code != 200 and answer)
        assert refusal(limited, 429, "rate_limit_exceeded") and limited.headers["retry-after"] == "1"
        ok(client.get("/api/me", headers={"Authorization": f"Bearer {Tokens(memory).issue('ben')}"}))
        wait_for(lambda: client.get("/api/me").is_success)


def test_a_burst_of_turns_cannot_pass_the_daily_cap(embedded, provider):
    caps = {"token": {"max_tokens_per_request": 5000}, "server": {"daily_tokens": {"caller": 10_000}}}
    provider.default = Hang("Wait")
    with embedded(model=provider.settings, **caps)[1] as client, ThreadPoolExecutor(6) as threads:
        turns = [threads.submit(client.post, f"/api/conversations/{n}/turns", json={"input": "Hi"}) for n in range(6)]
        wait_for(lambda: sum(turn.done() for turn in turns) == 4 and len(provider.requests) == 2)
        provider.release()
        assert sorted(turn.result().status_code for turn in turns) == [200] * 2 + [429] * 4
        assert len(ok(client.get("/api/conversations"))["data"]) == 2


def test_a_fault_of_ours_is_logged_without_its_text(embedded, monkeypatch, caplog):
    memory, client = embedded()
    monkeypatch.setattr(memory.shelf, "current", lambda *_: {}["quokka"])
    with client:
        answer = client.get("/api/facts")
    assert refusal(answer, 500) and "KeyError at routes/test_operation.py" in caplog.text
    assert "quokka" not in caplog.text + answer.text
