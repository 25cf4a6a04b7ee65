"""Small things that each protocol's specification asks for."""

import pytest

from tests.support.providers import Fail

ACCEPT = {"Accept": "application/json, text/event-stream"}


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@pytest.mark.parametrize(("path", "call"), [("/api/a2a", rpc("tasks/get", id="x")), ("/api/mcp", rpc("tools/list"))])
def test_a_slash_at_the_end_of_the_address_changes_nothing(on_sqlite, ann, path, call):
    client = on_sqlite.client(ann)
    plain, slashed = (client.post(path + end, json=call, headers=ACCEPT) for end in ("", "/"))
    assert (slashed.status_code, slashed.json()) == (200, plain.json())
    assert client.post(f"{path}/", json=call, headers={"Authorization": "Bearer no"}).status_code == 401


def test_the_agent_card_can_be_cached(on_sqlite, ann):
    client, path = on_sqlite.client(ann), "/.well-known/agent-card.json"
    first = client.get(path)
    assert first.headers["cache-control"] == "max-age=300"
    again = client.get(path, headers={"If-None-Match": f'"old", W/{first.headers["etag"]}'})
    assert (again.status_code, again.content, again.headers["etag"]) == (304, b"", first.headers["etag"])
    assert client.get(path, headers={"If-None-Match": '"old"'}).json() == first.json()


def test_mcp_refuses_a_foreign_origin(on_sqlite, ann):
    def status(**headers):
        return on_sqlite.client(ann).post("/api/mcp", json=rpc("tools/list"), headers=ACCEPT | headers).status_code

    assert [status(), status(Origin=on_sqlite.url), status(Origin="https://shop.example")] == [200] * 3
    assert [status(Origin=each) for each in ("https://other.example", "null", "http://localhost:1", "")] == [403] * 4
    assert status(Origin="http://other.example", Host="other.example") == 403


def test_an_unknown_mcp_tool_is_a_protocol_error(on_sqlite, ann):
    answer = on_sqlite.client(ann).post("/api/mcp", json=rpc("tools/call", name="teleport"), headers=ACCEPT).json()
    assert answer["error"]["code"] == -32602 and "teleport" in answer["error"]["message"]


@pytest.mark.parametrize("step", ["Hello", Fail(500)])
def test_a_responses_stream_ends_with_done(on_sqlite, provider, ann, step):
    provider.script(step)
    text = on_sqlite.client(ann).post("/api/responses", json={"input": "Hi", "stream": True}).text
    assert text.endswith("}\n\ndata: [DONE]\n\n")
