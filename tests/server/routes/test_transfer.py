"""memory.md, import and export on a real server."""

import asyncio
import itertools
import json
import socket

import httpx2
import pytest

from keepmind import limits
from keepmind.server import Tokens, create_app
from tests.support.exports import as_bytes, chatgpt, fact_texts, transcripts, zipped
from tests.support.server import Server

_numbers = itertools.count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("transfer") / "memory.db") as running:
        yield running


@pytest.fixture
def caller(server):
    return server.memory.caller(f"caller-{next(_numbers)}")


@pytest.fixture
def client(server, caller):
    return server.client(caller.name)


def test_memory_md_is_read_previewed_and_saved(client, caller):
    caller.facts.add("Uses pnpm")
    copy = client.get("/api/memory.md")
    assert copy.headers["content-type"] == "text/markdown; charset=utf-8"
    edited = copy.text.replace("pnpm", "bün")
    preview = client.put("/api/memory.md?preview=true", content=edited.encode("utf-16")).json()
    assert (preview["applied"], preview["events"][0]["text"], fact_texts(caller)) == (False, "Uses bün", ["Uses pnpm"])
    saved = client.put("/api/memory.md", json={"markdown": edited})
    assert (saved.json()["events"][0]["kind"], saved.json()["markdown"]) == ("updated", caller.facts.markdown())
    client.put("/api/memory.md", content="- Likes tea", headers={"If-Match": saved.headers["etag"]})
    assert fact_texts(caller) == ["Likes tea"]


def test_a_refused_edit_says_why_and_comes_back_merged(client, caller):
    fact = caller.facts.add("Uses pnpm")
    stale = client.get("/api/memory.md").text
    caller.facts.update(fact.id, "Uses bun")
    refusal = client.put("/api/memory.md", content=stale.replace("pnpm", "yarn"))
    assert (refusal.status_code, refusal.json()["conflicts"][0]["theirs"]) == (409, "Uses bun")
    assert "line 2, column 6" in client.put("/api/memory.md", content=b"\n- Caf\xe9 owner").json()["error"]["message"]
    assert client.put("/api/memory.md", json={"text": "- a"}).status_code == 400
    assert client.put("/api/memory.md", content=refusal.json()["markdown"]).status_code == 200
    assert fact_texts(caller) == ["Uses yarn"]


def test_an_import_larger_than_a_request_streams_its_progress(client, caller):
    content = as_bytes([chatgpt(f"c{n}", f"Chat {n}", "Hi", padding="x" * 1024**2) for n in range(17)])
    chunks = (content[at : at + 65536] for at in range(0, len(content), 65536))
    with client.stream("POST", "/api/import", content=chunks, headers={"Accept": "application/x-ndjson"}) as answer:
        *progress, report = map(json.loads, answer.iter_lines())
    assert progress[-1] == {
        "object": "import.progress",
        "stage": "importing",
        "done": len(content),
        "total": len(content),
    }
    assert (report["object"], report["conversations"], len(transcripts(caller))) == ("import", 17, 17)


def test_an_import_can_be_rehearsed_or_sent_as_a_form(client, caller):
    archive = zipped({"conversations.json": [chatgpt("c1", "One", "Hi"), 7]})
    rehearsed = client.post("/api/import?dry_run=true&name=a.zip", content=archive).json()
    assert (rehearsed["messages"], transcripts(caller)) == (1, {})
    assert rehearsed["skipped"][0]["where"] == "a.zip/conversations.json, entry 2"
    assert client.post("/api/import", files={"file": ("a.zip", archive)}).json() == rehearsed | {"dry_run": False}


def test_a_bad_import_is_refused_either_way(client):
    assert client.post("/api/import", content='[{"a').status_code == 400
    assert client.post("/api/import", content="x", headers={"Content-Type": "multipart/form-data"}).status_code == 400
    streamed = client.post("/api/import", content='[{"a', headers={"Accept": "application/x-ndjson"})
    assert "truncated" in json.loads(streamed.text.splitlines()[-1])["error"]["message"]


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(server):
    head = f"POST /api/import HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.token()}\r\nContent-Length: {2**37}"
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_uploads_share_the_room_that_one_may_have(tmp_path, open_memory, monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_BYTES", 100)
    memory, body = open_memory(tmp_path / "memory.db"), b"- Runs".ljust(60)
    headers = {"Authorization": f"Bearer {Tokens(memory).issue('ann')}"}

    async def post(content, accept="application/json"):
        transport = httpx2.ASGITransport(app)
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost", headers=headers) as client:
            return await client.post("/api/import", content=content, headers={"Accept": accept})

    async def slowly(answers):
        yield body
        answers += [await post(body), await post(b"- Swims")]

    async def run():
        answers = []
        first = await post(slowly(answers), "application/x-ndjson")
        return [*answers, first, await post(body)]

    app = create_app(memory)
    answers = asyncio.run(run())
    assert [answer.status_code for answer in answers] == [429, 200, 200, 200]
    assert "retry-after" in answers[0].headers
    assert fact_texts(memory.caller("ann")) == ["Swims", "Runs"]


def test_only_the_owner_reaches_other_callers(server, client, caller):
    other, owner = server.memory.caller(f"other-{caller.name}"), server.client()
    other.facts.add("Keeps a quokka")
    caller.facts.add("Likes tea")
    own = client.get("/api/export")
    assert "attachment" in own.headers["content-disposition"]
    assert ("Likes tea" in own.text, "quokka" in own.text) == (True, False)
    assert "- Likes tea" in client.get("/api/export?format=markdown").text
    for name in ("*", other.name):
        assert client.get("/api/export", params={"caller": name}).status_code == 403
        assert client.post("/api/import", params={"caller": name}, content="- x").status_code == 403
    everyone = owner.get("/api/export?caller=*").content
    other.erase()
    assert "only the owner" in client.post("/api/import", content=everyone).json()["error"]["message"]
    assert fact_texts(other) == []
    assert owner.post("/api/import?caller=*", content=everyone).json()["facts"] == 1
    assert fact_texts(other) == ["Keeps a quokka"]


def test_an_export_holds_no_credentials(server, caller, tmp_path):
    caller.sync(f"sqlite:///{tmp_path}/hunter2.db")
    everyone = server.client().get("/api/export?caller=*").text
    assert "hunter2" not in everyone
    assert server.token() not in everyone
    caller.sync_off()
