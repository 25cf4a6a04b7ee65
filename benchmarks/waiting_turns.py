"""What turns cost a server: while a thousand wait for a silent model, in SQL statements, and on the event loop.

    python -m benchmarks.waiting_turns

The server is a real process with the default encoder. The model is a stand-in on loopback. Each waiting turn has a
caller and a conversation of its own, and the turns are shared evenly among the ways of streaming. It needs Linux.
"""

import asyncio
import contextlib
import itertools
import json
import os
import resource
import statistics
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from benchmarks.survival.harness import ENCODER, Outcome, databases, kind_of, megabytes, options, publish
from keepmind import Agent, Memory
from keepmind.agent import Turns
from keepmind.store import callers
from tests.support.provider_wire import WIRES
from tests.support.providers import StandIn
from tests.support.server import InProcess, Server, ok
from tests.support.statements import recorded_statements
from tests.support.turns import filler

MOST_CORES, MOST_STATEMENTS = 0.2, 24
WAYS = ("rest", "responses", "completions", "a2a")
ANSWER = "Here at last."
LONG_HISTORY = 1_500
# Longer than a lease, and than the time between a quiet stream's comments.
_WAIT_SECONDS = 16
_USUAL_FILES = 1_024
_UNNAMED = {"agent": {"name_conversations": False}}
_SERVER = {"KEEPMIND_RECALL__ENCODER": None}


class SilentModel:
    """Takes any number of requests, and sends not even a header until `answer` is set."""

    def __init__(self) -> None:
        self.waiting = self.abandoned = 0
        self.answer = asyncio.Event()

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[dict[str, str]]:
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=4096) as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
            yield {"name": "openai-compatible:stand-in", "base_url": url, "api_key": "stand-in"}

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Requests for conversations' names are still arriving when the run ends.
        with contextlib.suppress(asyncio.CancelledError):
            await self._answer(reader, writer)

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
        except asyncio.IncompleteReadError:
            self.abandoned += 1
            return writer.close()
        await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        self.waiting += 1
        await self.answer.wait()
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        for event in WIRES["openai-compatible"].events([ANSWER], [], (900, 7), "", False):
            writer.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
        return writer.close()


def request_for(way: str, text: str) -> tuple[str, dict[str, object], bytes]:
    """The path, the body, and what the stream of a completed turn holds."""
    if way == "rest":
        return "conversations/chat/turns", {"input": text, "stream": True}, b'"status":"completed"'
    if way == "responses":
        return "responses", {"input": text, "stream": True}, b"event: response.completed"
    if way == "completions":
        body = {"model": "default", "messages": [{"role": "user", "content": text}], "stream": True}
        return "chat/completions", body, b'"finish_reason":"stop"'
    message = {"messageId": "first", "role": "ROLE_USER", "parts": [{"text": text}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": {"message": message}}
    return "a2a", call, b"TASK_STATE_COMPLETED"


async def streamed_turn(port: int, token: str, way: str) -> bool:
    """Whether the stream says that the turn completed. A bare socket leaves the cores to the server."""
    path, fields, sign = request_for(way, "Where is my parcel?")
    body = json.dumps(fields)
    headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nA2A-Version: 1.0\r\nConnection: close"
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with contextlib.closing(writer):
        head = f"POST /api/{path} HTTP/1.1\r\n{headers}\r\nContent-Type: application/json"
        writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        return sign in await reader.read()


def cpu_seconds(pid: int) -> float:
    """Of all its threads, those that have ended too."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main_thread_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9


def postgres_cpu_seconds(db: str) -> float:
    """Of the database's own processes, which the node's figure leaves out."""
    if kind_of(db) == "SQLite":
        return 0
    import psycopg

    with psycopg.connect(db) as connection:
        lasting = "pid <> pg_backend_pid() AND backend_type <> 'autovacuum worker'"
        others = connection.execute(f"SELECT pid FROM pg_stat_activity WHERE {lasting}").fetchall()
    return sum(cpu_seconds(pid) for (pid,) in others)


def statuses(memory: Memory, names: list[str]) -> list[str]:
    return [turn.status for name in names for turn in Turns(memory).list(memory.caller(name))]


async def wait_on_a_silent_model(db: str, count: int, ways: list[str], outcome: Outcome) -> None:
    model, names = SilentModel(), [f"customer-{number}" for number in range(count)]
    async with model.serving() as settings:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (_USUAL_FILES, most_files))
        with Server(db, {"model": settings}, env=_SERVER) as server:
            # The server had to raise its own limit. This process holds the other end of each of its sockets.
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
            pid, tokens, began = server.process.pid, [server.token(name) for name in names], time.monotonic()
            turns = asyncio.gather(*map(streamed_turn, [server.port] * count, tokens, itertools.cycle(ways)))
            while model.waiting < count and time.monotonic() < began + 120 and not turns.done():
                await asyncio.sleep(0.1)
            starting = time.monotonic() - began
            # The inputs' vectors are work that is done once, not the cost of waiting.
            while await asyncio.to_thread(has_backlog, server.memory):
                await asyncio.sleep(0.5)
            before = cpu_seconds(pid), postgres_cpu_seconds(db)
            await asyncio.sleep(_WAIT_SECONDS)
            cores = (cpu_seconds(pid) - before[0]) / _WAIT_SECONDS
            database_cores = (postgres_cpu_seconds(db) - before[1]) / _WAIT_SECONDS
            threads, memory = len(list(Path(f"/proc/{pid}/task").iterdir())), megabytes(pid)
            running = statuses(server.memory, names).count("running")
            began = time.monotonic()
            model.answer.set()
            told = sum(await asyncio.wait_for(turns, 120))
            ending = time.monotonic() - began
            chats = (chat for name in names for chat in server.memory.caller(name).conversations.list())
            stored = sum(chat.messages()[-1].text == ANSWER for chat in chats)
            completed = min(told, stored, statuses(server.memory, names).count("completed"))
    row = {"Database": kind_of(db), "Seconds to start all": starting, "Cores while waiting": f"{cores:.3f}"}
    row |= {"The database's cores": f"{database_cores:.3f}", "Threads": threads, "MB": memory}
    outcome.rows.append(row | {"Read as running": running, "Completed": completed, "Seconds to end all": ending})
    outcome.require(running == completed == count, f"{kind_of(db)}: {running} ran, and {completed} completed.")
    outcome.require(not model.abandoned, f"{kind_of(db)}: {model.abandoned} connections to the model timed out.")
    outcome.require(cores <= MOST_CORES, f"{kind_of(db)}: {cores:.2f} of a core, against {MOST_CORES}.")


def has_backlog(memory: Memory) -> bool:
    with memory.db.read() as tx:
        return bool(callers.unencoded(tx, None))


def count_statements(db: str, outcome: Outcome) -> None:
    """Of a conversation's third turn, when the caller has facts and other conversations."""
    with (
        recorded_statements() as sent,
        StandIn() as provider,
        InProcess(db, {"model": provider.settings, **ENCODER, **_UNNAMED}) as server,
    ):
        client, alice = server.client("alice"), server.memory.caller("alice")
        alice.facts.add("Lives in Lisbon")
        alice.conversations.open().append(filler(20))
        agent, chat = Agent(server.memory), alice.conversations.open("library")
        long = alice.conversations.open("long")
        long.append(filler(LONG_HISTORY // 2))

        def over_http(path: str, **body: object) -> None:
            client.post(f"/api/{path}", json={"input": "And the shed?", **body}).raise_for_status()

        turns = {
            "REST": lambda: over_http("conversations/rest/turns"),
            "REST, streamed": lambda: over_http("conversations/streamed/turns", stream=True),
            "Responses": lambda: over_http("responses", conversation="responses"),
            "Agent": lambda: agent.run(chat, "And the shed?"),
            "REST, with a search of older messages": lambda: over_http("conversations/long/turns"),
        }
        counts = {}
        for name, turn in turns.items():
            for _ in range(3):
                sent.clear()
                turn()
            counts[name] = len(sent)
    outcome.rows.append({"Database": kind_of(db), **counts})
    most = max(count for name, count in counts.items() if "search" not in name)
    outcome.require(most <= MOST_STATEMENTS, f"{kind_of(db)}: {most} statements, against {MOST_STATEMENTS}.")


def time_the_loop(db: str, outcome: Outcome) -> None:
    """The processor time of the server's main thread, which runs the event loop and nothing else."""
    for provider in ("openai-compatible", "openai", "anthropic"):
        with StandIn(provider) as model:
            window = {"token": {"max_tokens_per_request": 400_000}}
            settings = {"model": model.settings | {"context_window": 1_000_000}, **window, **_UNNAMED}
            with Server(db, settings) as server:
                client, pid, row = server.client(provider), server.process.pid, {"Provider": provider}
                for size in (2, LONG_HISTORY):
                    server.memory.caller(provider).conversations.open(f"of-{size}").append(filler(size // 2))
                    times = []
                    for _ in range(8):
                        before = main_thread_seconds(pid)
                        ok(client.post(f"/api/conversations/of-{size}/turns", json={"input": "And the shed?"}))
                        times.append((main_thread_seconds(pid) - before) * 1000)
                    outcome.require(len(model.requests[-1].messages) > size, "The model was not sent all messages.")
                    row[f"With {size:,} messages, ms"] = statistics.median(times[1:])
        outcome.rows.append(row)


def outcomes(database: str, count: int, ways: list[str], parts: list[str]) -> Iterator[Outcome]:
    waiting = Outcome(f"{count:,} streamed turns wait on a silent model ({', '.join(ways)})")
    counted = Outcome("SQL statements in a turn with no tool call, with BEGIN and COMMIT")
    timed = Outcome("A turn's time on the event loop")
    for new_db in databases(database):
        if "waiting" in parts:
            asyncio.run(wait_on_a_silent_model(new_db(), count, ways, waiting))
        if "statements" in parts:
            count_statements(new_db(), counted)
        if "loop" in parts and not timed.rows:
            time_the_loop(new_db(), timed)
    yield from (outcome for outcome in (waiting, counted, timed) if outcome.rows)


def main() -> None:
    parser, parts = options(__doc__), ["waiting", "statements", "loop"]
    parser.add_argument("--turns", type=int, default=1_000)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    publish(outcomes(given.database, given.turns, list(given.ways), given.only))


if __name__ == "__main__":
    main()
