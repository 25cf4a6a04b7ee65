import pytest

from tests.support.server import new_chat, ok, refusal, texts_in


def test_a_fact_from_saving_to_forgetting(ann, name):
    fact = ok(ann.post("/api/facts", json={"text": "Uses pnpm", "reason": "said so", "topic": "Tools"}), 201)
    path = f"/api/facts/{fact['id']}"
    assert ok(ann.post("/api/facts", json={"text": "Uses pnpm"}), 200)["id"] == fact["id"]
    changed = ok(ann.patch(path, json={"text": "Uses bun", "reason": "switched", "if_revision": 1}))
    assert (changed["text"], changed["topic"], changed["revision"]) == ("Uses bun", "Tools", 2)
    refusal(ann.patch(path, json={"text": "Uses npm", "if_revision": 1}), 409, "conflict")
    assert ok(ann.patch(path, json={"topic": None, "pinned": True})).items() >= {"topic": None, "pinned": True}.items()

    history = ok(ann.get(f"{path}/history"))["data"]
    assert [(each["kind"], each["reason"], each["actor"]) for each in history[:2]] == [
        ("created", "said so", name),
        ("updated", "switched", name),
    ]
    assert [each["text"] for each in ok(ann.get("/api/facts", params={"as_of": history[0]["at"]}))["data"]] == [
        "Uses pnpm"
    ]

    assert ok(ann.delete(path, params={"reason": "asked"}))["previous_text"] == "Uses bun"
    refusal(ann.get(path), 404)
    assert [(each["kind"], each["reason"]) for each in ok(ann.get("/api/events"))["data"]] == [("deleted", "asked")]
    assert "bun" not in ann.get(f"{path}/history").text + ann.get("/api/events").text


def test_forgetting_with_sources_erases_the_messages(ann):
    chat = new_chat(ann, "My locker code is zebra-4417")
    source = ok(ann.get(f"{chat}/messages"))["first_id"]
    fact = ok(ann.post("/api/facts", json={"text": "Locker code is zebra-4417", "source": source}), 201)
    assert ok(ann.request("DELETE", f"/api/facts/{fact['id']}", json={"with_sources": True}))["erased"] == 1
    assert texts_in(ann, chat) == []


def test_facts_and_events_are_counted_searched_and_paged(ann):
    texts = ["Lives in Porto", "Has a cat", "Plays chess"]
    for text in texts:
        ok(ann.post("/api/facts", json={"text": text}), 201)
    found = ok(ann.get("/api/facts?query=cats"))
    assert ([each["text"] for each in found["data"]], found["count"], found["limit"]) == (["Has a cat"], 3, 100)
    first = ok(ann.get("/api/facts?limit=2"))
    rest = ok(ann.get("/api/facts", params={"after": first["last_id"]}))
    assert [each["text"] for each in first["data"] + rest["data"]] == texts
    assert (first["has_more"], rest["has_more"]) == (True, False)

    newest = ok(ann.get("/api/events?order=desc&limit=2"))
    older = ok(ann.get("/api/events", params={"before": newest["next_cursor"]}))
    assert [each["text"] for each in newest["data"] + older["data"]] == texts[::-1]


@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("😀 The Parcels arrived at the café.", "the parcel cafe", ["Parcels", "café"]),
        ("Policy POL-654245EF is well-known.", "POL-654245EF known", ["POL-654245EF", "known"]),
        ("Zahnarzttermin verschoben", "Wann ist mein Termin?", ["Zahnarzttermin"]),
        ("我在腾讯云上改了配置", "腾讯云 配置", ["腾讯云", "配置"]),
    ],
)
def test_recall_says_what_to_highlight(ann, text, query, marked):
    new_chat(ann, text, name="Notes")
    (hit,) = ok(ann.post("/api/recall", json={"query": query}))["data"]
    assert (hit["conversation_name"], hit["message"]["text"]) == ("Notes", text)
    assert [hit["excerpt"][start:end] for start, end in hit["highlights"]] == marked
    assert ok(ann.post("/api/recall", json={"query": query, "until": "2001-01-01"}))["data"] == []


def test_context_is_built_and_nothing_stored(ann):
    fact = ok(ann.post("/api/facts", json={"text": "Lives in Porto"}), 201)
    chat = new_chat(ann, "Hello", "Hi")
    context = ok(
        ann.post(f"{chat}/context", json={"text": "Where am I?", "max_tokens": 900, "instructions": "Be kind."})
    )
    assert context["messages"][0]["content"].startswith("Be kind.") and "Porto" in context["anthropic"]["system"]
    assert context["messages"][-1] == {"role": "user", "content": "Where am I?"}
    assert context["fact_ids"] == [fact["id"]] and 0 < context["tokens"] <= context["max_tokens"] == 900
    assert texts_in(ann, chat) == ["Hello", "Hi"]


def test_the_overview_holds_no_secret(ann, owner, server, provider):
    overview = ok(owner.get("/api/settings"))
    assert [model["id"] for model in overview["models"]] == ["default", "small"]
    learning = {"learn": "off", "learn_delay": 15, "allow_secrets": False}
    assert overview["facts"] == {"limit": 100, "scope": "caller", **learning} and overview["storage"]["location"]
    assert ok(ann.get("/api/settings"))["storage"]["location"] is None
    for secret in (provider.settings["api_key"], provider.url, "heron", "keepmind:"):
        assert secret not in str(overview)


def test_the_owner_erases_one_caller(ann, ben, owner, name):
    chats = [new_chat(client, "mine", id="c") for client in (ann, ben)]
    assert name in [each["id"] for each in ok(owner.get("/api/callers"))["data"]]
    ok(owner.delete(f"/api/callers/{name}"))
    refusal(ann.get(chats[0]), 404)
    assert texts_in(ben, chats[1]) == ["mine"]


def test_a_briefing_has_the_callers_own_memory_and_says_what_went_in(ann, ben):
    said = "Which trains go to Bruges? I am allergic to peanuts."
    chat = new_chat(ann, said)
    fact = ok(ann.post("/api/facts", json={"text": "Lives in Porto"}), 201)
    asked = {"text": "a satay recipe?", "max_tokens": 500, "timezone": "Europe/Lisbon"}
    briefing = ok(ann.post("/api/briefing", json=asked))
    assert "Lives in Porto" in briefing["text"] and "I am allergic to peanuts." in briefing["text"]
    first, second = briefing["parts"]
    assert (first["id"], second["kind"], said[slice(*second["span"])]) == (fact["id"], "statement", said[27:])
    assert "peanuts" not in ok(ann.post("/api/briefing", json=asked | {"exclude": [chat.rpartition("/")[2]]}))["text"]
    assert ok(ben.post("/api/briefing", json=asked))["text"] == ""
    assert refusal(ann.post("/api/briefing", json=asked | {"timezone": "Mars/Olympus"}), 400)["param"] == "timezone"
