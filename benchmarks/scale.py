"""One caller with 1,000,000 messages on SQLite, and with 100,000 on PostgreSQL.

    python -m benchmarks.scale DATA_FOLDER STORES_FOLDER

Each store holds copies of the 100,000 messages of `benchmarks.speed`. They are appended for real, but their
vectors are copied from that store, not encoded again.
"""

import argparse
import contextlib
import sqlite3
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.corpus import CALLER, Corpus
from benchmarks.speed import Bench, in_fresh_process
from benchmarks.timing import describe_machine, milliseconds
from keepmind import Memory, Settings
from keepmind.recall import tables
from keepmind.store import callers
from keepmind.store.statement import Insert
from tests.support.postgres import PostgresServer

BASE = 100_000
VECTORS = "SELECT number, pooled, pieces, bits FROM km_vectors JOIN km_token_bits USING (caller, number)"


def fill(db: str, corpus: Corpus, source: str, copies: int) -> float:
    """Returns the seconds that appending took."""
    with Memory(db, Settings(recall={"encoder": "none"})) as memory, contextlib.closing(sqlite3.connect(source)) as old:
        started = time.perf_counter()
        for _ in range(copies):
            corpus.load(memory, BASE, per_conversation=BASE)
        appending = time.perf_counter() - started
        encoder, passages = old.execute("SELECT encoder, passages FROM km_callers").fetchone()
        for copy in range(copies):
            cursor = old.execute(VECTORS)
            while part := cursor.fetchmany(5000):
                rows = [
                    {
                        "caller": CALLER,
                        "number": number + copy * passages,
                        "pooled": pooled,
                        "pieces": pieces,
                        "bits": bits,
                    }
                    for number, pooled, pieces, bits in part
                ]
                with memory.db.write(CALLER) as tx:
                    for table in (tables.vectors, tables.token_bits):
                        tx.run_many(Insert(table), rows)
        with memory.db.write(CALLER) as tx:
            callers.set_encoded(tx, CALLER, encoder, copies * passages)
    return appending


def measure(name: str, db: str, bench: Bench, copies: int) -> None:
    appending = fill(db, bench.corpus, bench.store(BASE), copies)
    fresh = in_fresh_process(db, bench.questions[:500])
    with Memory(db, Settings()) as memory:
        chat = memory.caller(CALLER).conversations.get("chat-0")
        context = median(milliseconds(chat.context, question) for question in bench.questions[:21])
        append = median(milliseconds(chat.append, [message]) for message in bench.corpus.messages(200, seed=1))
    print(
        f"{name}, {copies * BASE:,} messages: appended in {appending:.0f} s; first recall {fresh['call']:.0f} ms; "
        f"recall median {fresh['median']:.1f} ms, p99 {fresh['p99']:.1f} ms; context {context:.0f} ms; "
        f"append {append:.2f} ms; process {fresh['megabytes']:.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("stores", type=Path)
    parser.add_argument("--only", choices=("sqlite", "postgres"))
    options = parser.parse_args()
    bench = Bench(Corpus(options.data), options.stores)
    print(describe_machine())
    for copies in (1, 10) if options.only != "postgres" else ():
        with tempfile.TemporaryDirectory(dir=options.stores) as scratch:
            measure("SQLite", f"{scratch}/memory.db", bench, copies)
    if options.only != "sqlite":
        with PostgresServer(durable=True) as server:
            measure("PostgreSQL", server.url(), bench, 1)


if __name__ == "__main__":
    main()
