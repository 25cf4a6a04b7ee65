"""Projects, metadata, expiry and common facts over HTTP."""

import json

import pytest

from tests.support.clock import in_days
from tests.support.programs import wait_for
from tests.support.server import InProcess, new_chat, ok, refusal

QUIET = {"recall": {"encoder": "none"}}


def save(client, text, params=None, **fields):
    return ok(client.post("/api/facts", params=params, json={"text": text, **fields}), 201)


def listed(client, **query):
    return [fact["text"] for fact in ok(client.get("/api/facts", params=query))["data"]]


def test_projects(ann, provider):
    web = new_chat(ann, "The build needs vite", project="web")
    engine = new_chat(ann, "The build needs cargo", project="engine")
    save(ann, "Builds at night")
    fact = save(ann, "Builds with vite", project="web")
    save(ann, "Builds with cargo", project="engine")
    assert len(listed(ann)) == 3
    assert listed(ann, project="web") == ["Builds at night", "Builds with vite"]
    assert ok(ann.get("/api/facts", params={"project": "web"}))["count"] == 1
    ok(ann.post(f"{web}/turns", json={"input": "How do I build?"}))
    for answer in (
        provider.requests[-1].messages,
        ok(ann.get("/api/facts", params={"project": "web", "query": "builds"})),
        ok(ann.post("/api/briefing", json={"text": "How do I build?", "project": "web"})),
        ok(ann.post("/api/recall", json={"query": "build", "project": "web"})),
        ok(ann.post(f"{web}/context", json={"text": "How do I build?", "recall": "caller"})),
    ):
        assert ("vite" in repr(answer), "cargo" in repr(answer)) == (True, False)
    assert [each["project"] for each in ok(ann.get("/api/conversations?project=web"))["data"]] == ["web"]
    assert ok(ann.patch(engine, json={"name": "Rust"}))["project"] == "engine"
    assert ok(ann.patch(engine, json={"project": None}))["project"] is None
    assert ok(ann.patch(f"/api/facts/{fact['id']}", json={"pinned": True}))["project"] == "web"
    ok(ann.patch(f"/api/facts/{fact['id']}", json={"project": None}))
    assert [each["project"] for each in ok(ann.get(f"/api/facts/{fact['id']}/history"))["data"]] == ["web", "web", None]
    assert refusal(ann.post("/api/facts", json={"text": "Lost", "project": ""}), 400)["param"] == "project"


def test_a_list_names_the_callers_projects_and_can_hold_one_alone(ann, ben):
    save(ann, "Builds at night")
    save(ann, "Builds with vite", project="web")
    save(ben, "Builds with cargo", project="engine")
    assert ok(ann.get("/api/facts", params={"query": "night", "limit": 1}))["projects"] == ["web"]
    assert listed(ann, alone=True) == ["Builds at night"]
    assert listed(ann, alone=True, project="web", query="builds") == ["Builds with vite"]


def test_an_update_says_that_it_joined_two_facts_and_events_say_what_changed(ann):
    save(ann, "Builds with vite", pinned=True)
    path = f"/api/facts/{save(ann, 'Builds with vite', project='web')['id']}"
    assert ok(ann.patch(path, json={"topic": "Tools"}))["joined"] is False
    assert ok(ann.patch(path, json={"project": None}))["joined"] is True
    ok(ann.patch(path, json={"expires_at": "2999-01-02T03:04:05Z"}))
    assert [each["changed"] for each in ok(ann.get(f"{path}/history"))["data"][-2:]] == [
        [{"name": "project", "before": "web", "after": None}],
        [{"name": "expires_at", "before": None, "after": "2999-01-02T03:04:05Z"}],
    ]
    ok(ann.delete(path))
    assert "Tools" not in ann.get("/api/events").text


@pytest.mark.parametrize("project", [None, "web"])
def test_mcp_works_in_the_project_of_its_address(ann, project):
    def ask(method, **params):
        call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        query = {"project": project} if project else {}
        return ok(ann.post("/api/mcp", params=query, json=call, headers={"accept": "application/json"}))["result"]

    save(ann, "Builds with cargo", project="engine")
    ask("tools/call", name="remember_fact", arguments={"text": "Builds with vite"})
    assert ok(ann.get("/api/facts"))["data"][-1]["project"] == project
    for answer in (ask("tools/call", name="search_facts"), ask("resources/read", uri="keepmind://memory.md")):
        assert ("vite" in repr(answer), "cargo" in repr(answer)) == (True, False)
    ok(ann.put("/api/memory.md", content=answer["contents"][0]["text"]))
    assert len(listed(ann)) == 2


def test_metadata_expiry_and_sweep(ann, owner):
    save(ann, "Lives in Oslo")
    fact = save(ann, "Is in Rome", metadata={"trip": 7}, expires_at="2999-01-01T10:00:00Z")
    assert (fact["metadata"], fact["expires_at"]) == ({"trip": 7}, "2999-01-01T10:00:00Z")
    assert listed(ann, metadata=json.dumps({"trip": 7})) == ["Is in Rome"]
    assert "Oslo" not in ok(ann.post("/api/briefing", json={"text": "Where am I?", "metadata": {"trip": 7}}))["text"]
    for bad in ("trip=7", "[7]"):
        assert refusal(ann.get("/api/facts", params={"metadata": bad}), 400)["param"] == "metadata"
    path = f"/api/facts/{fact['id']}"
    assert ok(ann.patch(path, json={"expires_at": None}))["expires_at"] is None
    ok(ann.patch(path, json={"expires_at": 1_000_000}))
    assert listed(ann) == ["Lives in Oslo"]
    refusal(ann.get(path), 404)
    refusal(ann.post("/api/sweep"), 403)
    assert ok(owner.post("/api/sweep"))["object"] == "sweep"
    assert [each["reason"] for each in ok(ann.get(f"{path}/history"))["data"]] == ["It expired"]


def test_a_server_sweeps_by_itself(db):
    with InProcess(db, QUIET | {"server": {"sweep_seconds": 0.1}}) as server:
        facts = server.memory.caller("ann").facts
        for number in (1, 2):
            facts.add("Is in Rome", expires_at=in_days(-1))
            wait_for(lambda: len(facts.events()) == number)  # noqa: B023
        assert server.memory.sweep().facts == 0


def test_common_facts(db):
    common = {"scope": "common"}
    with InProcess(db, QUIET) as server:
        owner, ann = server.client(), server.client("ann")
        fact = save(owner, "Refunds take 30 days", common, reason="decided by legal")
        path = f"/api/facts/{fact['id']}"
        assert (fact["common"], listed(ann, **common), listed(ann), listed(owner)) == (True, [fact["text"]], [], [])
        assert fact["text"] in ok(ann.post("/api/briefing", json={"text": "A refund?"}))["text"]
        assert "legal" not in ann.get("/api/events", params=common).text
        document = ann.get("/api/memory.md", params=common).text.replace("30 days", "14 days")
        for method, target, body in [
            ("POST", "/api/facts", {"text": "Refunds are free"}),
            ("PATCH", path, {"text": "Refunds are free"}),
            ("DELETE", path, None),
            ("PUT", "/api/memory.md", {"markdown": document}),
        ]:
            assert refusal(ann.request(method, target, params=common, json=body), 403)["param"] == "scope"
        refusal(ann.delete(path), 404)
        assert refusal(owner.post("/api/facts?scope=comon", json={"text": "Lost"}), 400)["param"] == "scope"
        ok(owner.put("/api/memory.md", params=common, content=document))
        assert [each["text"][-7:] for each in ok(owner.get(f"{path}/history", params=common))["data"]] == [
            "30 days",
            "14 days",
        ]
        ok(owner.get(f"{path}/preview_forget", params=common))
        ok(owner.delete(path, params=common))
        assert listed(ann, **common) == []
