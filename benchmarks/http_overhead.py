"""What HTTP adds to a `recall` and to an `append`, in whole requests to a bare FastAPI route.

    python -m benchmarks.http_overhead DATA_FOLDER STORES_FOLDER [--only sqlite|postgres]

The bare route is an `async` GET that returns a constant, in a process of its own, with the options that `keepmind
serve` gives uvicorn. The three sides take turns by blocks. Each figure is taken with httpx, on which the SDKs are
built, and with the standard library's client, whose own share of a request is far smaller.
"""

import argparse
import contextlib
import http.client
import json
import multiprocessing
import socket
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import httpx2
import uvicorn
from fastapi import FastAPI

from benchmarks.corpus import CALLER, Corpus
from benchmarks.timing import describe_machine, report, side_by_side
from keepmind import Memory, Settings
from keepmind.server.process import listen, uvicorn_options
from tests.support.postgres import PostgresServer
from tests.support.server import Server

MESSAGES, RECALLS, APPENDS, BLOCK, TARGET = 2_000, 400, 800, 20, 2
Send = Callable[[str, str, Any], object]


def _serve_bare(listener: socket.socket) -> None:
    app = FastAPI()

    @app.get("/")
    async def bare() -> dict[str, bool]:
        return {"ok": True}

    uvicorn.Server(uvicorn.Config(app, **uvicorn_options(Settings()))).run([listener])


@contextlib.contextmanager
def bare_server() -> Iterator[int]:
    """Its port."""
    with listen("127.0.0.1", 0) as listener:
        process = multiprocessing.get_context("spawn").Process(target=_serve_bare, args=[listener])
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()
            process.join()


@contextlib.contextmanager
def with_httpx(port: int, headers: dict[str, str]) -> Iterator[Send]:
    with httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False) as client:
        yield lambda method, path, body: client.request(method, path, json=body).raise_for_status().json()


@contextlib.contextmanager
def with_http_client(port: int, headers: dict[str, str]) -> Iterator[Send]:
    def send(method: str, path: str, body: Any) -> object:
        content = None if body is None else json.dumps(body).encode()
        connection.request(method, path, content, headers | {"Content-Type": "application/json"})
        answer = connection.getresponse()
        assert answer.status < 300, answer.read()
        return json.loads(answer.read())

    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        yield send


def compare(
    name: str, server: Server, bare_port: int, inputs: Callable[[], list[Any]], call: Any, path: str, body: Any
) -> None:
    for label, client in (("httpx", with_httpx), ("http.client", with_http_client)):
        headers = server.headers(CALLER)
        with client(server.port, headers) as ours, client(bare_port, headers) as bare:
            times = side_by_side(
                inputs(),
                call,
                lambda each, send=ours: send("POST", path, body(each)),
                lambda _, send=bare: send("GET", "/", None),
                block=BLOCK,
            )
        library, over_http, unit = times
        # Each block is compared with its neighbours, which the machine's drift has touched alike.
        blocks = range(0, len(unit), BLOCK)
        added = median(median(over_http[at : at + BLOCK]) - median(library[at : at + BLOCK]) for at in blocks)
        report(f"{name} ({median(library):.2f} ms in the library), {label}, added", added, median(unit), TARGET)


def measure(label: str, corpus: Corpus, db: str, bare_port: int) -> None:
    with Server(db, env={"KEEPMIND_RECALL__ENCODER": None}) as server, Memory(db, Settings()) as memory:
        recall, questions = memory.caller(CALLER).recall, corpus.questions[:RECALLS]
        compare(f"{label} recall", server, bare_port, lambda: questions, recall, "/api/recall", lambda q: {"query": q})

    # With no encoder, no thread makes vectors while the appends are timed.
    with Server(db) as server:
        conversations, source = server.memory.caller(CALLER).conversations, corpus.messages(10**6, seed=1)
        chat = conversations.open("in-the-library")
        conversations.open("over-http")

        def messages() -> list[dict[str, Any]]:
            taken = [next(source) for _ in range(APPENDS)]
            return [{**each, "timestamp": each["timestamp"].isoformat()} for each in taken]

        path = "/api/conversations/over-http/messages"
        append, body = lambda message: chat.append([message]), lambda message: {"messages": [message]}
        compare(f"{label} append", server, bare_port, messages, append, path, body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("stores", type=Path)
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    options = parser.parse_args()
    corpus = Corpus(options.data)
    print(describe_machine())
    with bare_server() as bare_port:
        if options.only != "postgres":
            kept = corpus.store(str(options.stores / f"messages-{MESSAGES}.db"), MESSAGES)
            with tempfile.TemporaryDirectory(dir=options.stores) as folder:
                db = f"{folder}/memory.db"
                with contextlib.closing(sqlite3.connect(kept)) as old, contextlib.closing(sqlite3.connect(db)) as new:
                    old.backup(new)
                measure("SQLite", corpus, db, bare_port)
        if options.only != "sqlite":
            with PostgresServer(durable=True) as postgres:
                measure("PostgreSQL", corpus, corpus.store(postgres.new_database(), MESSAGES), bare_port)


if __name__ == "__main__":
    main()
