"""Contexts and summaries, for a turn loop of your own. These names live in `api/`, `contexts/` and `messages/`."""

from keepmind.api.context_steps import build, next_piece, own_words, plan_compaction, save_summary
from keepmind.contexts.builder import window_of
from keepmind.contexts.compaction import Piece
from keepmind.contexts.values import Budget, Context, ContextNotice
from keepmind.messages.tokens import corrected_scale, estimate_tokens

__all__ = [
    "Budget",
    "Context",
    "ContextNotice",
    "Piece",
    "build",
    "corrected_scale",
    "estimate_tokens",
    "next_piece",
    "own_words",
    "plan_compaction",
    "save_summary",
    "window_of",
]
