"""Telling conversations apart: searching, projects, first words, and hits that go on."""

from tests.support.providers import call
from tests.support.server import new_chat, ok, refusal


def listed(client, field="id", **query):
    return [chat[field] for chat in ok(client.get("/api/conversations", params=query))["data"]]


def test_a_short_query_skips_the_random_parts_of_ids(ann):
    random = ["conv_" + "0642a" * 4 + "0000", "conv_" + "42" * 16, "claude:0d8a4242-1c3e-4b6f-9a77-5e2f0c9d1b34"]
    for id in [*random, "order-1042", "42" * 12]:
        new_chat(ann, id=id)
    new_chat(ann, id="t", name="Ticket 42")
    assert listed(ann, query="42") == ["t", "42" * 12, "order-1042"]
    assert listed(ann, query="CLAUDE") == listed(ann, query="0d8a4242") == [random[2]]
    assert listed(ann, query=random[0]) == [random[0]]


def test_the_first_words_obey_forgetting_erasure_and_the_wall(ann, owner, name):
    chat = new_chat(ann, "My locker code is 4471.  The shed\nneeds paint.", "Noted.", "word " * 50, "Yes.", "Last")
    first, _, second, *_ = (each["id"] for each in ok(ann.get(f"{chat}/messages"))["data"])

    def opening():
        (hit, *_) = ok(ann.post("/api/recall", json={"query": "Noted", "openings": True}))["data"]
        assert listed(ann, "opening") == [hit["conversation_opening"]] == [ok(ann.get(chat))["opening"]]
        assert listed(owner, "opening", caller=name, openings=True) == [hit["conversation_opening"]]
        return hit["conversation_opening"]

    assert opening() == "My locker code is 4471. The shed needs paint."
    assert listed(owner, "opening", caller=name) == [None]
    ok(ann.post("/api/forget", json={"text": "Locker code is 4471"}))
    assert opening() == "… The shed needs paint."
    ok(ann.post("/api/forget", json={"text": "The shed needs paint", "also": [first]}))
    assert opening() == "word " * 15 + "word…"
    ok(ann.delete(f"{chat}/messages/{second}"))
    assert opening() == "Last"
    ok(ann.post(f"{chat}/clear"))
    assert listed(ann, "opening") == [None]


def test_the_same_id_of_two_callers_does_not_share_its_first_words(ann, owner, name):
    new_chat(ann, "Hers", id=name)
    chat = new_chat(owner, "His", id=name)
    assert listed(owner, "opening", caller="*", query=name) == ["His", None]
    assert listed(owner, "opening", caller="*", query=name, openings=True) == ["His", None]
    assert ann.get("/api/conversations", params={"caller": "owner", "openings": True}).status_code == 403
    ok(owner.delete(chat))


def test_projects_are_listed_and_filtered_by(ann, ben, owner, name):
    for id, project in {"a": "web", "b": None, "c": "Zoo", "d": "web"}.items():
        new_chat(ann, id=id, project=project)
    new_chat(ben, project=name)
    assert ok(ann.get("/api/conversation_projects"))["data"] == ["web", "Zoo"]
    assert {"web", name} <= set(ok(owner.get("/api/conversation_projects?caller=*"))["data"])
    assert (listed(ann, project="web"), listed(ann, general=True)) == (["d", "a"], ["b"])
    refusal(ann.get("/api/conversations?general=true&project=web"), 400)


def test_recall_says_when_more_messages_match(ann):
    new_chat(ann, *(f"Invoice {number}" for number in range(5)))
    pages = [ok(ann.post("/api/recall", json={"query": "invoice", "limit": limit})) for limit in (4, 5)]
    assert [(len(page["data"]), page["has_more"]) for page in pages] == [(4, True), (5, False)]


def test_a_search_keeps_its_hits_in_an_archive_and_counts_those_that_are_gone(ann, provider):
    chat = new_chat(ann, "The kettle is steel.", "The kettle is new.")
    said = ok(ann.get(f"{chat}/messages"))["data"]
    provider.script(call("search_history", query="kettle"), "Steel.")
    ok(ann.post(f"{chat}/turns", json={"input": "What is it made of?"}))
    archive = ok(ann.post(f"{chat}/clear"))["archive"]["id"]

    def result():
        return next(each for each in ok(ann.get(f"{chat}/archives/{archive}"))["data"] if each["role"] == "tool")

    assert "is steel" in result()["text"] and "entries_gone" not in result()["notes"]
    ok(ann.delete(f"{chat}/messages/{said[0]['id']}"))
    assert "is steel" not in result()["text"] and result()["notes"]["entries_gone"] == 1


def test_one_sentence_is_readmitted_and_the_other_stays_withheld(ann):
    chat = new_chat(ann, "My locker code is 4471. The shed needs paint. My sister is called Ottilie.")
    for text in ("Locker code is 4471", "Sister is called Ottilie"):
        ok(ann.post("/api/forget", json={"text": text}))
    (message,) = ok(ann.get(f"{chat}/messages"))["data"]
    path, (code, sister) = f"{chat}/messages/{message['id']}/readmit", message["withheld_parts"]["text"]
    assert ok(ann.post(path, json={"spans": []})) == message
    assert ok(ann.post(path, json={"spans": [code]}))["withheld_parts"] == {"text": [sister]}
    prompt = str(ok(ann.post(f"{chat}/context"))["messages"])
    assert "4471" in prompt and "Ottilie" not in prompt
    refusal(ann.post(path, json={"spans": [code]}), 409, "conflict")
    assert not ok(ann.post(path, json={"spans": [sister]}))["withheld"]
