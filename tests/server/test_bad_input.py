"""Good requests with one value spoilt at a time. None may be a fault of the server's, or reach its log."""

import copy
import json
import random

import pytest

PRIVATE = "private-words"
ODD = [None, True, -1, 2**70, 1.5, float("nan"), "", " ", "\0", "\ud800", "é" * 300, PRIVATE, [], [None], [[]], {}]
ODD += [{"type": []}, {PRIVATE: PRIVATE}, "9999-12-31T23:59:59Z"]
TRIES = 40

ITEMS = [
    {
        "type": "message",
        "role": "user",
        "name": "Ann",
        "timestamp": 0,
        "content": [{"type": "input_text", "text": "a"}],
    },
    {"role": "assistant", "content": [{"type": "output_text", "text": "b", "annotations": []}]},
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {"type": "function_call", "call_id": "call_1", "name": "weather", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "call_1", "output": [{"type": "input_text", "text": "c"}]},
    {"role": "user", "content": [{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]},
]
TURN = {
    "model": "default",
    "instructions": PRIVATE,
    "tools": [{"type": "function", "name": "weather", "description": "d", "parameters": {"type": "object"}}],
    "tool_choice": {"type": "function", "name": "weather"},
    "conversation": {"id": "c"},
    "metadata": {"a": "b"},
    "temperature": 1,
    "stream": True,
}
NEW = {"messageId": "m", "contextId": "c", "role": "ROLE_USER", "parts": [{"text": PRIVATE}, {"data": {"a": 1}}]}
OLD = {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": PRIVATE}, {"kind": "data", "data": {}}]}
LISTING = {
    "contextId": "c",
    "pageSize": 5,
    "pageToken": "",
    "status": 3,
    "statusTimestampAfter": "2026-01-01T00:00:00Z",
}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
SAVE = {"name": "remember_fact", "arguments": {"text": PRIVATE, "reason": "r"}}
ENVELOPE = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
V1 = {"A2A-Version": "1.0"}
STATELESS = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "remember_fact"}


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


REQUESTS = {
    "response": ("responses", {"input": PRIVATE, **TURN}, {}),
    "response-input": ("responses", {"input": ITEMS}, {"x-stainless-retry-count": "1"}),
    "items": ("conversations/c/items", {"items": ITEMS}, {}),
    "send": ("a2a", rpc("SendMessage", message=NEW, configuration={"historyLength": 1}, metadata={"a": 1}), V1),
    "list": ("a2a", rpc("ListTasks", **LISTING), V1),
    "old-send": ("a2a", rpc("message/send", message=OLD, configuration={"historyLength": 1}, metadata={"a": 1}), {}),
    "old-stream": ("a2a", rpc("message/stream", message=OLD), {}),
    "initialize": ("mcp", rpc("initialize", **HELLO), {}),
    "tool": ("mcp", rpc("tools/call", **SAVE), {}),
    "stateless-tool": ("mcp", rpc("tools/call", **SAVE, _meta=ENVELOPE), STATELESS),
    "resource": ("mcp", rpc("resources/read", uri="keepmind://memory.md"), {}),
}


def places(value, path=()):
    yield path
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield from places(value[key], (*path, key))


def spoilt(body, path, odd):
    if not path:
        return odd
    changed = copy.copy(body)
    changed[path[0]] = spoilt(body[path[0]], path[1:], odd)
    return changed


@pytest.mark.parametrize("kind", REQUESTS)
def test_no_value_is_a_fault_of_the_servers(on_postgres, provider, ann, kind):
    route, good, headers = REQUESTS[kind]
    on_postgres.memory.caller(ann).conversations.open("c")
    client = on_postgres.client(ann)
    client.headers.update(
        {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"} | headers
    )
    first = client.post(f"/api/{route}", json=good)
    assert (first.status_code, '"error":{' in first.text) == (200, False), first.text
    every = [(path, odd) for path in places(good) for odd in ODD]
    bodies = [
        json.dumps(spoilt(good, *each)).encode() for each in random.Random(4).sample(every, min(TRIES, len(every)))
    ]
    faults = []
    for body in [*bodies, b"", b"{", b"\xff\xfe{", b"[" * 100]:
        answer = client.post(f"/api/{route}", content=body)
        if answer.status_code >= 500 or any(sign in answer.text for sign in ("-32603", '"server_error"')):
            faults.append((body, answer.text))
    assert faults == []
    assert client.get("/api/conversations/c/items?limit=100").status_code == 200
    assert PRIVATE not in on_postgres.log
