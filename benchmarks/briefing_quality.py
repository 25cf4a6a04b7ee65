"""How much of a question's evidence a briefing holds, and how short it is for a request that needs no memory.

python -m benchmarks.briefing_quality DATA_FOLDER
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from benchmarks.datasets import DATA_SETS, Question, Sample, prefeval, unrelated_requests
from benchmarks.recall_quality import load
from keepmind import Memory, Settings

TARGETS = {"LoCoMo": 0.88, "BEAM": 0.63, "PrefEval": 0.85}
MAX_TOKENS, MOST_CHARS, MOST_PADDING, RUN_CHARS = 2_000, 9_000, 600, 300


def holds(briefing: str, evidence: str) -> bool:
    """Whether the briefing has the whole text, or 300 characters of it in a row, white space aside."""
    text = " ".join(evidence.split())
    return any(text[start : start + RUN_CHARS] in briefing for start in range(max(len(text) - RUN_CHARS, 0) + 1))


def share_held(memory: Memory, sample: Sample, question: Question) -> float:
    text = memory.caller(sample.name).briefing(question.text, max_tokens=MAX_TOKENS).text
    if len(text) > MOST_CHARS:
        sys.exit(f"A briefing has {len(text):,} characters; the method allows {MOST_CHARS:,}.")
    briefing = " ".join(text.split())
    if question.sentence:
        return " ".join(question.sentence.split()) in briefing
    messages = {id: each for conversation in sample.conversations for id, each in conversation.items()}
    return mean(holds(briefing, messages[id]["content"]) for id in question.evidence)


def measure(memory: Memory, name: str, samples: list[Sample], requests: list[str]) -> bool:
    """Print one data set's figures, and return whether they meet their targets."""
    for sample in samples:
        load(memory, sample)
    memory.index()
    scores = defaultdict(list)
    for sample in samples:
        for question in sample.questions:
            scores[question.category].append(share_held(memory, sample, question))
    every = [value for values in scores.values() for value in values]
    for category, values in sorted(scores.items()):
        print(f"  {category:<34}{len(values):>6}  {mean(values):.3f}")
    print(f"  {'all':<34}{len(every):>6}  {mean(every):.3f}  (target {TARGETS[name]:.2f})")
    if name == "PrefEval":  # Its stores hold the unrelated requests themselves.
        return mean(every) >= TARGETS[name]
    callers = [memory.caller(sample.name) for sample in samples]
    padding = median(len(caller.briefing(request).text) / 4 for caller in callers for request in requests)
    print(f"  tokens for a request that needs no memory: {padding:.0f}  (at most {MOST_PADDING})", flush=True)
    return mean(every) >= TARGETS[name] and padding <= MOST_PADDING


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds locomo/, beam/ and prefeval/")
    parser.add_argument("--encoder", default=Settings().recall.encoder)
    parser.add_argument("--only", action="append", choices=list(TARGETS), help="default: all data sets")
    parser.add_argument("--keep", type=Path, help="keep the stores in this folder, and use those that are there")
    options = parser.parse_args()
    met, readers = [], DATA_SETS | {"PrefEval": prefeval}
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only or TARGETS:
            print(f"{name}, encoder {options.encoder}")
            db = (options.keep or Path(scratch)) / f"{name}.db"
            with Memory(db, Settings(recall={"encoder": options.encoder})) as memory:
                met.append(measure(memory, name, list(readers[name](options.data)), unrelated_requests(options.data)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
