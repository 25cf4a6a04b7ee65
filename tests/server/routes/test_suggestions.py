from tests.support.server import new_chat, ok, refusal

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
