"""The owner finds callers, and sees what the store has of each."""

from tests.support import shared
from tests.support.issuer import signed_in
from tests.support.server import InProcess, new_chat, ok, refusal


def test_callers_are_searched_paged_and_counted(server, owner, ann, name):
    others = [f"{name}/Élodie {number}%" for number in range(3)]
    for other in others:
        server.memory.caller(other).facts.add("Likes tea")
    new_chat(ann, "Hello")
    first = ok(owner.get("/api/callers", params={"query": f"{name}/éLO", "limit": 2}))
    rest = ok(owner.get("/api/callers", params={"query": f"{name}/éLO", "limit": 2, "after": first["last_id"]}))
    assert [each["id"] for each in first["data"] + rest["data"]] == others
    assert (first["has_more"], rest["has_more"], rest["data"][0]["last_active_at"]) == (True, False, None)
    details = ok(owner.get(f"/api/callers/{name}"))
    assert [details[key] for key in ("conversations", "facts", "tokens")] == [1, 0, 1] and details["last_active_at"]
    refusal(owner.get(f"/api/callers/nobody-{name}"), 404)
    for path in ("/api/callers", f"/api/callers/{name}"):
        refusal(ann.get(path), 403)


def test_a_companys_subject_finds_its_caller(tmp_path, request):
    issuer = shared.issuer(request)
    with InProcess(tmp_path / "m.db", {"recall": {"encoder": "none"}, "server": {"oidc": issuer.settings}}) as server:
        ann = signed_in(server, issuer.token("ann@example.com"))
        new_chat(ann, "Hello")
        new_chat(server.client("ben"), "Hello")
        found = ok(server.client().get("/api/callers", params={"query": "ann@example.com"}))["data"]
        assert [each["id"] for each in found] == [ok(ann.get("/api/me"))["caller"]]
