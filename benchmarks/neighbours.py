"""A small caller's p99 while another caller erases or imports 100,000 messages on the same server, against alone.

    python -m benchmarks.neighbours DATA_FOLDER STORES_FOLDER [--database sqlite] [--only erase]

The small caller appends and recalls by turns over HTTP, with a pause of 10 ms. "Alone" is measured before and after
each change. The large caller has vectors, copied from the store of `benchmarks.speed`. Of its messages 5,000 tell of
the fact that it forgets. The shared fact has 10,000 readers, and one in ten was told it.
"""

import contextlib
import http.client
import itertools
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.composed import BASE, fill
from benchmarks.corpus import CALLER, Corpus
from benchmarks.speed import Bench
from benchmarks.survival.harness import ENCODER, NO_ENCODER, Outcome, databases, kind_of, options, publish
from benchmarks.timing import p99
from keepmind import Memory
from tests.support.server import Server
from tests.support.stores import assistant, user

TARGET = 10
CHANGES = ("forget", "clear", "restore", "delete", "erase", "import", "shared")
_PAUSE, _ALONE_SECONDS, _READERS, _TOLD = 0.01, 4, 10_000, 5_000
_FACT = "The locker code is 447199"
Times = dict[str, list[float]]


class SmallCaller:
    def __init__(self, server: Server, corpus: Corpus) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=600)
        self._headers = server.headers("small") | {"Content-Type": "application/json"}
        self._questions, self._chats = itertools.cycle(corpus.questions), itertools.count()
        self._messages = corpus.messages(10**6, seed=2)

    def times_until(self, is_over: Callable[[], bool]) -> Times:
        times: Times = defaultdict(list)
        self._post("/conversations", {"id": (chat := f"chat-{next(self._chats)}")})
        while not is_over():
            said = user(next(self._messages)["content"], timestamp=time.time())
            times["append"].append(self._post(f"/conversations/{chat}/messages", {"messages": [said]}))
            times["recall"].append(self._post("/recall", {"query": next(self._questions)}))
        return times

    def alone(self, seconds: float = _ALONE_SECONDS) -> Times:
        end = time.monotonic() + seconds
        return self.times_until(lambda: time.monotonic() > end)

    def _post(self, path: str, body: object) -> float:
        time.sleep(_PAUSE)
        began = time.perf_counter()
        self._connection.request("POST", f"/api{path}", json.dumps(body), self._headers)
        answer = self._connection.getresponse()
        text = answer.read()
        if answer.status >= 300:
            raise RuntimeError(text)
        return (time.perf_counter() - began) * 1000


def _measure(outcome: Outcome, name: str, small: SmallCaller, request: Callable[[], Any]) -> Any:
    before, began = small.alone(), time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(request)
        during, seconds = small.times_until(answer.done), time.monotonic() - began
    # An import's vectors are still being made afterwards.
    after = small.alone() if name != "import" else before
    row: dict[str, object] = {"Change": name, "Seconds": seconds, "Requests": sum(map(len, during.values()))}
    for call, times in during.items():
        alone = p99(before[call] + after[call])
        row |= {f"{call} p99, ms": p99(times), f"{call} alone": alone, f"{call} ratio": p99(times) / alone}
        outcome.require(p99(times) <= TARGET * alone, f"{name}: {call} is over {TARGET} times slower")
    outcome.rows.append(row | {"Longest, ms": max(map(max, during.values()))})
    return answer.result().raise_for_status().json()


@contextlib.contextmanager
def _serving(db: str, corpus: Corpus, **settings: Any) -> Iterator[tuple[Server, SmallCaller]]:
    with Server(db, ENCODER | settings) as server:
        (small := SmallCaller(server, corpus)).alone(3)
        yield server, small


def _one_conversation(outcome: Outcome, db: str, bench: Bench, chosen: list[str]) -> None:
    fill(db, bench.corpus, bench.store(BASE))
    with Memory(db, ENCODER) as memory:
        large = memory.caller(CALLER)
        if "forget" in chosen:
            told = [user(f"Day {number} was long. {_FACT}.") for number in range(_TOLD)]
            large.conversations.open("chat-0").append(told)
            memory.index()
        fact = large.facts.add(_FACT)
    with _serving(db, bench.corpus) as (server, small):
        (client := server.client(CALLER)).timeout, chat = 3600, "/api/conversations/chat-0"
        if "forget" in chosen:
            _measure(outcome, "forget", small, lambda: client.delete(f"/api/facts/{fact.id}"))
        if {"clear", "restore"} & set(chosen):
            archive = _measure(outcome, "clear", small, lambda: client.post(f"{chat}/clear"))["archive"]["id"]
            _measure(outcome, "restore", small, lambda: client.post(f"{chat}/archives/{archive}/restore"))
        if "delete" in chosen:
            _measure(outcome, "delete", small, lambda: client.delete(chat))


def _erase(outcome: Outcome, db: str, bench: Bench) -> None:
    fill(db, bench.corpus, bench.store(BASE))
    with _serving(db, bench.corpus) as (server, small):
        _measure(outcome, "erase", small, lambda: server.client().delete(f"/api/callers/{CALLER}", timeout=3600))


def _import(outcome: Outcome, db: str, bench: Bench) -> None:
    messages = ({**each, "timestamp": each["timestamp"].isoformat()} for each in bench.corpus.messages(BASE))
    chats = [{"id": f"chat-{at}", "messages": list(itertools.islice(messages, 100))} for at in range(BASE // 100)]
    with tempfile.TemporaryFile() as file, _serving(db, bench.corpus) as (server, small):
        file.write(json.dumps(chats).encode())
        file.seek(0)
        send = server.client(CALLER).post
        report = _measure(outcome, "import", small, lambda: send("/api/import?name=c.json", content=file, timeout=3600))
    outcome.require(report["messages"] == BASE, f"the import brought {report['messages']} messages")


def _shared(outcome: Outcome, db: str, bench: Bench) -> None:
    with Memory(db, NO_ENCODER | (shared := {"facts": {"scope": "shared"}})) as memory:
        fact, messages = memory.caller("owner").facts.add(_FACT), bench.corpus.messages(4 * _READERS)
        for number in range(_READERS):
            said = [*itertools.islice(messages, 4), *[assistant(f"{_FACT}.")] * (number % 10 == 0)]
            memory.caller(f"reader-{number}").conversations.create(messages=said)
    with _serving(db, bench.corpus, **shared) as (server, small):
        _measure(outcome, "shared", small, lambda: server.client().delete(f"/api/facts/{fact.id}", timeout=3600))


def run(new_db: Callable[[], str], bench: Bench, chosen: list[str]) -> Outcome:
    outcome = Outcome(f"A small caller beside a large change, on {kind_of(db := new_db())}")
    if {"forget", "clear", "restore", "delete"} & set(chosen):
        _one_conversation(outcome, db, bench, chosen)
    for name, scenario in {"erase": _erase, "import": _import, "shared": _shared}.items():
        if name in chosen:
            scenario(outcome, new_db(), bench)
    return outcome


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("stores", type=Path)
    parser.add_argument("--only", nargs="+", choices=CHANGES, default=CHANGES)
    given = parser.parse_args()
    made = Bench(Corpus(given.data), given.stores)
    publish(run(new_db, made, given.only) for new_db in databases(given.database))
