"""Stems for more languages. The passages that are stored already get their terms again later, in the background."""

SCRIPT = """
ALTER TABLE km_callers ADD COLUMN stale_terms BIGINT NOT NULL DEFAULT 0;
UPDATE km_callers SET stale_terms = passages
"""
