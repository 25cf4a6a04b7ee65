"""Fitting facts, a summary, recent turns and recalled excerpts into a model's window."""

from keepmind.context.builder import build, window_of
from keepmind.context.compaction import Piece, next_piece, plan_compaction, save_summary
from keepmind.context.replay import own_words
from keepmind.context.tokens import corrected_scale, estimate_tokens
from keepmind.context.values import Budget, Context, ContextNotice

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
