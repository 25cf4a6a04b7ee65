"""Evidence recall@10 on LoCoMo and BEAM, through the public API and with the default settings.

python -m benchmarks.recall_quality DATA_FOLDER
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

from benchmarks.datasets import DATA_SETS, Sample
from keepmind import Memory, Settings

TARGETS = {("LoCoMo", True): 0.81, ("BEAM", True): 0.58, ("LoCoMo", False): 0.73, ("BEAM", False): 0.47}


def load(memory: Memory, sample: Sample) -> dict[str, str]:
    """Returns the data set's id for each stored message."""
    labels = {}
    for number, messages in enumerate(sample.conversations):
        chat = memory.caller(sample.name).conversations.open(f"part-{number}")
        stored = list(chat.messages(limit=len(messages))) or chat.append(messages.values())
        labels.update(zip((message.id for message in stored), messages, strict=True))
    return labels


def score(memory: Memory, samples: list[Sample]) -> dict[str, list[float]]:
    labels = {id: label for sample in samples for id, label in load(memory, sample).items()}
    memory.index()
    if memory.encoders.enabled and memory.encoders.notice:
        sys.exit(memory.encoders.notice)
    scores = defaultdict(list)
    for sample in samples:
        for question in sample.questions:
            found = {labels[hit.message.id] for hit in memory.caller(sample.name).recall(question.text, limit=10)}
            scores[question.category].append(len(found & question.evidence) / len(question.evidence))
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds locomo/ and beam/")
    parser.add_argument("--encoder", action="append", help="default: the default encoder, and then none")
    parser.add_argument("--keep", type=Path, help="keep the stores in this folder, and use those that are there")
    options = parser.parse_args()
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        for name, read in DATA_SETS.items():
            samples = list(read(options.data))
            messages = sum(len(each) for sample in samples for each in sample.conversations)
            for encoder in options.encoder or [Settings().recall.encoder, "none"]:
                with Memory(
                    (options.keep or Path(scratch)) / f"{name}.db", Settings(recall={"encoder": encoder})
                ) as memory:
                    scores = score(memory, samples)
                every = [value for values in scores.values() for value in values]
                target = TARGETS[name, encoder != "none"]
                missed |= mean(every) < target
                print(f"{name}, encoder {encoder}: {messages:,} messages, {len(every):,} questions")
                for category, values in sorted(scores.items()):
                    print(f"  {category:<26}{len(values):>6}  {mean(values):.3f}")
                print(f"  {'all':<26}{len(every):>6}  {mean(every):.3f}  (target {target:.2f})", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
