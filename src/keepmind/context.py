"""Fitting facts, a summary, recent turns and recalled excerpts into a model's window."""

from keepmind.contexts.builder import build, window_of
from keepmind.contexts.compaction import Piece, next_piece, plan_compaction, save_summary
from keepmind.contexts.replay import own_words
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
