"""How many of the ten hits stay the same when sign bits, not a full scan, choose among 100,000 vectors.

python -m benchmarks.first_stage DATA_FOLDER STORES_FOLDER
"""

import sys
from pathlib import Path
from statistics import mean
from unittest import mock

from benchmarks.corpus import CALLER, Corpus
from benchmarks.speed import Bench
from keepmind import Memory, Settings
from keepmind.recall.ranking import stages


def share_of_full_scan(memory: Memory, questions: list[str]) -> float:
    def hits() -> list[set[str]]:
        return [{hit.message.id for hit in memory.caller(CALLER).recall(each)} for each in questions]

    quick = hits()
    with mock.patch.object(stages, "FULL_SCAN", sys.maxsize):
        full = hits()
    return mean(len(a & b) / len(b) for a, b in zip(quick, full, strict=True) if b)


def main(data: str, stores: str) -> None:
    bench = Bench(Corpus(Path(data)), Path(stores))
    with Memory(bench.store(100_000), Settings()) as memory:
        print(f"{share_of_full_scan(memory, bench.questions[:500]):.3f} of the hits are the same")


if __name__ == "__main__":
    main(*sys.argv[1:])
