from tests.support.forgetting import MARKER
from tests.support.server import new_chat, ok, refusal, texts_in

TOLD, NEAR = "I live in Lisbon.", "My sister's wedding is in Lisbon in June."
RULES = {"role": "user", "content": "Give no refunds. Reply in English.", "timestamp": "2026-03-02T08:00:00Z"}


def withheld(client, chat):
    found = ok(client.get(f"{chat}/messages"))["data"]
    return [each["text"][start:end] for each in found for start, end in each["withheld_parts"].get("text", [])]


def test_a_preview_a_choice_and_an_undo(ann):
    chat = new_chat(ann, f"The shed needs paint. {TOLD}", "Noted.", f"{NEAR} I need a suit.")
    fact = f"/api/facts/{ok(ann.post('/api/facts', json={'text': 'Lives in Lisbon'}), 201)['id']}"
    preview = ok(ann.get(f"{fact}/preview_forget"))
    [told], [near] = preview["told"], preview["possible"]
    assert (told["sentences"], near["sentences"], withheld(ann, chat)) == ([TOLD], [NEAR], [])
    whole = ok(ann.get(f"{fact}/preview_forget?with_sources=true"))
    assert whole["told"][0]["sentences"] == [told["message"]["text"]]

    refusal(ann.delete(fact, params={"also": "msg_unknown"}), 404)
    assert ok(ann.delete(fact, params={"also": near["message_id"], "keep": told["message_id"]}))["withheld"] == 1
    assert withheld(ann, chat) == [NEAR]
    assert (
        ok(ann.post("/api/recall", json={"query": "suit"}))["data"][0]["message"]["text"] == f"{MARKER} I need a suit."
    )
    assert ok(ann.post(f"{chat}/messages/{near['message_id']}/readmit"))["withheld"] is False
    assert withheld(ann, chat) == []
    refusal(ann.get(fact), 404)


def test_a_part_of_a_fact_is_kept(ann):
    id = ok(ann.post("/api/facts", json={"text": "Prefers TypeScript and pnpm"}), 201)["id"]
    rest = ok(ann.request("DELETE", f"/api/facts/{id}", json={"remainder": "Prefers TypeScript"}))["remainder_id"]
    assert ok(ann.get(f"/api/facts/{rest}"))["text"] == "Prefers TypeScript"


def test_what_was_never_saved_is_forgotten_and_a_copy_keeps_it_withheld(ann):
    chat, copy, asked = new_chat(ann, f"The shed needs paint. {TOLD}"), new_chat(ann), {"text": "Lives in Lisbon"}
    assert [each["sentences"] for each in ok(ann.post("/api/preview_forget", json=asked))["told"]] == [[TOLD]]
    assert ok(ann.post("/api/forget", json=asked))["withheld"] == 1
    ok(ann.post(f"{copy}/messages", json={"messages": ok(ann.get(f"{chat}/messages"))["data"]}), 201)
    assert withheld(ann, copy) == withheld(ann, chat) == [TOLD]
    hits = ann.post("/api/recall", json={"query": "shed in Lisbon"})
    assert len(ok(hits)["data"]) == 2 and "Lisbon" not in hits.text
    assert ok(ann.post("/api/forget", json=asked | {"with_sources": True}))["erased"] == 2
    assert texts_in(ann, chat) == []
    refusal(ann.post("/api/forget", json={"text": " "}), 400)


def test_messages_are_marked_as_preloaded_only_when_asked(ann):
    marked, plain = new_chat(ann), new_chat(ann)
    for chat, body in ((marked, {"preloaded": True}), (plain, {})):
        [stored] = ok(ann.post(f"{chat}/messages", json={"messages": [RULES], **body}), 201)["inserted"]
        assert stored["preloaded"] is (chat == marked)
    ok(ann.post("/api/forget", json={"text": "Reply in English"}))
    assert (withheld(ann, marked), withheld(ann, plain)) == ([], ["Reply in English."])
