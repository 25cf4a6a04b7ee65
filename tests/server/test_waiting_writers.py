"""The test's own process makes the slow write, as another node would. The writes that wait for it go to the server."""

import contextlib
import http.client
import json
import secrets

from tests.support.server import new_chat, ok, texts_in

# More than a server has connections, or threads at work.
MANY = 45
SPEAKING_MCP = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def writes(caller, number):
    """For each front, the path and the body of a request that writes."""
    text, rpc = f"Owns ticket {number}", {"jsonrpc": "2.0", "id": number}
    item = {"role": "user", "content": text}
    said = {"kind": "message", "messageId": f"m{number}", "role": "user", "parts": [{"kind": "text", "text": text}]}
    remember = {"name": "remember_fact", "arguments": {"text": text, "reason": "said so"}}
    appended = {"operation": "messages.append", "arguments": {"caller": caller, "id": "c", "messages": [item]}}
    return {
        "remote": ("/remote/call", appended | {"key": secrets.token_hex(32)}),
        "rest": ("/conversations/c/messages", {"messages": [item | {"timestamp": 1_700_000_000}]}),
        "items": ("/conversations/c/items", {"items": [item]}),
        "turns": (f"/conversations/t{number}/turns", {"input": text}),
        "responses": ("/responses", {"input": text}),
        "completions": ("/chat/completions", {"model": "default", "messages": [item], "store": True}),
        "a2a": ("/a2a", rpc | {"method": "message/send", "params": {"message": said}}),
        "mcp": ("/mcp", rpc | {"method": "tools/call", "params": remember}),
    }


@contextlib.contextmanager
def sent(server, requests):
    """Send each `(headers, path, body)` on a connection of its own. When the block ends, all must succeed."""
    with contextlib.ExitStack() as stack:
        connections = []
        for headers, path, body in requests:
            connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=100)
            connections.append(stack.enter_context(contextlib.closing(connection)))
            connection.request("POST", f"/api{path}", json.dumps(body), headers | SPEAKING_MCP)
        yield
        for connection in connections:
            answer = connection.getresponse()
            body = json.loads(answer.read())
            assert answer.status < 300 and not body.get("error") and '"isError": true' not in json.dumps(body), body


def assert_served(client, chat, *, may_write):
    # Several times, so that the server has got to every waiting request.
    for _ in range(5):
        ok(client.get("/api/health", timeout=20))
        assert texts_in(client, chat) == ["The walrus sleeps"]
        assert len(ok(client.post("/api/recall", json={"query": "walrus"}))["data"]) == 1
        if may_write:
            new_chat(client, "Hello")


def test_writes_that_wait_on_every_front_hold_up_no_other_caller(server, ann, ben):
    other, headers = server.client(ben), server.headers(ann)
    chat = new_chat(other, "The walrus sleeps")
    for id in ("c", "t0", "t1", "t2"):
        server.memory.caller(ann).conversations.open(id)
    requests = [writes(ann, number)["rest"] for number in range(3, MANY)]
    requests += [each for number in range(3) for each in writes(ann, number).values()]
    with contextlib.ExitStack() as waiting, server.memory.db.write(ann):
        waiting.enter_context(sent(server, [(headers, *each) for each in requests]))
        assert_served(other, chat, may_write=not server.memory.db.is_sqlite)
        assert server.memory.caller(ann).conversations.get("c").message_count == 0
    assert server.memory.caller(ann).conversations.get("c").message_count == MANY + 6


def test_many_callers_who_wait_for_another_node_hold_up_no_other(on_postgres, ann, ben):
    other, names = on_postgres.client(ben), [f"{ann}-{number}" for number in range(MANY)]
    chat = new_chat(other, "The walrus sleeps")
    requests = [(on_postgres.headers(name), "/facts", {"text": "Uses pnpm"}) for name in names]
    with contextlib.ExitStack() as waiting, on_postgres.memory.db.write(ann) as tx:
        for name in names:
            tx.lock(name)
        waiting.enter_context(sent(on_postgres, requests))
        assert_served(other, chat, may_write=True)
    assert {len(on_postgres.memory.caller(name).facts.list()) for name in names} == {1}
