"""The withheld parts of messages, the mark of preloaded ones, and an id that tells a caller from an erased namesake.

A message that is withheld and names no parts is withheld whole, as all were before.
"""

SCRIPT = """
ALTER TABLE km_messages ADD COLUMN withheld_parts {text} NOT NULL DEFAULT '';
ALTER TABLE km_messages ADD COLUMN preloaded BIGINT NOT NULL DEFAULT 0;
ALTER TABLE km_callers ADD COLUMN incarnation BIGINT NOT NULL DEFAULT 1
"""
