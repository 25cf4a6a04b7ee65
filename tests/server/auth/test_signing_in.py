import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from eth_account import Account
from eth_account.messages import encode_defunct
from sqlalchemy import text

from tests.support.server import new_chat, ok, refusal, texts_in


def challenge(client, address, **options):
    return ok(client.get("/api/auth/challenge", params={"address": address, "chainId": 8453}, **options))["message"]


def proof(account, message, address=None):
    signature = account.sign_message(encode_defunct(text=message)).signature.to_0x_hex()
    return {"address": address or account.address, "signature": signature}


def test_an_address_is_one_caller_in_any_letter_case(server, owner):
    account, client = Account.create(), server.client(None)
    spellings = [account.address, account.address.lower(), "0x" + account.address[2:].upper()]
    messages = [challenge(client, address) for address in spellings]
    assert messages[0].startswith(f"http://127.0.0.1:{server.port} wants you to sign in with your Ethereum account:\n")
    assert all(message.split("\n")[1] == account.address and "\nChain ID: 8453\n" in message for message in messages)
    for address, message in zip(spellings, messages, strict=True):
        session = ok(client.post("/api/auth/verify", json=proof(account, message, address)))
        client.headers["Authorization"] = f"Bearer {session['token']}"
        me = ok(client.get("/api/me"))
        assert (me["caller"], me["owner"], me["expires_at"]) == (account.address.lower(), False, session["expiresAt"])
    assert texts_in(owner, new_chat(client, "Hello"), caller=account.address) == ["Hello"]
    assert [len(server.memory.caller(address).conversations.list()) for address in spellings] == [1, 1, 1]


def test_a_challenge_works_once_and_only_for_its_signer(server):
    account, client = Account.create(), server.client(None)
    message = challenge(client, account.address)
    for wrong in (
        proof(Account.create(), message, account.address),
        proof(account, message.replace("8453", "1")),
        {"address": account.address, "signature": "0x" + "00" * 65},
    ):
        refusal(client.post("/api/auth/verify", json=wrong), 401)
    with ThreadPoolExecutor(6) as threads:
        answers = threads.map(lambda _: client.post("/api/auth/verify", json=proof(account, message)), range(6))
    assert sorted(answer.status_code for answer in answers) == [200] + [401] * 5


def test_a_challenge_expires(server):
    account, client = Account.create(), server.client(None)
    message = challenge(client, account.address)
    with server.memory.db.write("test") as tx:
        tx.execute(text("UPDATE km_challenges SET expires_at = expires_at - 300"))
    refusal(client.post("/api/auth/verify", json=proof(account, message)), 401)


def test_later_challenges_cannot_crowd_out_one_that_is_named(any_server):
    account, client = Account.create(), any_server.client(None)
    message, *_ = (challenge(client, account.address) for _ in range(20))
    ok(client.post("/api/auth/verify", json=proof(account, message) | {"message": message}))


def test_a_challenge_names_no_site_of_the_clients_choosing(any_server):
    address, client = Account.create().address, any_server.client(None)
    for header in ({"Host": "phish.example"}, {"Origin": "https://phish.example"}):
        assert "phish" not in challenge(client, address, headers=header)
    assert challenge(client, address, headers={"Origin": "https://shop.example"}).startswith("shop.example wants")


def test_the_token_command_makes_lists_and_revokes(any_server, cli, name):
    def run(*arguments):
        done = cli("token", *arguments, "--db", any_server.db)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def me(token):
        return any_server.client(None).get("/api/me", headers={"Authorization": f"Bearer {token.strip()}"})

    token = run(name, "--channel", "voice", "--expires", "2h", "--access", "chat")
    assert token.count("\n") == 1 and ok(me(token)).items() >= {"caller": name, "channel": "voice"}.items()
    assert ok(me(token))["access"] == "chat"
    assert ok(me(run(name, "--owner")))["caller"] == "owner"
    (listed,) = json.loads(run(name, "--list", "--json"))
    assert listed["expires_at"] == ok(me(token))["expires_at"] and token.strip() not in run("--list")
    run("--revoke", listed["id"])
    assert "revoked" in refusal(me(token), 401)["message"]


@pytest.mark.parametrize("arguments", [["owner"], ["*"], [], ["ann", "--expires", "soon"]], ids=str)
def test_the_token_command_refuses(cli, arguments):
    done = cli("token", *arguments)
    assert (done.returncode, done.stdout) == (2, "")


def test_the_owner_manages_tokens_over_http(ann, owner, name):
    made = ok(owner.post("/api/tokens", json={"name": name, "expires_in": 600}), 201)
    headers = {"Authorization": f"Bearer {made['token']}"}
    assert ok(ann.get("/api/me", headers=headers))["caller"] == name
    assert made | {"token": None} in ok(owner.get("/api/tokens"))["data"]
    refusal(ann.post("/api/tokens", json={"name": name, "owner": True}), 403)
    refusal(owner.post("/api/tokens", json={"name": "owner"}), 400)
    ok(owner.delete(f"/api/tokens/{made['id']}"))
    refusal(ann.get("/api/me", headers=headers), 401)
    for id in (made["id"], "a.b.c"):
        refusal(owner.delete(f"/api/tokens/{id}"), 404)
    ok(ann.get("/api/me"))
