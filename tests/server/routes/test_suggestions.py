from tests.support.programs import wait_for
from tests.support.server import InProcess, new_chat, ok, refusal
from tests.support.suggestions import proposing

SAID = ["I'm allergic to peanuts.", "I live in Lisbon.", "I have two cats.", "I prefer tea.", "I work as a nurse."]


def test_listing_accepting_and_dismissing(ann, ben):
    new_chat(ann, " ".join(SAID))
    first = ok(ann.get("/api/suggestions?limit=2"))
    rest = ok(ann.get("/api/suggestions", params={"before": first["last_id"]}))
    found = [*first["data"], *rest["data"]][::-1]
    assert ([each["source"]["sentence"] for each in found], first["total"], first["has_more"]) == (SAID, 5, True)
    nuts, home, cats, tea, job = (each["id"] for each in found)

    refusal(ben.post("/api/suggestions/accept", json={"ids": [nuts]}), 404)
    refusal(ann.post(f"/api/suggestions/{nuts}/accept", json={"text": " "}), 400)
    assert ok(ann.post(f"/api/suggestions/{nuts}/accept", json={"text": "Avoids nuts"}))["text"] == "Avoids nuts"
    assert ok(ann.post(f"/api/suggestions/{home}/accept"))["text"] == SAID[1]
    assert ok(ann.post("/api/suggestions/accept", json={"ids": [cats]}))["data"][0]["text"] == SAID[2]
    assert ok(ann.delete(f"/api/suggestions/{tea}"))["deleted"]
    assert ok(ann.post("/api/suggestions/dismiss", json={"ids": [job]})) == {"dismissed": 1}
    assert (ok(ann.get("/api/suggestions"))["data"], len(ok(ann.get("/api/facts"))["data"])) == ([], 3)


def test_learning_on_demand_obeys_the_tokens_channel(server, ann, name, provider):
    chat = new_chat(ann, SAID[1])
    provider.learn = proposing(("Lives in Lisbon", SAID[1]), ("Is rich", "never said"))
    refusal(server.client(name, "voice").post(f"{chat}/learn"), 409)
    learnt = ok(ann.post(f"{chat}/learn"))
    assert (learnt["messages"], len(learnt["dropped"]), learnt["usage"]["output_tokens"]) == (1, 1, 7)
    assert ok(ann.get("/api/suggestions"))["data"] == learnt["suggestions"]
    assert ok(ann.post(f"{chat}/learn", json={"mode": "save"}))["messages"] == 0


def test_a_server_learns_in_the_background_and_counts_the_tokens(db, provider):
    settings = {
        "model": provider.settings,
        "recall": {"encoder": "none"},
        "facts": {"learn": "save", "learn_delay": 0},
        "agent": {"name_conversations": False},
        "server": {"daily_tokens": {"caller": 200_000}, "rate_limit": 0},
    }
    provider.learn, provider.reported_tokens = proposing(("Lives in Lisbon", SAID[1])), 150_000
    with InProcess(db, settings) as server:
        ann = server.client("ann")
        ok(ann.post("/api/conversations/c/turns", json={"input": SAID[1]}))
        assert wait_for(lambda: ok(ann.get("/api/facts"))["data"])[0]["text"] == "Lives in Lisbon"
        refusal(ann.post("/api/conversations/c/learn"), 429)
