"""Records of turns, and the owner's switches for tools."""

SCRIPT = """
CREATE TABLE km_turns (
    caller {text} NOT NULL,
    id {text} NOT NULL,
    conversation_id {text} NOT NULL,
    status {text} NOT NULL,
    started_at BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (caller, id)
);
CREATE INDEX km_turns_conversation ON km_turns (caller, conversation_id, started_at, id);
CREATE INDEX km_turns_started ON km_turns (caller, started_at, id);

CREATE TABLE km_tool_switches (
    channel {text} NOT NULL,
    tool {text} NOT NULL,
    enabled BIGINT NOT NULL,
    PRIMARY KEY (channel, tool)
) {clustered}
"""
