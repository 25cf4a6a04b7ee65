"""A company's tokens: which are accepted, and which caller each one is."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import quote

import jwt
import pytest

import keepmind
from keepmind import InvalidInput, NotFound
from keepmind.server import Logins, Tokens
from keepmind.settings import Settings
from tests.support.issuer import AUDIENCE, new_key, signed_in
from tests.support.protocols import a2a_client, mcp_client, reply_of, send
from tests.support.server import InProcess, new_chat, ok, refusal, texts_in
from tests.support.statements import recorded_statements


def caller_of(server, token):
    return ok(signed_in(server, token).get("/api/me"))["caller"]


@pytest.mark.anyio
async def test_one_subject_is_one_caller_on_every_front(server, issuer, subject, openai_for, local):
    token = issuer.token(subject)
    rest = signed_in(server, token)
    front = SimpleNamespace(url=server.url, api=server.api, token=lambda *_: token, headers=lambda *_: rest.headers)
    chat = new_chat(rest, "Over REST", id="c")
    with keepmind.connect(server.url, issuer.token(subject, jti="another")) as remote:
        remote.conversations.get("c").append({"role": "user", "content": "Over a handle"})
    openai = openai_for(front, subject)
    openai.responses.create(input="Over Responses", conversation="c")
    openai.chat.completions.create(model="default", messages=[{"role": "user", "content": "Over completions"}])
    async with a2a_client(front, subject) as agent:
        assert reply_of(await send(agent, "Over A2A", "c")) == "OK"
    async with mcp_client(front, subject) as tools:
        await tools.call_tool("remember_fact", {"text": "Came over MCP", "reason": "said so"})
    device = local().caller("me")
    device.facts.add("Came by sync")
    device.sync(server.url, token)

    assert texts_in(rest, chat) == ["Over REST", "Over a handle", "Over Responses", "OK", "Over A2A", "OK"]
    stored = server.memory.caller(ok(server.client().get(f"/api/logins/{subject}"))["caller"])
    assert len(stored.conversations.list()) == 2
    assert {fact.text for fact in stored.facts.list()} == {"Came over MCP", "Came by sync"}
    assert {fact.text for fact in device.facts.list()} == {"Came over MCP", "Came by sync"}
    assert subject not in server.log


def test_a_subject_never_takes_a_name(server, issuer, ann, name):
    new_chat(ann, "Secret")
    first = caller_of(server, issuer.token(f"first-{name}"))
    subjects = [name, name.upper(), "owner", "*", " common", "0x" + "ab" * 20, first, "a" * 1000, "\0\ud800", 42]
    for subject in subjects:
        client = signed_in(server, issuer.token(subject, owner=True, channel="voice", caller=name))
        me = ok(client.get("/api/me"))
        assert (me["owner"], me["channel"], ok(client.get("/api/conversations"))["data"]) == (False, None, [])
        refusal(client.get("/api/tokens"), 403)
    names = {caller_of(server, issuer.token(subject)) for subject in subjects}
    assert len(names) == len(subjects) and not names & {*subjects}


def test_two_nodes_that_meet_a_subject_at_once_agree(on_postgres, other_node, issuer, name):
    with ThreadPoolExecutor(6) as threads:
        for round in range(5):
            token = issuer.token(f"{name}-{round}")
            clients = [signed_in(node, token) for node in (on_postgres, other_node) * 3]
            assert len({ok(me)["caller"] for me in threads.map(lambda client: client.get("/api/me"), clients)}) == 1


def test_a_token_that_is_not_good_is_refused_with_the_reason(any_server, issuer, subject):
    now = time.time()
    for reason, token in [
        ("server.oidc.issuer", issuer.token(subject, iss=issuer.url + "/")),
        ("server.oidc.issuer", issuer.token(subject, iss=issuer.url[:-1])),
        ("server.oidc.issuer", issuer.token(subject, iss=None)),
        ("server.oidc.issuer", "rubbish"),
        ("server.oidc.audience", issuer.token(subject, aud="another-api")),
        ("server.oidc.audience", issuer.token(subject, aud=None)),
        ("server.oidc.audience", issuer.token(subject, aud={"keepmind-api": 1})),
        ("expired", issuer.token(subject, exp=now - 1)),
        ("no exp", issuer.token(subject, exp=None)),
        ("not a number", issuer.token(subject, exp="never")),
        ("not a number", issuer.token(subject, exp=float("nan"))),
        ("not valid yet", issuer.token(subject, nbf=now + 600)),
        ("not valid yet", issuer.token(subject, iat=10**30)),
        *(("server.oidc.claim", issuer.token(empty)) for empty in (None, "", " ", True, ["a"])),
        ("not signed", issuer.token(subject, key=new_key("ES256"))),
        ("must be signed with", issuer.token(subject, key="", algorithm="none")),
        ("must be signed with", issuer.token(subject, key="k" * 32, algorithm="HS256")),
    ]:
        assert reason in refusal(signed_in(any_server, token).get("/api/me"), 401, "unauthorized")["message"]
    refusal(any_server.client().get(f"/api/logins/{subject}"), 404)
    good = [{"aud": ["other", AUDIENCE]}, {"iat": None}, {"iat": now + 5, "nbf": now + 5}, {"exp": 10**30}]
    assert len({caller_of(any_server, issuer.token(subject, **claims)) for claims in good}) == 1


def test_a_token_that_has_worked_stops_when_it_expires(any_server, issuer, subject):
    client = signed_in(any_server, issuer.token(subject, exp=(ends := int(time.time()) + 2)))
    ok(client.get("/api/me"))
    time.sleep(max(0, ends - time.time()))
    assert "expired" in refusal(client.get("/api/me"), 401)["message"]


def test_the_owner_finds_links_and_unlinks_a_subject(server, issuer, ann, owner, name):
    subject = f"https://id.example/u/{name}|%2F"
    path, client = f"/api/logins/{quote(subject, safe='')}", signed_in(server, issuer.token(subject))
    chat, own = new_chat(ann, "From before the login"), new_chat(client, "From after")
    first = ok(owner.get(path))["caller"]
    assert first == ok(client.get("/api/me"))["caller"]
    for method in ("GET", "PUT", "DELETE"):
        refusal(client.request(method, path, json={"caller": name}), 403)
    refusal(owner.put(path, json={"caller": "owner"}), 400)
    refusal(owner.put(path, json={"caller": f"{name}-misspelt"}), 404)

    linked = ok(owner.put(path, json={"caller": name}))
    assert linked == {"object": "login", "subject": subject, "caller": name, "previous_caller": first}
    assert (texts_in(client, chat), texts_in(owner, own, caller=first)) == (["From before the login"], ["From after"])
    ok(owner.delete(path))
    refusal(owner.delete(path), 404)
    assert ok(client.get("/api/me"))["caller"] not in (name, first)
    assert texts_in(ann, chat) == ["From before the login"]


def test_the_command_line_links_finds_and_erases(any_server, issuer, subject, name, cli):
    def run(*arguments):
        return cli(*arguments, "--db", any_server.db, env={"KEEPMIND_SERVER__OIDC": json.dumps(issuer.settings)})

    client, chat = signed_in(any_server, issuer.token(subject)), new_chat(any_server.client(name), "Hello")
    assert run("subject", subject, "--link", name).stdout == run("subject", subject).stdout == f"{name}\n"
    assert run("erase", name, "--revoke").returncode == 2
    assert texts_in(client, chat) == ["Hello"]
    done = run("erase", name, "--revoke", "--yes", "--json")
    assert json.loads(done.stdout) == {"caller": name, "had_data": True, "revoked": True}
    refusal(client.get(chat), 401)
    assert name not in any_server.memory.callers()


def test_another_claim_can_tell_people_apart(tmp_path, issuer, subject):
    def serve(**more):
        return InProcess(tmp_path / "m.db", {"recall": {"encoder": "none"}, "server": {"oidc": issuer.settings | more}})

    with serve() as server:
        by_sub = caller_of(server, issuer.token(subject))
    with serve(claim="email") as server:
        callers = {caller_of(server, issuer.token(sub, email=subject, email_verified=True)) for sub in "ab"}
        assert callers == {Logins(server.memory).caller_of(subject)} != {by_sub}
        for claims in ({}, {"email": subject, "email_verified": False}):
            refusal(signed_in(server, issuer.token("a", **claims)).get("/api/me"), 401)
        own = Tokens(server.memory).issue("ann")
        assert caller_of(server, own) == "ann"
        forged = jwt.encode(jwt.decode(own, options={"verify_signature": False}), issuer.key, issuer.algorithm)
        refusal(signed_in(server, forged).get("/api/me"), 401)
    with serve(issuer="urn:another", jwks_url=issuer.jwks_url) as server:
        assert caller_of(server, issuer.token(subject, iss="urn:another")) != by_sub


def test_checking_any_token_takes_one_statement(db, issuer, subject):
    settings = {"recall": {"encoder": "none"}, "server": {"oidc": issuer.settings}}
    with recorded_statements() as sent, InProcess(db, settings) as server:
        for client in (server.client("ann"), signed_in(server, issuer.token(subject))):
            refusal(client.get("/api/tokens"), 403)
            sent.clear()
            refusal(client.get("/api/tokens"), 403)
            assert len(sent) == 1, sent


def test_without_the_settings_no_company_is_trusted(tmp_path, issuer, subject):
    with InProcess(tmp_path / "m.db", {"recall": {"encoder": "none"}}) as server:
        refusal(signed_in(server, issuer.token(subject)).get("/api/me"), 401)
        with pytest.raises(NotFound, match=r"server\.oidc\.issuer"):
            Logins(server.memory)


@pytest.mark.parametrize(
    ("oidc", "named"),
    [
        ({"issuer": "https://id.example"}, "audience"),
        ({"audience": "api"}, "issuer"),
        ({"issuer": "id.example", "audience": "api"}, "jwks_url"),
        ({"issuer": "https://id.example", "audience": "api", "jwks_url": "keys.json"}, "jwks_url"),
    ],
)
def test_settings_that_cannot_work_are_refused(oidc, named):
    with pytest.raises(InvalidInput, match=named):
        Settings(server={"oidc": oidc})
