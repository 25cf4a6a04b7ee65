"""Sends a server ten times each limit, by each way in, while it may take little more memory than it has.

python -m benchmarks.survival.limits [--times 10] [--headroom-mb 128] [--database sqlite]

Each answer must name the limit, and nothing may be stored.
"""

import contextlib
import http.client
import io
import json
import resource
import time
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.survival.harness import Outcome, databases, kind_of, megabytes, options, publish
from benchmarks.survival.wholeness import row_counts
from keepmind import Settings, limits
from tests.support.providers import StandIn, call
from tests.support.server import Server

QUICK_SECONDS = 1.0
_CHAT = "/api/conversations/chat"
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream", "A2A-Version": "1.0"}
_PIECE = b" " * 2**20


class Case(NamedTuple):
    limit: str
    named: str
    """What the refusal must say."""
    way: str
    path: str
    body: dict[str, Any] | bytes | Iterable[bytes]
    length: int | None = None
    method: str = "POST"


def _stamped(content: str, **more: object) -> dict[str, Any]:
    return {"role": "user", "content": content, "timestamp": "2026-03-02T08:00:00Z", **more}


def _rpc(method: str, **params: object) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def _a2a(text: str, **more: str) -> dict[str, Any]:
    return _rpc("SendMessage", message={"messageId": "1", "role": "ROLE_USER", "parts": [{"text": text}], **more})


def _archive(size: int) -> bytes:
    """A ZIP archive whose directory says that it unpacks to this size."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", b"[" + _PIECE + b"]")
        archive.infolist()[0].file_size = size
    return file.getvalue()


def cases(times: int) -> Iterator[Case]:
    fact, text = ("Fact", "2,000"), "x" * limits.FACT_CHARS * times
    yield Case(*fact, "REST", "/api/facts", {"text": text})
    yield Case(*fact, "memory.md", "/api/memory.md", {"markdown": f"- {text}\n"}, method="PUT")
    arguments = {"text": text, "reason": "said so"}
    yield Case(*fact, "MCP", "/api/mcp", _rpc("tools/call", name="remember_fact", arguments=arguments))

    name, text = ("Conversation name", "128"), "x" * limits.NAME_CHARS * times
    yield Case(*name, "creating", "/api/conversations", {"name": text})
    yield Case(*name, "renaming", _CHAT, {"name": text})

    id, text = ("Conversation id", "256"), "x" * limits.ID_CHARS * times
    yield Case(*id, "creating", "/api/conversations", {"id": text})
    yield Case(*id, "a turn", f"/api/conversations/{text}/turns", {"input": "Hello"})
    yield Case(*id, "Responses", "/api/responses", {"input": "Hello", "conversation": text})
    yield Case(*id, "A2A", "/api/a2a", _a2a("Hello", contextId=text))

    message, text = ("Message", "1 MB"), "word " * (limits.MESSAGE_BYTES * times // 5)
    # Past 16 MB it would be the body that is refused.
    text = text[: limits.REQUEST_BYTES - 1000]
    yield Case(*message, "preloading", f"{_CHAT}/messages", {"messages": [_stamped(text)]})
    yield Case(*message, "items", f"{_CHAT}/items", {"items": [{"role": "user", "content": text}]})
    yield Case(*message, "a turn", "/api/conversations/new/turns", {"input": text})
    yield Case(*message, "context", f"{_CHAT}/context", {"text": text})
    yield Case(*message, "Responses", "/api/responses", {"input": text})
    yield Case(*message, "A2A", "/api/a2a", _a2a(text))

    body, size = ("Request body", "16 MB"), limits.REQUEST_BYTES * times
    yield Case(*body, "with a length", "/api/facts", [_PIECE] * (size >> 20), size)
    for path in ("/api/responses", "/api/mcp", "/api/a2a"):
        yield Case(*body, f"in chunks, to {path}", path, [_PIECE] * (size >> 20))

    count, items = (
        ("Messages in a request", "1,000"),
        [{"role": "user", "content": "Hi"}] * limits.REQUEST_MESSAGES * times,
    )
    yield Case(*count, "preloading", f"{_CHAT}/messages", {"messages": [_stamped("Hi")] * len(items)})
    yield Case(*count, "creating", "/api/conversations", {"items": items})
    yield Case(*count, "items", f"{_CHAT}/items", {"items": items})
    yield Case(*count, "Responses", "/api/responses", {"input": items})

    nesting, nested = ("JSON nesting", "64"), b"[" * limits.JSON_DEPTH * times + b"]" * limits.JSON_DEPTH * times
    for path in ("/api/conversations", "/api/mcp", "/api/a2a", "/api/import"):
        yield Case(*nesting, path, path, b'{"metadata": ' + nested + b"}")

    unpacked, size = ("Import", "8 GB"), limits.IMPORT_BYTES * times
    yield Case(*unpacked, "with a length", "/api/import", [_PIECE] * 8, size)
    yield Case(*unpacked, "an archive", "/api/import?name=export.zip", _archive(size))


def _send(server: Server, case: Case) -> tuple[int, str]:
    headers = server.headers("alice") | _HEADERS | ({"Content-Length": str(case.length)} if case.length else {})
    body = json.dumps(case.body).encode() if isinstance(case.body, dict) else case.body
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        # A server may answer and hang up before it has been sent everything.
        with contextlib.suppress(ConnectionError):
            connection.request(case.method, case.path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def _warm_up(server: Server) -> None:
    """Libraries load on first use, which is no part of a refusal's cost."""
    server.client("alice").post(f"{_CHAT}/turns", json={"input": "Hello"}).raise_for_status()
    for path, body in {"/api/a2a": _a2a("Hello"), "/api/mcp": _rpc("tools/list"), "/api/import": b"[]"}.items():
        _send(server, Case("", "", "", path, body))


def _tool_rounds(server: Server, model: StandIn, times: int, outcome: Outcome) -> None:
    most = Settings().agent.max_tool_rounds
    model.reset()
    model.script(*(call("search_facts", query="more") for _ in range(most * times)))
    began = time.monotonic()
    reply = server.client("alice").post(f"{_CHAT}/turns", json={"input": "Search for ever."}).json()
    ended = reply.get("status"), len(reply.get("tool_calls", ())), reply.get("turn", {}).get("notices")
    named = [f"The turn reached its limit of {most} tool rounds."]
    outcome.require(
        ended == ("incomplete", most, named), f"{most * times} tool rounds ended as {ended}: {reply.get('error')}"
    )
    outcome.notes.append(
        f"Of {most * times} tool rounds that a model wanted, {ended[1]} ran, in {time.monotonic() - began:.1f} s."
    )


def run(db: str, times: int = 10, headroom_mb: int = 128, *, timed: bool = True) -> Outcome:
    outcome = Outcome(f"{times} times each limit on {kind_of(db)}, with {headroom_mb} MB to spare")
    with StandIn() as model, Server(db, {"model": model.settings, "agent": {"name_conversations": False}}) as server:
        _warm_up(server)
        pid, stored = server.process.pid, row_counts(server.memory)
        cap = int(megabytes(pid, "VmData") + headroom_mb) << 20
        resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))
        for case in cases(times):
            # This resets the peak.
            Path(f"/proc/{pid}/clear_refs").write_text("5")
            before, began = megabytes(pid), time.monotonic()
            status, text = _send(server, case)
            seconds, grown = time.monotonic() - began, max(0.0, megabytes(pid, "VmHWM") - before)
            figures = {"Status": status, "ms": seconds * 1000, "More memory, MB": grown}
            outcome.rows.append({"Limit": case.limit, "Way in": case.way, **figures})
            # JSON-RPC carries its errors in a 200.
            refused = status in (400, 413) or (status == 200 and ('"error"' in text or '"isError":true' in text))
            where = f"{case.limit} ({case.way})"
            outcome.require(refused and case.named in text and len(text) < 1000, f"{where}: {status} {text[:300]}")
            outcome.require(not timed or seconds < QUICK_SECONDS, f"{where} took {seconds:.1f} s")
            outcome.require(stored == (stored := row_counts(server.memory)), f"{where} stored something")
        _tool_rounds(server, model, times, outcome)
    return outcome


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--headroom-mb", type=int, default=128)
    given = parser.parse_args()
    publish(run(new_db(), given.times, given.headroom_mb) for new_db in databases(given.database))
