"""Speed, memory and disk on SQLite, with the real encoder and the default ranking.

    python -m benchmarks.speed DATA_FOLDER STORES_FOLDER [MEASURE...]

The stores are built in STORES_FOLDER on the first run, which takes some minutes.
"""

import argparse
import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.corpus import CALLER, Corpus
from benchmarks.timing import describe_machine, milliseconds, p99, report, side_by_side
from keepmind import Memory, Settings

SMALL_CALLERS, SMALL_MESSAGES = 10_000, 10


def in_fresh_process(db: str, questions: list[str]) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.fresh_process", db, CALLER]
    done = subprocess.run(command, input=json.dumps(questions), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


class Bench:
    def __init__(self, corpus: Corpus, folder: Path) -> None:
        self.corpus = corpus
        self.folder = folder
        self.questions = corpus.questions[:1000]

    def store(self, count: int) -> str:
        """One conversation holds all the messages: the hard case for `context`."""
        return self.corpus.store(str(self.folder / f"messages-{count}.db"), count, per_conversation=count)

    @contextlib.contextmanager
    def copy(self, count: int) -> Iterator[Memory]:
        with (
            tempfile.TemporaryDirectory(dir=self.folder) as scratch,
            Memory(shutil.copy(self.store(count), scratch), Settings()) as memory,
        ):
            yield memory

    def recall(self) -> None:
        """The bare encoding is timed as keepmind runs it, and with ONNX Runtime's default threads."""
        from keepmind.recall.encoding.encoder import onnxruntime

        with Memory(self.store(100_000), Settings()) as memory:
            encoder = memory.encoders.get()
            bare_session = onnxruntime.InferenceSession(encoder.model)
            feeds = {question: encoder.feed([encoder.tokenise(question)]) for question in self.questions}
            ours, same, bare = side_by_side(
                self.questions,
                memory.caller(CALLER).recall,
                lambda question: encoder.session.run(None, feeds[question]),
                lambda question: bare_session.run(None, feeds[question]),
            )
        for name, base in (("on one thread", same), ("on all cores", bare)):
            report(f"recall, 100,000 messages, median, against the bare encoding {name}", median(ours), median(base), 5)
            report(f"recall, 100,000 messages, p99, against the bare encoding {name}", p99(ours), median(base), 15)

    def briefing(self) -> None:
        with Memory(self.store(100_000), Settings()) as memory:
            caller = memory.caller(CALLER)
            times = side_by_side(self.questions[:500], caller.briefing, caller.recall)
        report("briefing, 100,000 messages, against recall", *map(median, times), 3)

    def indexing(self) -> None:
        """Every message is the user's here, which is the hard case: only those are searched for statements."""
        with tempfile.TemporaryDirectory() as scratch, Memory(f"{scratch}/memory.db", Settings()) as memory:
            batches, encoder = memory.backlog.batches, memory.encoders.get()
            chat, messages = memory.caller(CALLER).conversations.open(), self.corpus.messages(5_120)
            vectors = statements = 0.0
            with memory.backlog.deferred():
                for _ in range(20):
                    chat.append([next(messages) | {"role": "user"} for _ in range(256)])
                    vectors += milliseconds(partial(batches.encode, all_cores=True), CALLER, encoder)
                    statements += milliseconds(partial(batches.recognise, all_cores=True), CALLER, encoder)
        report("indexing 5,120 messages with statements, against without", vectors + statements, vectors, 1.25)

    def after_append(self) -> None:
        with self.copy(100_000) as memory:
            caller, messages = memory.caller(CALLER), self.corpus.messages(1000, seed=1)
            chat, quiet, after = caller.conversations.get("chat-0"), [], []
            for start in range(0, 500, 50):
                memory.index()
                caller.recall("warm up")
                block = self.questions[start : start + 50]
                quiet += [milliseconds(caller.recall, question) for question in block]
                for question in block:
                    chat.append([next(messages)])
                    after.append(milliseconds(caller.recall, question))
        report("recall right after an append, against a quiet one", median(after), median(quiet), 1.5)

    def many_callers(self) -> None:
        chosen = SMALL_CALLERS // 2
        with (
            Memory(self.folder / "crowd.db", Settings()) as crowd,
            Memory(self.folder / "alone.db", Settings()) as alone,
        ):
            if not alone.callers():
                messages = self.corpus.messages(SMALL_CALLERS * SMALL_MESSAGES)
                for number in range(SMALL_CALLERS):
                    batch = [next(messages) for _ in range(SMALL_MESSAGES)]
                    for memory in (crowd, alone) if number == chosen else (crowd,):
                        memory.caller(f"caller-{number}").conversations.open("chat").append(batch)
            crowd.index()
            alone.index()
            for name in crowd.callers():
                crowd.caller(name).recall("warm up")
            said = alone.caller(f"caller-{chosen}").conversations.get("chat").messages()
            questions = [" ".join(message.text.split()[:10]) for message in said] * 50
            times = side_by_side(questions, *(memory.caller(f"caller-{chosen}").recall for memory in (crowd, alone)))
        report("recall of a small caller among 10,000, against alone", *map(median, times), 1.5)

    def context(self) -> None:
        with Memory(self.store(100_000), Settings()) as large, Memory(self.store(10_000), Settings()) as small:
            chats = [memory.caller(CALLER).conversations.get("chat-0") for memory in (large, small)]
            for context in (chat.context("Hello") for chat in chats):
                print(f"  {context.tokens:,} of {context.max_tokens:,} tokens, {context.messages_left_out:,} left out")
            times = side_by_side(self.questions[:100], *(chat.context for chat in chats), block=10)
        report("context, 100,000 messages against 10,000", *map(median, times), 2)

    def append(self) -> None:
        with self.copy(100_000) as memory:
            chat = memory.caller(CALLER).conversations.get("chat-0")
            with contextlib.closing(sqlite3.connect(f"{memory.db.location}.bare", isolation_level=None)) as bare:
                bare.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON")
                bare.execute("CREATE TABLE messages (id INTEGER PRIMARY KEY, role, content)")
                times = side_by_side(
                    ({**message, "timestamp": None} for message in self.corpus.messages(3000, seed=1)),
                    lambda message: chat.append([message]),
                    lambda message: bare.execute("INSERT INTO messages VALUES (NULL, :role, :content)", message),
                )
        report("append of one message, against a bare insert", *map(median, times), 3)

    def size(self) -> None:
        db = self.store(100_000)
        print(f"process memory, 100,000 messages: {in_fresh_process(db, self.questions)['megabytes']:.0f} MB (400)")
        print(f"disk: {Path(db).stat().st_size / 100_000:,.0f} bytes a message of 150 characters (4,096)")

    def first_recall(self) -> None:
        stores = self.store(100_000), self.store(100)
        runs = [[in_fresh_process(db, [question]) for db in stores] for question in self.questions[:9]]
        for key, what in (("from_import", "from `import keepmind` on"), ("call", "the call alone")):
            large, small = (median(run[side][key] for run in runs) for side in (0, 1))
            report(f"first recall, 100,000 messages against 100, {what}", large, small, 2)


MEASURES = (
    "recall",
    "briefing",
    "indexing",
    "after_append",
    "many_callers",
    "context",
    "append",
    "size",
    "first_recall",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("stores", type=Path)
    parser.add_argument("measures", nargs="*", help=f"default: all of {', '.join(MEASURES)}")
    options = parser.parse_args()
    bench = Bench(Corpus(options.data), options.stores)
    print(describe_machine())
    for measure in options.measures or MEASURES:
        getattr(bench, measure)()


if __name__ == "__main__":
    main()
