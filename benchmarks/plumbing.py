"""Whether each shortcut in keepmind.store pays, against the plain SQLAlchemy way of doing the same.

    python -m benchmarks.plumbing DATA_FOLDER [--postgres]

Each shortcut is switched off in turn, for short blocks of calls that alternate with blocks of the code as it is.
"""

import argparse
import contextlib
import itertools
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.corpus import CALLER, Corpus
from benchmarks.timing import describe_machine, milliseconds, p99
from keepmind import Memory, Settings
from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, Statement
from tests.support.postgres import PostgresServer

MESSAGES, ROUNDS, WRITERS = 5_000, 31, 8
Variant = Callable[[], contextlib.AbstractContextManager[object]]


def _run(tx: Transaction, statement: Statement, **values: Any) -> list[Any]:
    result = tx.execute(statement.clause, **values)
    return result.all() if result.returns_rows else []


def _run_many(tx: Transaction, statement: Insert, rows: list[dict[str, Any]]) -> None:
    tx.added += len(rows)
    if rows:
        tx.execute(statement.clause, rows)


def plain_execution() -> Any:
    return patch.multiple(Transaction, run=_run, run_many=_run_many)


def plain_executemany() -> Any:
    return patch.object(Transaction, "run_many", _run_many)


def compare(
    name: str, action: Callable[[int], object], calls: int, variants: dict[str, Variant], rounds: int = ROUNDS
) -> None:
    """Print the time of one call on the clock and on the processor, with its ratio to the code as it is.

    `action` gets the call's number, which is the same for all variants. Each figure is the median over the rounds.
    """
    variants = {"as it is": contextlib.nullcontext, **variants}
    times: dict[str, list[tuple[float, float]]] = {label: [] for label in variants}
    for first in range(0, rounds * calls, calls):
        for label, variant in random.sample(list(variants.items()), len(variants)):
            with variant():
                action(-1)
                started = time.process_time()
                clock = median(milliseconds(action, first + number) for number in range(calls))
                times[label].append((clock, (time.process_time() - started) * 1000 / calls))
    print(name)
    for label, taken in times.items():
        clock, cpu = np.median(taken, axis=0)
        clock_ratio, cpu_ratio = np.median(np.divide(taken, times["as it is"]), axis=0)
        print(f"  {label:18}{clock:9.3f} ms ({clock_ratio:.2f}), CPU {cpu:9.3f} ms ({cpu_ratio:.2f})")


@contextlib.contextmanager
def busy_thread() -> Iterator[None]:
    """Keep the interpreter occupied, as the other requests of a server do."""
    done = threading.Event()

    def spin() -> None:
        while not done.is_set():
            sum(range(100))

    thread = threading.Thread(target=spin)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def compare_writers(memory: Memory) -> None:
    """Print how long appends take when several threads write at once, with and without the writers' queue."""
    chats = [memory.caller(f"writer-{number}").conversations.open() for number in range(WRITERS)]
    queues = {"as it is": memory.db.kind._writers, "no queue": contextlib.nullcontext()}
    times: dict[str, list[float]] = {label: [] for label in queues}

    def write(chat: Any) -> list[float]:
        return [milliseconds(chat.append, [{"role": "user", "content": "Hello"}]) for _ in range(50)]

    with ThreadPoolExecutor(WRITERS) as pool:
        for _ in range(ROUNDS):
            for label, queue in queues.items():
                with patch.object(memory.db.kind, "_writers", queue):
                    times[label] += [each for taken in pool.map(write, chats) for each in taken]
    print(f"append, from {WRITERS} threads at once")
    for label, taken in times.items():
        print(f"  {label:18}median {median(taken):.2f} ms, p99 {p99(taken):.0f} ms, longest {max(taken):.0f} ms")


def measure(corpus: Corpus, db: str) -> None:
    variants: dict[str, Variant] = {"plain execution": plain_execution}
    questions, messages = corpus.questions, corpus.messages(10**6, seed=1)
    with Memory(corpus.store(db, MESSAGES, per_conversation=MESSAGES), Settings()) as memory:
        variants["plain pool"] = lambda: patch.object(memory.db, "_put_back", lambda connection: connection.close())
        caller = memory.caller(CALLER)
        chat = caller.conversations.get("chat-0")
        compare("a page of 50 messages", lambda _: chat.messages(limit=50), 50, variants)
        compare("recall", lambda number: caller.recall(questions[number]), 10, variants)
        compare("context", lambda number: chat.context(questions[number]), 2, variants)

    # With no encoder, no thread makes vectors while the appends are timed.
    with Memory(db, {"recall": {"encoder": "none"}, "facts": {"limit": 0}}) as memory:
        chat = memory.caller(CALLER).conversations.get("chat-0")
        compare("append of one message", lambda _: chat.append([next(messages)]), 100, variants)
        facts, numbers = memory.caller("saver").facts, itertools.count()
        compare("saving a fact", lambda _: facts.save(f"Owns ticket {next(numbers)}"), 5, variants)

        def append_many(_: int) -> None:
            chat.append([next(messages) for _ in range(200)])

        compare("append of 200 messages", append_many, 2, {"executemany": plain_executemany})
        with busy_thread():
            # One such append can take seconds.
            compare("the same beside a busy thread", append_many, 1, {"executemany": plain_executemany}, rounds=3)
        if memory.db.is_sqlite:
            compare_writers(memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--postgres", action="store_true", help="measure on PostgreSQL instead of SQLite")
    options = parser.parse_args()
    print(describe_machine())
    with PostgresServer(durable=True) if options.postgres else tempfile.TemporaryDirectory() as place:
        measure(Corpus(options.data), place.new_database() if options.postgres else f"{place}/memory.db")


if __name__ == "__main__":
    main()
