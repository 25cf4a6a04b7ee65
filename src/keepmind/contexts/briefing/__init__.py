"""Briefings: the facts, statements and excerpts that a model should know for one request."""
