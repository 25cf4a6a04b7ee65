"""Recall's results. They live beside facts because a hit says when a fact has overtaken it."""

from dataclasses import dataclass

from keepmind.api.facts import Facts
from keepmind.conversations import reading
from keepmind.facts import matching
from keepmind.messages.message import Message
from keepmind.recall.values import FoundPassage, ScoreParts
from keepmind.store.database import Transaction
from keepmind.values import Page


@dataclass(frozen=True)
class Hit:
    message: Message
    conversation_id: str
    score: float
    excerpt: str
    """The message's best passage, word for word. If it is superseded, its date and a mark come first."""
    parts: ScoreParts
    span: tuple[int, int]
    """Where the passage stands in `message.text`."""
    superseded_by: tuple[str, ...] = ()
    """The ids of facts that said what this passage says, and have been updated since."""

    def explain(self) -> str:
        return f"{self.score:.2f} = {self.parts}" if str(self.parts) else f"{self.score:.2f}: the only candidate"


@dataclass(frozen=True, eq=False)
class Hits(Page[Hit]):
    """Best first. `notice` says so when the encoder was not used."""

    notice: str | None = None


def read_hits(tx: Transaction, facts: Facts, found: list[FoundPassage]) -> tuple[Hit, ...]:
    if not found:
        return ()
    messages = reading.by_id(tx, facts.caller, (each.message_id for each in found))
    revised = facts.snapshot(tx).revised
    hits = []
    for id, start, end, score, parts in found:
        message = messages[id]
        excerpt = message.text[start:end].strip()
        if newer := matching.superseding(revised, excerpt) if revised else ():
            excerpt = f"[{message.timestamp:%Y-%m-%d}, superseded] {excerpt}"
        hits.append(Hit(message, message.conversation_id, score, excerpt, parts, (start, end), newer))
    return tuple(hits)
