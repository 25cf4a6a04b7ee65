"""These tests walk the application's own routes, so a new route is covered from the day it is added."""

import re
import time
from datetime import timedelta

import jwt
import pytest
from fastapi.routing import iter_route_contexts

from keepmind import Memory
from keepmind.server import Tokens, create_app
from tests.support.programs import wait_for
from tests.support.providers import call
from tests.support.server import new_chat, ok, refusal

OPEN = re.compile(r"/api/health|/api/auth/(methods|challenge|verify)|/\.well-known/agent(-card)?\.json|/|/console/.*")
MESSAGE = {"role": "user", "content": "Hello", "timestamp": "2026-03-02T08:00:00Z"}
# A valid body for each route that needs one, so that the id is what decides the answer.
BODIES = {
    ("POST", "/api/conversations/{}"): {"metadata": {"a": "b"}},
    ("PATCH", "/api/conversations/{}"): {"model": "small"},
    ("POST", "/api/conversations/{}/messages"): {"messages": [MESSAGE]},
    ("POST", "/api/conversations/{}/record"): {"history": [MESSAGE]},
    ("POST", "/api/conversations/{}/masked"): {"history": [MESSAGE]},
    ("POST", "/api/conversations/{}/items"): {"items": [MESSAGE]},
    ("POST", "/api/conversations/{}/turns"): {"input": "Hello"},
    ("PATCH", "/api/facts/{}"): {"text": "Changed"},
    ("PUT", "/api/tools/{}"): {"enabled": False},
}


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("routes") / "m.db", {"recall": {"encoder": "none"}}) as memory:
        found = iter_route_contexts(create_app(memory).routes)
        routes = {(method, each.path_format) for each in found for method in each.methods or ["POST"]}
    assert {("POST", "/api/responses"), ("POST", "/api/mcp"), ("POST", "/api/a2a"), ("GET", "/api/export")} <= routes
    return sorted(routes)


def bad_tokens(server, name, tmp_path):
    tokens = Tokens(server.memory)
    expired, revoked = tokens.issue(name, lifetime=timedelta(seconds=1)), tokens.issue(name, owner=True)
    assert ok(server.client(None).get("/api/me", headers={"Authorization": f"Bearer {revoked}"}))["owner"]
    tokens.revoke(revoked)
    wait_for(lambda: time.time() > jwt.decode(expired, options={"verify_signature": False})["exp"])
    claims = jwt.decode(good := server.token(name), options={"verify_signature": False}) | {"sub": "owner"}
    forged = jwt.encode(claims, "k" * 64)
    with Memory(tmp_path / "another.db", {"recall": {"encoder": "none"}}) as another:
        foreign = Tokens(another).issue(name, owner=True)
    spliced = f"{forged.rpartition('.')[0]}.{good.rpartition('.')[2]}"
    return [expired, revoked, forged, spliced, foreign, jwt.encode(claims, None, "none"), "rubbish"]


def test_each_route_refuses_a_missing_expired_revoked_or_forged_token(server, routes, name, tmp_path):
    nobody = server.client(None)
    attempts = [{}, *({"Authorization": f"Bearer {token}"} for token in bad_tokens(server, name, tmp_path))]
    closed = [(method, path) for method, path in routes if not OPEN.fullmatch(path)]
    assert len(closed) > 50
    for method, path in closed:
        for headers in attempts:
            answer = nobody.request(method, re.sub(r"\{\w+\}", "x", path), headers=headers)
            assert (answer.status_code, answer.headers.get("www-authenticate")) == (401, "Bearer"), (method, path)


def test_anothers_id_gets_the_answer_of_an_unused_one(server, routes, ann, name, provider):
    chat = new_chat(ann, "Archived secret", name="Secret name")
    archive = ok(ann.post(f"{chat}/clear"))["archive"]
    provider.script(call("remember_fact", text="Secret fact", reason="said so"), "Saved.")
    turn = ok(ann.post(f"{chat}/turns", json={"input": "Secret message. I am allergic to Secret."}))["turn"]
    response = ok(ann.post("/api/responses", json={"input": "Secret", "conversation": turn["conversation_id"]}))
    used = {
        "conversation_id": turn["conversation_id"],
        "message_id": turn["input_ids"][0],
        "item_id": turn["input_ids"][0],
        "archive_id": archive["id"],
        "fact_id": turn["changes"][0]["fact_id"],
        "suggestion_id": ok(ann.get("/api/suggestions"))["data"][0]["id"],
        "turn_id": turn["id"],
        "response_id": response["id"],
        "token_id": Tokens(server.memory).list(name)[0].id,
        "name": name,
    }
    unused = {key: f"{id[:-4]}0000" for key, id in used.items()}
    before = ann.get("/api/export").text.splitlines()[1:]

    def answer(client, method, path, ids):
        body = BODIES.get((method, re.sub(r"\{\w+\}", "{}", path)))
        found = client.request(method, re.sub(r"\{(\w+)\}", lambda key: ids.get(key[1], ids["name"]), path), json=body)
        if found.is_success:
            assert "Secret" not in found.text + provider.requests[-1].text, (method, path)
            return found.status_code
        text = found.text
        for id in ids.values():
            text = text.replace(id, "ID")
        assert found.status_code in (403, 404), (method, path, text)
        return found.status_code, text

    with_ids = [(method, path) for method, path in routes if "{" in path and not OPEN.fullmatch(path)]
    assert len(with_ids) > 25
    assert {key for _, path in with_ids for key in re.findall(r"\{(\w+_id)\}", path)} - {"model_id"} <= used.keys()
    ok(server.client(f"ben-{name}").post("/api/conversations/c/turns", json={"input": "Hello"}))
    # The second pass gives him a conversation of her id, so that the inner ids are the ones that are looked up.
    for has_own in (False, True):
        ben = server.client(f"ben-{has_own}-{name}")
        for method, path in sorted(with_ids, key=lambda route: route[1].endswith("/turns") and route[0] == "POST"):
            for ids in (used, unused) if has_own else ():
                server.memory.caller(f"ben-{has_own}-{name}").conversations.open(ids["conversation_id"])
            assert answer(ben, method, path, used) == answer(ben, method, path, unused), (method, path)
    assert ann.get("/api/export").text.splitlines()[1:] == before


def test_only_the_owner_may_name_another_caller(any_server, name):
    ann, ben = any_server.client(name), any_server.client(f"ben-{name}")
    new_chat(ann, id="c")
    paths = ok(ann.get("/api/openapi.json"))["paths"]
    naming = [
        (method, re.sub(r"\{\w+\}", "c", path))
        for path, operations in paths.items()
        for method, operation in operations.items()
        if "caller" in [parameter["name"] for parameter in operation.get("parameters", ())]
    ]
    assert len(naming) > 30
    for method, path in naming:
        for named in (name, "nobody-at-all", "*", "owner"):
            refusal(ben.request(method, path, params={"caller": named}), 403, "forbidden")


def test_the_document_says_which_routes_need_a_token(any_server):
    for path, operations in ok(any_server.client().get("/api/openapi.json"))["paths"].items():
        for operation in operations.values():
            assert bool(operation["security"]) != bool(OPEN.fullmatch(path)), path
