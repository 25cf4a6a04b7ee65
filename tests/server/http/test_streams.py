"""Event streams as they are on the wire."""

import json
import re
import socket
import time
from contextlib import ExitStack

import pytest

from keepmind.server.http import sse
from tests.support.programs import wait_for
from tests.support.providers import Hang, Slow
from tests.support.server import InProcess, Server

TURN = ("/api/conversations/c/turns", {"input": "Hi", "stream": True})
RESPONSE = ("/api/responses", {"input": "Hi", "stream": True})
_MESSAGE = {"role": "user", "messageId": "m", "parts": [{"kind": "text", "text": "Hi"}]}
TASK = ("/api/a2a", {"jsonrpc": "2.0", "id": 1, "method": "message/stream", "params": {"message": _MESSAGE}})
DONE = b"data: [DONE]\n\n"
EVENT = rb"event: [\w.]+\ndata: \{[ -~]+\}\n\n"


@pytest.mark.parametrize(("path", "body"), [TURN, RESPONSE])
def test_a_stream_is_ascii_with_line_feeds_and_only_these_headers(any_server, provider, name, path, body):
    provider.script("Café\r\nnext")
    answer = any_server.client(name).post(path, json=body)
    ending = re.escape(DONE) if path == RESPONSE[0] else b""
    assert re.fullmatch(b"(%s)+%s" % (EVENT, ending), answer.content) and rb':"Caf\u00e9\r\nnext"' in answer.content
    assert {key: value for key, value in answer.headers.items() if key not in ("date", "vary")} == {
        "content-type": "text/event-stream; charset=utf-8",
        "cache-control": "no-store",
        "x-accel-buffering": "no",
        "x-content-type-options": "nosniff",
        "transfer-encoding": "chunked",
    }


def test_only_a_quiet_stream_gets_comments(tmp_path, provider, monkeypatch):
    monkeypatch.setattr(sse, "_QUIET_SECONDS", 1)
    provider.script(Slow("quiet", 2.5), Slow("busy " * 50, 0.05))
    settings = {"model": provider.settings, "recall": {"encoder": "none"}, "agent": {"name_conversations": False}}
    with InProcess(tmp_path / "m.db", settings) as server:
        quiet, busy = (server.client().post(TURN[0], json=TURN[1]).content for _ in range(2))
    assert re.fullmatch(b"(%s|: waiting\n\n)+" % EVENT, quiet) and quiet.count(b": waiting") >= 2
    assert b": waiting" not in busy[busy.index(b"text.delta") : busy.rindex(b"text.delta")]


def test_every_kind_of_stream_outlasts_a_shutdown_signal(tmp_path, provider):
    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port))

    provider.default = Hang("One", then=" two.")
    settings = {"model": provider.settings, "server": {"shutdown_seconds": 100}, "agent": {"name_conversations": False}}
    with Server(tmp_path / "m.db", settings) as server, ExitStack() as stack:
        client = server.client()
        streams = [stack.enter_context(client.stream("POST", path, json=body)) for path, body in (TURN, RESPONSE, TASK)]
        wait_for(lambda: len(provider.requests) == 3)
        server.process.terminate()
        wait_for(refuses_connections)
        time.sleep(1.5)  # sse-starlette looks for a shutdown twice a second.
        provider.release()
        turn, response, task = (json.loads(each.read().removesuffix(DONE).rpartition(b"data: ")[2]) for each in streams)
        assert server.process.wait(60) == 0
    assert (turn["reply"]["text"], response["type"]) == ("One two.", "response.completed")
    assert task["result"]["status"]["state"] == "completed"
