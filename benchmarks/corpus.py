"""Large stores made of real text, and real questions to ask them."""

import itertools
import random
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.datasets import DATA_SETS
from keepmind import Memory, Settings

CALLER = "reader"
MESSAGE_CHARS = 150
_START = datetime(2023, 1, 1, tzinfo=UTC)


class Corpus:
    def __init__(self, data: Path) -> None:
        samples = [sample for read in DATA_SETS.values() for sample in read(data)]
        self.questions = [question.text for sample in samples for question in sample.questions]
        random.Random(1).shuffle(self.questions)
        self._sentences = [
            (message.get("name"), sentence)
            for sample in samples
            for conversation in sample.conversations
            for message in conversation.values()
            for sentence in re.split(r"(?<=[.!?])\s+|\n+", message["content"])
            if 10 < len(sentence) < 2 * MESSAGE_CHARS
        ]

    def sentences_of_messages(self, count: int, seed: int = 0) -> Iterator[tuple[str | None, list[str]]]:
        """Each message's speaker and sentences: the sentences in their own order, and then reshuffled."""
        shuffler, sentences = random.Random(seed), self._sentences
        reshuffled = (each for _ in itertools.count() for each in shuffler.sample(sentences, len(sentences)))
        source, written = itertools.chain(sentences if seed == 0 else (), reshuffled), 0
        for number in range(count):
            name, first = next(source)
            said, written = [first], written + len(first)
            while written < (number + 1) * MESSAGE_CHARS - 30:
                said.append(next(source)[1])
                written += 1 + len(said[-1])
            yield name, said

    def messages(self, count: int, seed: int = 0) -> Iterator[dict[str, Any]]:
        """Messages of 150 characters on average."""
        for number, (name, said) in enumerate(self.sentences_of_messages(count, seed)):
            role, at = "assistant" if number % 2 else "user", _START + timedelta(minutes=5 * number)
            yield {"role": role, "name": name, "content": " ".join(said), "timestamp": at}

    def load(
        self, memory: Memory, count: int, *, caller: str = CALLER, per_conversation: int = 100, seed: int = 0
    ) -> None:
        messages, batch_size = self.messages(count, seed), min(per_conversation, 1000)
        for start in range(0, count, batch_size):
            chat = memory.caller(caller).conversations.open(f"chat-{start // per_conversation}")
            chat.append(list(itertools.islice(messages, batch_size)))

    def store(self, db: str, count: int, **options: Any) -> str:
        """Fill and index `db`, unless that has been done."""
        with Memory(db, Settings()) as memory:
            if not memory.callers():
                self.load(memory, count, **options)
            memory.index()
        return db
