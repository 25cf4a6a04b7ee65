"""Saving memory.md and building a context, with 10,000 facts against 1,000, on both databases.

    python -m benchmarks.many_facts DATA_FOLDER

The facts are sentences of the data sets, under 20 topics. The encoder has seen every fact before the timing begins.
"""

import argparse
import itertools
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.corpus import CALLER, Corpus
from benchmarks.timing import describe_machine, milliseconds, report, side_by_side
from keepmind import Caller, Memory, Settings
from tests.support.postgres import PostgresServer

MANY, FEW, TOPICS = 10_000, 1_000, 20


def fill(memory: Memory, corpus: Corpus, count: int) -> Caller:
    caller = memory.caller(CALLER)
    sentences = (each for _, said in corpus.sentences_of_messages(10 * count) for each in said)
    plain = (each for each in sentences if 30 < len(each) < 120 and each[0].isupper() and each.endswith("."))
    texts = list(dict.fromkeys(" ".join(each.split()) for each in plain))[:count]
    sections = (f"## Topic {at}\n" + "\n".join(f"- {text}" for text in texts[at::TOPICS]) for at in range(TOPICS))
    assert len(caller.facts.apply_markdown("# Memory\n\n" + "\n\n".join(sections))) == count
    caller.conversations.open("chat").append(corpus.messages(20))
    memory.index()
    for _ in range(count // 500 + 1):
        caller.facts.search("warm up")
    return caller


def save(caller: Caller, number: int) -> float:
    """Times the saving of a fresh copy in which one line was reworded and one added."""
    edited = caller.facts.markdown().replace("\n- ", f"\n- Has a locker with the number {number}.\n- Also: ", 1)
    return milliseconds(caller.facts.apply_markdown, edited)


def context_after_a_change(caller: Caller, question: str) -> float:
    caller.facts.add(f"Once asked: {question}")
    return milliseconds(caller.conversations.get("chat").context, question, 8_000)


def measure(name: str, new_db: Callable[[], str], corpus: Corpus, recall: dict[str, str]) -> None:
    settings, questions = Settings(facts={"limit": 0}, recall=recall), corpus.questions[:60]
    with Memory(new_db(), settings) as large, Memory(new_db(), settings) as small:
        callers = fill(large, corpus, MANY), fill(small, corpus, FEW)
        sizes = f"{name}, {MANY:,} facts against {FEW:,}"
        chats = [caller.conversations.get("chat") for caller in callers]
        # In the default budget 1,000 facts all fit, so that side neither ranks them nor encodes the request.
        for label, tokens in (("8,000 tokens", 8_000), ("32,000 tokens", 32_000), ("the default budget", None)):
            times = side_by_side(questions, *(partial(chat.context, max_tokens=tokens) for chat in chats), block=10)
            report(f"context with {label}, {sizes}", *map(median, times), 3)
        runs = [[context_after_a_change(caller, question) for caller in callers] for question in questions[:20]]
        many, few = map(median, zip(*runs, strict=True))
        print(f"context with 8,000 tokens right after a new fact, {sizes}: {many:.2f} against {few:.2f} ms")
        runs = [[save(caller, number) for caller in callers] for number in range(15)]
        report(f"saving memory.md, {sizes}", *map(median, zip(*runs, strict=True)), 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=("sqlite", "postgres"))
    options = parser.parse_args()
    corpus = Corpus(options.data)
    print(describe_machine())
    encoders = {"with the encoder": {}, "without it": {"encoder": "none"}}
    if options.only != "postgres":
        with tempfile.TemporaryDirectory() as scratch:
            paths = (f"{scratch}/{number}.db" for number in itertools.count())
            for label, recall in encoders.items():
                measure(f"SQLite {label}", partial(next, paths), corpus, recall)
    if options.only != "sqlite":
        with PostgresServer(durable=True) as server:
            for label, recall in encoders.items():
                measure(f"PostgreSQL {label}", server.new_database, corpus, recall)


if __name__ == "__main__":
    main()
