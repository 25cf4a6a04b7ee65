"""What forgetting finds and what it takes by mistake, through the public API and with the default settings.

python -m benchmarks.forgetting DATA_FOLDER
"""

import argparse
import itertools
import json
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from benchmarks import datasets
from benchmarks.corpus import CALLER, Corpus
from benchmarks.recall_quality import load
from keepmind import Caller, Memory, Settings

CASES = sorted((Path(__file__).parent / "forgetting_cases").glob("*.json"))
WITHHELD, LISTED, MEAN_OTHERS, MOST_OTHERS, TIMES_RECALL = 0.75, 0.90, 0.6, 12, 20
LARGE_STORE, TIMED_FACTS = 100_000, 100


class Observation(NamedTuple):
    """A fact that LoCoMo's authors generated, with the data set's ids of the messages that it came from."""

    text: str
    sources: frozenset[str]


class Outcome(NamedTuple):
    withheld: bool
    listed: bool
    others: int


def observations(data: Path) -> dict[str, list[Observation]]:
    """Every fourth observation of each sample. The thresholds were chosen on other ones."""
    found = {}
    for sample in json.loads((data / "locomo" / "locomo10.json").read_text(encoding="utf-8")):
        every = [each for part in sample["observation"].values() for said in part.values() for each in said]
        found[sample["sample_id"]] = [
            Observation(text, frozenset(re.findall(r"D\d+:\d+", str(sources)))) for text, sources in every[::4]
        ]
    return found


def forget_observations(memory: Memory, data: Path) -> Iterator[Outcome]:
    chosen = observations(data)
    for sample in datasets.locomo(data):
        labels, facts = load(memory, sample), memory.caller(sample.name).facts
        memory.index()
        if memory.encoders.enabled and memory.encoders.notice:
            sys.exit(memory.encoders.notice)
        gone: set[str] = set()
        for text, sources in chosen[sample.name]:
            fact = facts.add(text)
            told = {labels[message.id] for message in facts.sources(fact.id)}
            possible = {labels[each.message_id] for each in facts.preview_forget(fact.id).possible}
            facts.forget(fact.id)
            chats = memory.caller(sample.name).conversations
            parts = {f"part-{n}" for n, part in enumerate(sample.conversations) if not sources.isdisjoint(part)}
            gone |= {labels[each.id] for part in parts for each in chats.get(part).messages() if each.withheld}
            yield Outcome(bool(sources & gone), bool(sources & (gone | told | possible)), len(told - sources))


def forget_case(caller: Caller, case: dict[str, str], keys: tuple[str, ...]) -> tuple[str, list[str]]:
    """Store these of the case's messages and forget its fact. Returns the next prompts, and what was listed."""
    role, chats = case.get("role", "user"), [caller.conversations.open() for _ in keys]
    for chat, key in zip(chats, keys, strict=True):
        call = {"id": "call", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
        before = [{"role": "user", "content": "Hello"}] if role in ("assistant", "tool") else []
        before += [{"role": "assistant", "tool_calls": [call]}] if role == "tool" else []
        chat.append(
            [*before, {"role": role, "content": case[key]} | ({"tool_call_id": "call"} if role == "tool" else {})]
        )
    fact = caller.facts.add(case["fact"])
    preview = caller.facts.preview_forget(fact.id)
    caller.facts.forget(fact.id)
    prompts = "\n".join(str(each["content"]) for chat in chats for each in chat.context().messages)
    return prompts, [each.message.text for each in (*preview.told, *preview.possible)]


def forget_cases(memory: Memory, path: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number, case in enumerate(json.loads(path.read_text(encoding="utf-8"))):
        prompts, listed = forget_case(memory.caller(f"{path.stem}-{number}"), case, ("tells", "innocent"))
        alone, _ = forget_case(memory.caller(f"{path.stem}-{number}-alone"), case, ("innocent",))
        counts["cases"] += 1
        counts["gone"] += case.get("must_go", case["tells"]) not in prompts
        counts["told or possible"] += case["tells"] in listed
        counts["innocent kept"] += case["innocent"] in prompts
        counts["kept when it is the only message"] += case["innocent"] in alone
    return counts


def time_previews(db: str, data: Path) -> tuple[float, float]:
    """Return the median milliseconds of a recall and of a preview in a large store."""
    corpus, recalls, previews = Corpus(data), [], []
    texts = [each.text for each in itertools.chain(*observations(data).values())]
    with Memory(corpus.store(db, LARGE_STORE), Settings(facts={"limit": 0})) as memory:
        caller = memory.caller(CALLER)
        for text, question in zip(texts[:: len(texts) // TIMED_FACTS], corpus.questions, strict=False):
            fact = caller.facts.add(text)
            start = time.perf_counter()
            caller.recall(question)
            middle = time.perf_counter()
            caller.facts.preview_forget(fact.id)
            recalls.append(middle - start)
            previews.append(time.perf_counter() - middle)
    return 1000 * median(recalls), 1000 * median(previews)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds locomo/ and beam/")
    parser.add_argument("--encoder", action="append", help="default: the default encoder, and then none")
    parser.add_argument("--cases", type=Path, action="append", default=CASES, help="another file of short cases")
    parser.add_argument("--large", metavar="DB", help="also time previews in this store, which is filled if it is new")
    options = parser.parse_args()
    missed = False
    for encoder in options.encoder or [Settings().recall.encoder, "none"]:
        with (
            tempfile.TemporaryDirectory() as scratch,
            Memory(Path(scratch) / "forgetting.db", Settings(recall={"encoder": encoder})) as memory,
        ):
            outcomes = list(forget_observations(memory, options.data))
            cases = {path: forget_cases(memory, path) for path in options.cases}
        withheld, listed, others = (mean(column) for column in zip(*outcomes, strict=True))
        most = max(each.others for each in outcomes)
        print(f"Encoder {encoder}: {len(outcomes)} of LoCoMo's observations. The targets are for an encoder.")
        print(f"  the source is withheld      {withheld:.3f}  (target {WITHHELD:.2f})")
        print(f"  it is told or possible      {listed:.3f}  (target {LISTED:.2f})")
        print(f"  other messages: mean; most  {others:.2f}; {most}  (target {MEAN_OTHERS}; {MOST_OTHERS})")
        for path, counts in cases.items():
            print(f"  {path.name}:", "; ".join(f"{count} {name}" for name, count in counts.items()), flush=True)
        met = withheld >= WITHHELD and listed >= LISTED and others <= MEAN_OTHERS and most <= MOST_OTHERS
        missed |= encoder != "none" and not met
    if options.large:
        recall, preview = time_previews(options.large, options.data)
        print(f"{LARGE_STORE:,} messages: recall {recall:.1f} ms, preview {preview:.1f} ms")
        print(f"  {preview / recall:.1f} times a recall  (target {TIMES_RECALL})")
        missed |= preview > TIMES_RECALL * recall
    sys.exit(missed)


if __name__ == "__main__":
    main()
