"""Statements: the sentences in which a user says something lasting about themselves, or about how to answer."""
