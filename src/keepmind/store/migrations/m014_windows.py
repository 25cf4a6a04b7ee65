"""What a coding agent's window holds of memory, as ids and spans."""

SCRIPT = """
CREATE TABLE km_windows (
    caller {text} NOT NULL,
    conversation_id {text} NOT NULL,
    contents {text} NOT NULL,
    used_at BIGINT NOT NULL,
    PRIMARY KEY (caller, conversation_id)
) {clustered}
"""
