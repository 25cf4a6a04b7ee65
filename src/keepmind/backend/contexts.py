"""Briefings, and contexts with their summaries."""

from dataclasses import dataclass
from typing import Any

from keepmind.contexts import builder, compaction, replay
from keepmind.contexts.briefing import builder as briefings
from keepmind.contexts.briefing.values import Briefing
from keepmind.contexts.compaction import Piece
from keepmind.contexts.material import Frame
from keepmind.contexts.values import Context
from keepmind.conversations.summaries import Summary
from keepmind.recall.values import SearchFilter
from keepmind.runtime import Runtime


@dataclass(frozen=True)
class LocalContexts:
    runtime: Runtime

    def build(self, caller: str, id: str | None, text: str | None, frame: Frame) -> Context:
        return builder.build(self.runtime, caller, id, text, frame)

    def briefing(self, caller: str, text: str, max_tokens: int, within: SearchFilter) -> Briefing:
        return briefings.build(self.runtime, caller, text, max_tokens, within)

    def own_words(self, caller: str, id: str, messages: Any) -> Any:
        return replay.own_words(messages, replay.reader_of(self.runtime.db, caller, id))

    def plan_compaction(self, caller: str, id: str, frame: Frame, force: bool) -> int | None:
        return compaction.plan_compaction(self.runtime, caller, id, frame, force)

    def next_piece(self, caller: str, id: str, through: int | None, frame: Frame) -> Piece | None:
        return compaction.next_piece(self.runtime, caller, id, through, frame)

    def save_summary(self, caller: str, id: str, piece: Piece, text: str) -> Summary | None:
        return compaction.save_summary(self.runtime, caller, id, piece, text)
