from tests.support.forgetting import MARKER
from tests.support.server import new_chat, ok, refusal

HISTORY = [{"type": "human", "content": "I live in Lisbon. Find a gym."}, {"type": "ai", "content": "Found one."}]


def test_a_history_is_recorded_once_and_comes_back_masked(ann):
    chat = new_chat(ann)
    inserted = ok(ann.post(f"{chat}/record", json={"history": HISTORY}))["inserted"]
    assert [each["role"] for each in inserted] == ["user", "assistant"]
    fact = ok(ann.post("/api/facts", json={"text": "Lives in Lisbon"}), 201)
    ok(ann.delete(f"/api/facts/{fact['id']}"))
    masked = ok(ann.post(f"{chat}/masked", json={"history": HISTORY}))["history"]
    assert [each["content"] for each in masked] == [f"{MARKER} Find a gym.", "Found one."]
    again = ok(ann.post(f"{chat}/record", json={"history": HISTORY[:1], "rewind": True}))
    assert (again["inserted"], again["replaced"], again["history"]) == ([], 1, masked[:1])
    assert ok(ann.get(f"{chat}/archives/replaced"))["data"][0]["text"] == "Found one."
    refusal(ann.post(f"{chat}/record", json={"history": [{"type": "remark"}]}), 400)
