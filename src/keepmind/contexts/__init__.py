"""Fitting facts, a summary, recent turns and recalled excerpts into a model's window."""
