"""Which conversations follow a client's history, and the places and ids of what was erased from them.

The column is `thread`, and not `conversation_id`, because these rows must outlast their conversation.
"""

SCRIPT = """
ALTER TABLE km_conversations ADD COLUMN recorded BIGINT NOT NULL DEFAULT 0;
CREATE TABLE km_erased (
    caller {text} NOT NULL,
    thread {text} NOT NULL,
    position BIGINT NOT NULL,
    kind {text} NOT NULL,
    source_id {text}
);
CREATE INDEX km_erased_place ON km_erased (caller, thread, position)
"""
