from tests.support.programs import wait_for
from tests.support.providers import Fail, Hang, call
from tests.support.server import events_of, new_chat, ok, refusal, streaming_turn, texts_in


def test_a_streamed_turn_tells_what_happens(ann, provider):
    provider.script(call("remember_fact", text="Uses bun", reason="said so"), "**Saved** it.")
    with ann.stream("POST", "/api/conversations/new%2F1/turns", json={"input": "I use bun", "stream": True}) as stream:
        events = list(events_of(stream))
    kinds = [kind for kind in dict.fromkeys(event["type"] for event in events) if kind != "context.usage"]
    assert (kinds[0], kinds[-1]) == ("turn.started", "turn.finished")
    assert {*kinds[1:-1]} == {"tool.started", "tool.finished", "memory.changed", "text.delta"}
    reply = events[-1]["reply"]
    assert "".join(event["text"] for event in events if event["type"] == "text.delta") == reply["text"]
    assert reply["messages"][-1]["html"] == "<p><strong>Saved</strong> it.</p>\n"
    assert [change["text"] for change in reply["memory_changes"]] == ["Uses bun"]
    assert ok(ann.get("/api/conversations/new%2F1/turns"))["data"] == [reply["turn"]]
    *_, last = (event for event in events if event["type"] == "context.usage")
    assert ok(ann.get("/api/conversations/new%2F1/usage"))["tokens"] == last["tokens"] > 0


def test_a_dropped_connection_loses_nothing(ann, provider):
    provider.script(Hang("One", then=" two."))
    with streaming_turn(ann, chat := new_chat(ann), "Count"):
        pass
    busy = ann.post(f"{chat}/turns", json={"input": "Again"})
    assert refusal(busy, 409, "busy") and refusal(ann.post(f"{chat}/clear"), 409, "busy")
    provider.release()
    wait_for(lambda: ok(ann.get(chat))["running_turn"] is None)
    assert ok(ann.post(f"{chat}/turns", json={"input": "Next"}))["status"] == "completed"
    assert texts_in(ann, chat) == ["Count", "One two.", "Next", "OK"]


def test_a_failing_model_is_a_502_and_the_input_is_kept_once(ann, provider):
    provider.script(Fail(500), Fail(500))
    chat = new_chat(ann)
    failed = ann.post(f"{chat}/turns", json={"input": "Hello"})
    assert refusal(failed, 502, "model_error") and failed.headers["x-should-retry"] == "false"
    with ann.stream("POST", f"{chat}/turns", json={"input": "Hello", "stream": True}) as stream:
        assert list(events_of(stream))[-1]["error"]["code"] == "model_error"
    ok(ann.post(f"{chat}/turns", json={"input": "Hello"}))
    assert texts_in(ann, chat) == ["Hello", "OK"]


def test_a_refused_turn_leaves_no_conversation(ann):
    for wrong in ({"channel": "radio"}, {"model": "other"}, {"input": "x" * (2**20 + 1)}):
        refusal(ann.post("/api/conversations/fresh/turns", json={"input": "Hi", **wrong}), 400)
    assert ok(ann.get("/api/conversations"))["data"] == []


def test_what_the_model_saw_shows_old_text_but_nothing_forgotten(ann):
    town, pet = (ok(ann.post("/api/facts", json={"text": text}), 201) for text in ("Lives in Porto", "Has a gecko"))
    # It ends on another subject, or the summarised lines would all come back as excerpts.
    chat = new_chat(ann, *(f"Line {number} of a long talk." for number in range(40)), "Goodbye", "Bye")
    before = ok(ann.get(f"{chat}/usage"))["tokens"]
    summary_id = ok(ann.post(f"{chat}/compact"))["summary_id"]
    assert ok(ann.get(f"{chat}/usage"))["tokens"] < before
    (summary,) = ok(ann.get(f"{chat}/summaries"))["data"]
    turn = ok(ann.post(f"{chat}/turns", json={"input": "What was line 3?"}))["turn"]

    ok(ann.patch(f"/api/facts/{town['id']}", json={"text": "Lives in Faro"}))
    ok(ann.delete(f"/api/facts/{pet['id']}"))
    ok(ann.post(f"{chat}/clear"))
    seen = ok(ann.get(f"/api/turns/{turn['id']}/context"))
    assert ([fact["text"] for fact in seen["facts"]], seen["facts_gone"]) == (["Lives in Porto"], 1)
    assert seen["summary"] == summary and summary["id"] == summary_id and seen["messages_left_out"] > 0
    assert "Line 3 of a long talk." in [excerpt["text"] for excerpt in seen["excerpts"]]
    assert ok(ann.get(f"{chat}/usage"))["tokens"] < turn["context"]["tokens"]


def test_the_tokens_channel_wins_over_the_requests(any_server, provider, name):
    def tools(client, **asked):
        ok(client.post("/api/conversations/c/turns", **{"json": {"input": "Hi"}, **asked}))
        return sorted(provider.requests[-1].tools)

    free, held = any_server.client(name), any_server.client(name, channel="voice")
    assert len(tools(free)) == 6
    for asked in (
        {"json": {"input": "Hi", "channel": "text"}},
        {"headers": {"X-Keepmind-Channel": "text"}},
        {"params": {"channel": "text"}},
    ):
        assert tools(free, **asked) == ["remember_fact", "search_facts"]
        assert tools(held, **asked) == ["search_facts"]


def test_the_owner_manages_a_customers_conversation_but_never_speaks_in_it(ann, owner, name, provider):
    chat, theirs = new_chat(ann, "My card ends in 4417", id=f"ticket-{name}"), {"caller": name}
    ok(ann.post("/api/facts", json={"text": "Has a gecko"}), 201)
    ok(owner.post(chat, params=theirs, json={"name": "Card"}))
    note = {"role": "assistant", "content": "Noted", "timestamp": "2026-03-02T08:00:00Z"}
    ok(owner.post(f"{chat}/messages", params=theirs, json={"messages": [note]}), 201)
    assert ok(ann.get(chat))["name"] == "Card"

    ok(owner.post(f"{chat}/turns", params=theirs, json={"input": "What does the card end in?"}))
    assert "4417" not in provider.requests[-1].text and "gecko" not in provider.requests[-1].text
    assert texts_in(owner, chat, **theirs) == texts_in(ann, chat) == ["My card ends in 4417", "Noted"]
    assert texts_in(owner, chat) == ["What does the card end in?", "OK"]
