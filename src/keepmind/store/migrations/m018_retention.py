"""When each conversation was last written to by the clock, and whether retention may take it.

Nobody could keep a conversation before, so each waits for the owner's confirmation, unless it is known to be preloaded.
"""

SCRIPT = """
ALTER TABLE km_conversations ADD COLUMN written_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE km_conversations ADD COLUMN keep BIGINT NOT NULL DEFAULT 3;
UPDATE km_conversations SET written_at = updated_at;
UPDATE km_conversations SET keep = 1
WHERE (caller, id) IN (SELECT caller, conversation_id FROM km_messages WHERE preloaded = 1)
"""
