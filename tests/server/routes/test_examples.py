"""Each example settings file does what it promises. Only the model is replaced."""

from pathlib import Path

import pytest
from eth_account import Account
from eth_account.messages import encode_defunct

from keepmind.settings import Settings
from tests.support.providers import call
from tests.support.server import InProcess, Server, new_chat, ok, refusal, texts_in

EXAMPLES = Path(__file__).parents[3] / "examples"
LONG_TALK = ["The spare key is under the heron statue.", *(f"Line {n}: " + "and so on " * 60 for n in range(79))]


@pytest.fixture
def example(tmp_path, provider):
    def serve(name, **more):
        changed = {"model": provider.settings, "recall": {"encoder": "none"}, **more}
        return InProcess(tmp_path / "m.db", Settings.load(EXAMPLES / f"{name}.toml", changed))

    return serve


def say(client, chat, text):
    return client.post(f"{chat}/turns", json={"input": text})


def test_device(example, provider):
    with example("device") as server:
        ann, kitchen = server.client("ann"), server.client("kitchen", channel="voice")
        provider.script(call("remember_fact", text="Bins go out on Tuesday", reason="said so"), "Saved.")
        (saved,) = ok(say(ann, new_chat(ann, id="c"), "Between us: bins go out on Tuesday"))["memory_changes"]

        provider.script(call("forget_fact", id=saved["fact_id"], reason="misheard"), "I cannot.")
        reply = ok(say(kitchen, "/api/conversations/c", "Forget the bins"))
        request = provider.requests[-1]
        assert "Bins go out on Tuesday" in request.text and "Between us" not in request.text
        assert sorted(request.tools) == ["remember_fact", "search_facts"]
        refusal(kitchen.delete(f"/api/facts/{saved['fact_id']}"), 403, "forbidden")
        assert reply["tool_calls"][0]["is_error"] and ok(ann.get("/api/facts"))["count"] == 1

        ok(say(ann, chat := new_chat(ann, *LONG_TALK), "Go on"))
        assert provider.summary in provider.requests[-1].text and ok(ann.get(f"{chat}/summaries"))["data"]
        assert texts_in(ann, chat, limit=100)[:80] == LONG_TALK


def test_personal(tmp_path, provider):
    with Server(tmp_path / "m.db", config=EXAMPLES / "personal.toml", env=provider.env) as server:
        me, guest = server.client(), server.client("guest")
        new_chat(me, "The spare key is under the heron statue.")
        ok(me.post("/api/facts", json={"text": "Lives in Porto"}), 201)
        for client, knows in ((me, True), (guest, False)):
            ok(say(client, new_chat(client), "Where is the spare key?"))
            assert [word in provider.requests[-1].text for word in ("heron statue", "Porto")] == [knows] * 2
        assert ok(me.get("/api/sync/remote"))["mode"] == "local"


def test_public(example, provider):
    def sign_in(account):
        client = server.client(None)
        message = ok(client.get("/api/auth/challenge", params={"address": account.address}))["message"]
        signature = account.sign_message(encode_defunct(text=message)).signature.hex()
        token = ok(client.post("/api/auth/verify", json={"address": account.address, "signature": signature}))["token"]
        client.headers["Authorization"] = f"Bearer {token}"
        return client

    boss, stranger = Account.create(), Account.create()
    with example("public", server={"wallet": {"owner": boss.address}, "rate_limit": 0}) as server:
        owner, visitor, second = sign_in(boss), sign_in(stranger), sign_in(Account.create())
        assert [ok(each.get("/api/me"))["access"] for each in (owner, visitor)] == ["full", "chat"]
        refusal(visitor.get("/api/facts"), 403)

        chat = new_chat(visitor)
        batch = [{"role": "user", "content": text, "timestamp": at} for at, text in enumerate(LONG_TALK)]
        ok(owner.post(f"{chat}/messages", params={"caller": stranger.address}, json={"messages": batch}), 201)
        provider.reported_tokens = 50_000
        ok(say(visitor, chat, "Where is the spare key?"))
        (request,) = provider.requests
        assert request.tools == [] and "Line 78" in request.text and "heron" not in request.text
        refusal(second.post(f"{new_chat(second)}/compact"), 403)
        assert "summary" not in [each.purpose for each in provider.all_requests]

        for capped in (say(visitor, chat, "More"), visitor.post("/api/responses", json={"input": "More"})):
            assert "daily_tokens.caller" in refusal(capped, 429, "daily_token_limit")["message"]
            assert 0 < int(capped.headers["retry-after"]) <= 86_400 and capped.headers["x-should-retry"] == "false"
        assert texts_in(visitor, chat)[-1] == "OK"
        provider.reported_tokens = 2_000_000
        ok(say(second, new_chat(second), "Hello"))
        assert "daily_tokens.total" in refusal(say(sign_in(Account.create()), chat, "Hello"), 429)["message"]
