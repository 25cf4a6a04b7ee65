"""The first `recall` after a delete, a clear or a forget, against a warm one, beside 100,000 messages.

    python -m benchmarks.after_removal DATA_FOLDER STORES_FOLDER [--database sqlite]

Each of 15 rounds removes a conversation of 100 messages, or a fact that five of its messages tell of. The warm recall
has the same question, and comes just before the removal.
"""

import itertools
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.composed import BASE, fill
from benchmarks.corpus import CALLER, Corpus
from benchmarks.speed import Bench
from benchmarks.survival.harness import ENCODER, Outcome, databases, kind_of, options, publish
from benchmarks.timing import milliseconds
from keepmind import Memory
from tests.support.stores import user

TARGET, _ROUNDS = 2, 15


def run(new_db: Callable[[], str], bench: Bench) -> Outcome:
    outcome = Outcome(f"The first recall after a removal, on {kind_of(db := new_db())}")
    fill(db, bench.corpus, bench.store(BASE))
    questions, messages = iter(bench.questions), bench.corpus.messages(BASE, seed=3)
    with Memory(db, ENCODER) as memory:
        caller = memory.caller(CALLER)
        for change in ("delete", "clear", "forget"):
            warm, first = [], []
            for number, question in enumerate(itertools.islice(questions, _ROUNDS)):
                fact = caller.facts.add(f"The code to {change} locker {number} is {447_199 + 37 * number}")
                chat = caller.conversations.create(messages=[*itertools.islice(messages, 95), *[user(fact.text)] * 5])
                memory.index()
                caller.recall(question)
                warm.append(milliseconds(caller.recall, question))
                if change == "forget":
                    caller.facts.forget(fact.id)
                else:
                    chat.clear() if change == "clear" else chat.delete()
                first.append(milliseconds(caller.recall, question))
            ratio = median(first) / median(warm)
            row = {"After": change, "First, ms": median(first), "Warm, ms": median(warm), "Ratio": f"{ratio:.2f}"}
            outcome.rows.append(row | {"Longest, ms": max(first)})
            outcome.require(ratio <= TARGET, f"After a {change}, recall is over {TARGET} times slower.")
    return outcome


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("stores", type=Path)
    given = parser.parse_args()
    made = Bench(Corpus(given.data), given.stores)
    publish(run(new_db, made) for new_db in databases(given.database))
