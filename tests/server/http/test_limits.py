import http.client
import json
import socket

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from keepmind import limits
from keepmind.server import Tokens, create_app
from tests.support.server import new_chat, ok, refusal, texts_in

JSON = {"Content-Type": "application/json"}
MESSAGE = {"role": "user", "content": "x", "timestamp": "2026-03-02T08:00:00Z"}
MEGABYTE = 2**20


def too_large(message):
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": "limit_exceeded"}
    return json.dumps({"error": error}, separators=(",", ":")).encode()


@pytest.fixture
def client(any_server, name):
    return any_server.client(name)


@pytest.mark.parametrize("path", ["/api/facts", "/api/responses", "/api/a2a", "/api/mcp", "/api/auth/verify"])
@pytest.mark.parametrize("declared", [True, False])
def test_a_body_is_refused_at_the_limit_before_it_ends(any_server, name, path, declared):
    framing = f"Content-Length: {160 * MEGABYTE}" if declared else "Transfer-Encoding: chunked"
    token = any_server.token(name)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n{framing}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", any_server.port), timeout=60) as connection:
        connection.sendall(head.encode())
        for _ in range(0 if declared else 17):
            connection.sendall(b"100000\r\n" + b" " * MEGABYTE + b"\r\n")
        assert connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 413"
        with http.client.HTTPResponse(connection) as answer:
            answer.begin()
            size = "16 KB" if path == "/api/auth/verify" else "16 MB"
            assert answer.read() == too_large(f"The request's body is larger than the limit of {size}.")
            assert (answer.headers["content-type"], answer.headers["x-should-retry"]) == ("application/json", "false")


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("kind", ["text/markdown", "multipart/form-data; boundary=x"])
def test_an_import_has_its_own_limit(open_memory, tmp_path, monkeypatch, kind, declared):
    monkeypatch.setattr(limits, "IMPORT_BYTES", 100)
    memory, body = open_memory(tmp_path / "m.db"), b" " * 101
    headers = {"Authorization": f"Bearer {Tokens(memory).issue('ann')}", "Content-Type": kind}
    with TestClient(create_app(memory), headers=headers) as client:
        answer = client.post("/api/import", content=body if declared else iter([body]))
        refusal(client.post("/api/import?caller=ben", content=body), 403)
    assert answer.status_code == 413
    assert answer.content == too_large("The file is past the import limit of 0 GB. Import it in parts.")


def test_a_missing_token_is_reported_before_a_large_body(any_server):
    refusal(any_server.client(None).post("/api/facts", content=b" " * (16 * MEGABYTE + 1)), 401)


def test_the_lower_limit_of_an_application_that_mounts_ours_holds(open_memory, tmp_path):
    memory, site = open_memory(tmp_path / "m.db"), FastAPI(max_body_size=100)
    site.mount("/memory", create_app(memory))
    with TestClient(site, headers={"Authorization": f"Bearer {Tokens(memory).issue('ann')}"}) as client:
        assert client.post("/memory/api/facts", json={"text": "x" * 100}).status_code == 413
    assert memory.caller("ann").facts.list() == []


def test_an_ordinary_client_can_read_the_refusal(client):
    error = refusal(client.post("/api/facts", content=b" " * (16 * MEGABYTE + 1), headers=JSON), 413, "limit_exceeded")
    assert "16 MB" in error["message"]
    ok(client.post("/api/facts", content=b'{"text": "Fits"}'.ljust(16 * MEGABYTE), headers=JSON), 201)


def test_each_limit_is_named_and_nothing_is_stored(client):
    chat = new_chat(client)
    for path, body, named in [
        (f"{chat}/messages", {"messages": [MESSAGE] * 1001}, "1,000"),
        (f"{chat}/messages", {"messages": [MESSAGE, MESSAGE | {"content": "x" * 10 * MEGABYTE}]}, "1 MB"),
        ("/api/conversations", {"items": [MESSAGE] * 10_000}, "1,000"),
        ("/api/conversations", {"name": "n" * 1280}, "128"),
        ("/api/conversations", {"id": "n" * 2560}, "256"),
        (f"{chat}/messages", {"messages": [[]] * 500_000}, "500,000"),
        ("/api/facts", {"text": "f" * 20_000}, "2,000"),
    ]:
        assert named in refusal(client.post(path, json=body), 400, "limit_exceeded")["message"]
    assert texts_in(client, chat) == ok(client.get("/api/facts"))["data"] == []
    assert len(ok(client.get("/api/conversations"))["data"]) == 1
    assert len(ok(client.post(f"{chat}/messages", json={"messages": [MESSAGE] * 1000}), 201)["inserted"]) == 1000


def test_nesting_is_limited_but_brackets_in_text_are_not(client):
    def nested(depth):
        return '{"name":"\\\\","metadata":{"a":' + "[" * (depth - 2) + "]" * (depth - 2) + "}}"

    ok(client.post("/api/conversations", content=nested(64), headers=JSON), 201)
    for depth in (65, 640, 1_000_000):
        assert "64" in refusal(client.post("/api/conversations", content=nested(depth), headers=JSON), 400)["message"]
    ok(client.post("/api/facts", json={"text": '\\"' + "[{" * 200}), 201)


@pytest.mark.parametrize("path", ["/api/a2a", "/api/mcp", "/api/conversations"])
def test_nesting_cannot_hide_in_another_encoding(client, path):
    for encoding in ("utf-16", "utf-16-be", "utf-32"):
        body = ('{"name":"\\"","metadata":' + "[" * 10_000 + "]" * 10_000 + "}").encode(encoding)
        assert "UTF-8" in refusal(client.post(path, content=body, headers=JSON), 400, "invalid_input")["message"]


def test_a_refusal_names_the_parameter_and_the_value_as_they_were_sent(client):
    assert refusal(client.post("/api/conversations/c/turns", json={"input": " "}), 400)["param"] == "input"
    for since in (True, [], "0001-01-01T00:00:00+14:00"):
        error = refusal(client.post("/api/recall", json={"query": "a", "since": since}), 400)
        assert error["param"] == "since" and repr(since) in error["message"]


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"null", b'"text"', b"\xff\xfe\xfd", b'{"text": 5}', b'{"text": ' + b"9" * 5000 + b"}"],
    ids=range(8),
)
def test_a_malformed_body_is_a_400(client, body):
    refusal(client.post("/api/facts", content=body, headers=JSON), 400, "invalid_input")


@pytest.mark.parametrize("odd", ["a\ud800", "a\0b", float("nan")], ids=["surrogate", "nul", "nan"])
def test_odd_values_are_stored_or_refused_in_every_field(ann, odd):
    chat = new_chat(ann, "Hello")
    fields = {
        "/api/facts": ({"text": "A fact"}, ["text", "reason", "topic", "source"]),
        "/api/conversations": ({}, ["id", "name", "model", "metadata", "items"]),
        "/api/recall": ({"query": "hello"}, ["query", "conversation", "since"]),
        "/api/auth/verify": ({"address": "0x" + "1" * 40, "signature": "1" * 130}, ["address", "signature", "message"]),
        f"{chat}/context": ({}, ["text", "instructions"]),
        f"{chat}/turns": ({"input": "Hi"}, ["input", "channel", "model", "instructions"]),
        f"{chat}/messages": ({}, ["messages"]),
    }
    for path, (base, keys) in fields.items():
        for key in [*keys, str(odd)]:
            for value in (odd, {"a": odd}, [MESSAGE | {"content": odd}], [MESSAGE | {"metadata": {str(odd): odd}}]):
                answer = ann.post(path, content=json.dumps(base | {key: value}), headers=JSON)
                assert answer.status_code < 500, (path, key, value)
    ok(ann.get(f"{chat}/messages"))
    ok(ann.get("/api/conversations"))


def test_an_unknown_route_or_method_has_the_usual_error(client):
    refusal(client.get("/api/nothing"), 404, "not_found")
    answer = client.put("/api/facts")
    assert refusal(answer, 405) and answer.headers["allow"] == "GET, POST"
