"""Imports generated ChatGPT exports of two sizes: peak memory, time for each megabyte, and recall right afterwards.

python -m benchmarks.large_import [--megabytes 500]
"""

import argparse
import itertools
import json
import os
import random
import string
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

MEMORY_TARGET_MB = 500
LINEAR_WITHIN = 1.3
SIZE_RATIO = 4
VOCABULARY = 50_000
NEEDLE = "needle{}x"


class Run(NamedTuple):
    megabytes: float
    messages: int
    seconds: float
    peak_mb: float
    store_mb: float
    found: bool


def conversations(seed: int) -> Iterator[tuple[dict[str, Any], int]]:
    """Each with its number of visible messages. Words follow Zipf's law, and titles repeat, as real ones do."""
    chance = random.Random(seed)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(VOCABULARY)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def prose(length: int) -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=length)) + "."

    for number in itertools.count():
        at, parent, mapping = 1.67e9 + number * 3600, None, {}
        turns = [("system", "")]
        for _ in range(exchanges := chance.randint(1, 15)):
            turns += [("user", prose(chance.randint(5, 60))), ("assistant", prose(chance.randint(30, 400)))]
        turns[1] = ("user", f"{turns[1][1]} {NEEDLE.format(number)}")
        for role, text in turns:
            id = str(uuid.UUID(int=chance.getrandbits(128)))
            at += 30
            message = {
                "id": id,
                "author": {"role": role, "name": None, "metadata": {}},
                "create_time": at,
                "update_time": None,
                "content": {"content_type": "text", "parts": [text]},
                "status": "finished_successfully",
                "end_turn": role == "assistant",
                "weight": 1.0,
                "metadata": {"is_visually_hidden_from_conversation": role == "system", "model_slug": "gpt-4o"},
                "recipient": "all",
            }
            mapping[id] = {"id": id, "message": message, "parent": parent, "children": []}
            if parent:
                mapping[parent]["children"].append(id)
            parent = id
        title = "New chat" if number % 5 == 0 else prose(3)
        id = str(uuid.UUID(int=chance.getrandbits(128)))
        yield {"id": id, "title": title, "create_time": at, "mapping": mapping, "current_node": parent}, 2 * exchanges


def generate(path: Path, megabytes: float) -> tuple[int, int]:
    """Returns how many conversations and visible messages the file holds."""
    count = messages = 0
    with path.open("wb") as file:
        for conversation, visible in conversations(seed=1):
            file.write((b", " if count else b"[") + json.dumps(conversation).encode())
            count, messages = count + 1, messages + visible
            if file.tell() >= megabytes * 1e6:
                break
        file.write(b"]")
    return count, messages


def keepmind(*arguments: object) -> tuple[Any, float]:
    """The JSON that a command prints, and the peak memory of its process in megabytes."""
    command = [sys.executable, "-m", "keepmind", *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"keepmind {arguments[0]} failed.")
    return json.loads(output), usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def measure(megabytes: float) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        export, db = Path(folder, "conversations.json"), Path(folder, "memory.db")
        count, messages = generate(export, megabytes)
        start = time.perf_counter()
        report, peak = keepmind("import", export, "--db", db, "--no-index")
        seconds = time.perf_counter() - start
        if (report["conversations"], report["messages"]) != (count, messages):
            sys.exit(f"Expected {count} conversations and {messages} messages, but got {report}.")
        needles = [NEEDLE.format(number) for number in (0, count // 2, count - 1)]
        hits, _ = keepmind("recall", " ".join(needles), "--db", db)
        found = all(any(needle in hit["message"]["content"] for hit in hits) for needle in needles)
        return Run(export.stat().st_size / 1e6, messages, seconds, peak, db.stat().st_size / 1e6, found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=500)
    size = parser.parse_args().megabytes
    print("| Export | Messages | Time | For each MB | Peak memory | Store | Found by keyword |\n" + "|---" * 7 + "|")
    runs = []
    for megabytes in (size / SIZE_RATIO, size):
        runs.append(run := measure(megabytes))
        print(
            f"| {run.megabytes:.0f} MB | {run.messages:,} | {run.seconds:.1f} s | {run.seconds / run.megabytes:.3f} s "
            f"| {run.peak_mb:.0f} MB | {run.store_mb:.0f} MB | {'yes' if run.found else 'no'} |",
            flush=True,
        )
    small, large = runs
    growth = (large.seconds / large.megabytes) / (small.seconds / small.megabytes)
    targets = {
        f"peak memory under {MEMORY_TARGET_MB} MB": large.peak_mb < MEMORY_TARGET_MB,
        f"time for each MB within {LINEAR_WITHIN} times the smaller run's (it is {growth:.2f})": growth
        <= LINEAR_WITHIN,
        "keywords find the first, middle and last conversation": small.found and large.found,
    }
    for target, met in targets.items():
        print(f"{'Met' if met else 'MISSED'}: {target}")
    sys.exit(not all(targets.values()))


if __name__ == "__main__":
    main()
