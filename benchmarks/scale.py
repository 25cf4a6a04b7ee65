"""One caller with 1,000,000 messages against 100,000 on SQLite, and with 100,000 on PostgreSQL.

    python -m benchmarks.scale DATA_FOLDER STORES_FOLDER [--only sqlite|postgres]

The SQLite stores are made by `benchmarks.composed` in STORES_FOLDER on the first run, which takes some minutes.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.composed import BASE, Composer, fill
from benchmarks.corpus import CALLER, Corpus
from benchmarks.first_stage import share_of_full_scan
from benchmarks.speed import Bench, in_fresh_process
from benchmarks.timing import describe_machine, milliseconds, report, side_by_side
from keepmind import Memory, Settings
from tests.support.postgres import PostgresServer


def composed_stores(bench: Bench) -> dict[int, str]:
    paths = {count: bench.folder / f"composed-{count}.db" for count in (BASE, 10 * BASE)}
    with tempfile.TemporaryDirectory(dir=bench.folder) as scratch, Memory(f"{scratch}/empty.db", Settings()) as memory:
        composer = Composer(bench.corpus, memory.encoders.get())
        for count, path in paths.items():
            if not path.exists():
                print(f"Appended {count:,} in {composer.fill(unfinished := f'{scratch}/{count}.db', count):.0f} s")
                shutil.move(unfinished, path)
    return {count: str(path) for count, path in paths.items()}


def describe(name: str, db: str, bench: Bench) -> None:
    fresh = in_fresh_process(db, bench.questions[:500])
    with Memory(db, Settings()) as memory:
        chat = memory.caller(CALLER).conversations.get("chat-0")
        context = median(milliseconds(chat.context, question) for question in bench.questions[:21])
    print(
        f"{name}: first recall {fresh['call']:.0f} ms; recall median {fresh['median']:.1f} ms, "
        f"p99 {fresh['p99']:.1f} ms; context {context:.0f} ms; process {fresh['megabytes']:.0f} MB",
        flush=True,
    )


def on_sqlite(bench: Bench) -> None:
    stores = composed_stores(bench)
    for count, db in stores.items():
        describe(f"SQLite, {count:,} messages", db, bench)
    with Memory(stores[10 * BASE], Settings()) as large, Memory(stores[BASE], Settings()) as small:
        times = side_by_side(bench.questions[:500], large.caller(CALLER).recall, small.caller(CALLER).recall)
        report("recall, 1,000,000 messages against 100,000", *map(median, times), 2.5)
        print(f"{share_of_full_scan(large, bench.questions[:500]):.3f} of a full scan's hits (at least 0.98)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("stores", type=Path)
    parser.add_argument("--only", choices=("sqlite", "postgres"))
    options = parser.parse_args()
    bench = Bench(Corpus(options.data), options.stores)
    print(describe_machine())
    if options.only != "postgres":
        on_sqlite(bench)
    if options.only != "sqlite":
        with PostgresServer(durable=True) as server:
            print(f"Appended {BASE:,} in {fill(server.url(), bench.corpus, bench.store(BASE)):.0f} s")
            describe(f"PostgreSQL, {BASE:,} messages", server.url(), bench)


if __name__ == "__main__":
    main()
