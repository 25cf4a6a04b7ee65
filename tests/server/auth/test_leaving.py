"""One call erases a customer and ends their tokens, and nothing that was under way brings them back."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from eth_account import Account
from sqlalchemy import inspect, text

from keepmind import StorageError
from keepmind.backend.callers import LocalCallers
from keepmind.server import Logins
from tests.server.auth.test_signing_in import challenge, proof
from tests.support.issuer import signed_in
from tests.support.programs import wait_for
from tests.support.providers import call
from tests.support.server import InProcess, new_chat, ok, refusal, texts_in

REVOKE = {"revoke": "true"}


def tables_that_hold(memory, word):
    with memory.db.read() as tx:
        names = inspect(tx.connection).get_table_names()
        return [name for name in names if word in str(tx.execute(text(f"SELECT * FROM {name}")).all())]


def test_every_token_from_before_is_refused(server, issuer, owner, ben, subject):
    # The caller is named after the subject, as an owner may well do.
    own, other = server.client(subject), f"other-{subject}"
    chat, kept = new_chat(own, "Hello"), new_chat(ben, "Ben's")
    for each in (subject, other):
        ok(owner.put(f"/api/logins/{each}", json={"caller": subject}))
    used = [own, server.client(subject, "voice"), signed_in(server, issuer.token(subject, iat=None))]
    used.append(signed_in(server, issuer.token(other, iat=time.time() + 30)))
    assert [texts_in(client, chat) for client in used] == [["Hello"]] * 4
    unused = [signed_in(server, issuer.token(subject, iat=at)) for at in (int(time.time()), time.time())]

    ok(owner.delete(f"/api/callers/{subject}", params=REVOKE))
    for client in used + unused:
        assert "revoked" in refusal(client.get("/api/me"), 401)["message"]
    assert tables_that_hold(server.memory, subject) == []
    refusal(owner.get(f"/api/logins/{subject}"), 404)
    assert texts_in(ben, kept) == ["Ben's"]

    back = signed_in(server, issuer.token(subject, iat=int(time.time()) + 1))
    assert ok(back.get("/api/me"))["caller"] != subject and ok(back.get("/api/conversations"))["data"] == []
    ok(owner.put(f"/api/logins/{subject}", json={"caller": ok(ben.get("/api/me"))["caller"]}))
    for client in used + unused:
        refusal(client.get("/api/me"), 401)


def test_without_revoke_the_tokens_go_on_working(any_server, issuer, subject):
    owner, client = any_server.client(), signed_in(any_server, issuer.token(subject))
    chat, name = new_chat(client, "Hello"), ok(client.get("/api/me"))["caller"]
    assert name in refusal(owner.delete(f"/api/callers/{subject}", params=REVOKE), 404)["message"]
    refusal(owner.delete("/api/callers/owner", params=REVOKE), 400)
    assert texts_in(client, chat) == ["Hello"]
    ok(owner.delete(f"/api/callers/{name}"))
    refusal(client.get(chat), 404)
    assert ok(client.get("/api/me"))["caller"] == name


def test_a_wallets_session_and_its_open_challenge_end(server, owner):
    account, nobody = Account.create(), server.client(None)
    first, second = (proof(account, challenge(nobody, account.address)) for _ in range(2))
    client = signed_in(server, ok(nobody.post("/api/auth/verify", json=first))["token"])
    new_chat(client, "Hello")
    ok(owner.delete(f"/api/callers/{account.address}", params=REVOKE))
    refusal(client.get("/api/me"), 401)
    refusal(nobody.post("/api/auth/verify", json=second), 401)
    assert tables_that_hold(server.memory, account.address.lower()) == []


@pytest.mark.parametrize("whose", ["the server's", "the company's"])
def test_a_request_that_was_let_in_before_stores_nothing(server, issuer, owner, subject, whose):
    token = server.token(subject) if whose == "the server's" else issuer.token(subject)
    name, erased = ok(signed_in(server, token).get("/api/me"))["caller"], threading.Event()
    said = {"role": "user", "content": "Still here"}
    remember = {"name": "remember_fact", "arguments": {"text": "Still here", "reason": "said so"}}
    requests = [
        ("/api/facts", {"text": "Still here"}),
        ("/api/conversations", {"items": [said]}),
        ("/api/conversations/c/turns", {"input": "Still here"}),
        ("/api/responses", {"input": "Still here"}),
        ("/api/chat/completions", {"model": "default", "messages": [said]}),
        ("/api/import?name=chat.json", [said, said | {"role": "assistant"}]),
        ("/api/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": remember}),
    ]
    begun = []

    def slowly(request):
        def body():
            yield b" "
            begun.append(request)
            erased.wait(30)
            yield json.dumps(request[1]).encode()

        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        return signed_in(server, token).post(request[0], content=body(), headers=headers)

    with ThreadPoolExecutor(len(requests)) as threads:
        answers = threads.map(slowly, requests)
        wait_for(lambda: len(begun) == len(requests))
        # Tokens are looked up in order, so by this answer the others have been let in.
        new_chat(signed_in(server, token), "Hello")
        ok(owner.delete(f"/api/callers/{name}", params=REVOKE))
        erased.set()
        for answer in answers:
            assert "revoked" in answer.text, answer.url
    assert tables_that_hold(server.memory, name) == []


def test_a_running_turn_stores_nothing_more(db, name, provider):
    called, erased = threading.Event(), threading.Event()

    def wait() -> str:
        """Wait."""
        called.set()
        return str(erased.wait(30))

    settings = {"model": provider.settings, "recall": {"encoder": "none"}, "agent": {"name_conversations": False}}
    with InProcess(db, settings, tools=[wait]) as server, ThreadPoolExecutor(1) as thread:
        provider.script([call("wait"), call("remember_fact", text="Still here", reason="said so")], "Saved.")
        turn = thread.submit(server.client(name).post, "/api/conversations/c/turns", json={"input": "Hello"})
        assert called.wait(30)
        ok(server.client().delete(f"/api/callers/{name}", params=REVOKE))
        erased.set()
        turn.result()
        assert tables_that_hold(server.memory, name) == []


def test_after_a_failure_the_tokens_are_ended_and_the_call_can_be_repeated(db, issuer, subject, monkeypatch):
    def fail(*arguments):
        raise StorageError("The disk is full.")

    with InProcess(db, {"recall": {"encoder": "none"}, "server": {"oidc": issuer.settings}}) as server:
        client, logins = signed_in(server, issuer.token(subject)), Logins(server.memory)
        new_chat(client, "Hello")
        with monkeypatch.context() as patch, pytest.raises(StorageError):
            patch.setattr(LocalCallers, "erase", fail)
            server.memory.caller(logins.caller_of(subject)).erase(revoke=True)
        refusal(client.get("/api/me"), 401)
        name = logins.caller_of(subject)
        assert server.memory.callers() == [name]
        server.memory.caller(name).erase(revoke=True)
        assert tables_that_hold(server.memory, name) == []
