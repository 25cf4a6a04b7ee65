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
from keepmind.settings import Recall


@dataclass(frozen=True)
class LocalContexts:
    runtime: Runtime

    def build(self, caller: str, id: str | None, text: str | None, frame: Frame) -> Context:
        context = builder.build(self.runtime, caller, id, text, frame)
        if id is not None and (request := next(replay.requests_in(reversed(context.messages)), None)):
            self.runtime.handed_out.note(caller, id, request)
        return context

    def briefing(self, caller: str, text: str, max_tokens: int, within: SearchFilter) -> Briefing:
        return briefings.build(self.runtime, caller, text, max_tokens, within)

    def explained_briefing(self, caller: str, text: str, max_tokens: int, within: SearchFilter) -> Briefing:
        return briefings.build(self.runtime, caller, text, max_tokens, within, explain=True)

    def briefing_in(
        self, caller: str, id: str, text: str, max_tokens: int, before: str | None, recall: Recall, timezone: str | None
    ) -> Briefing:
        return briefings.build_in(self.runtime, caller, id, text, max_tokens, before, recall, timezone)

    def own_words(self, caller: str, id: str, messages: Any) -> Any:
        return replay.own_words(messages, replay.reader_of(self.runtime.db, caller, id))

    def plan_compaction(self, caller: str, id: str, frame: Frame, force: bool) -> int | None:
        return compaction.plan_compaction(self.runtime, caller, id, frame, force)

    def next_piece(self, caller: str, id: str, through: int | None, frame: Frame) -> Piece | None:
        return compaction.next_piece(self.runtime, caller, id, through, frame)

    def save_summary(self, caller: str, id: str, piece: Piece, text: str) -> Summary | None:
        return compaction.save_summary(self.runtime, caller, id, piece, text)
