"""Statements, and each passage's role. An older store's statements are recognised later, in the background."""

SCRIPT = """
ALTER TABLE km_passages ADD COLUMN role BIGINT NOT NULL DEFAULT 0;
UPDATE km_passages SET role = (
    SELECT CASE m.role WHEN 'user' THEN 0 WHEN 'assistant' THEN 1 WHEN 'tool' THEN 2 ELSE 3 END
    FROM km_messages m WHERE m.caller = km_passages.caller AND m.id = km_passages.message_id
) WHERE EXISTS (
    SELECT 1 FROM km_messages m
    WHERE m.caller = km_passages.caller AND m.id = km_passages.message_id AND m.role <> 'user'
);

ALTER TABLE km_callers ADD COLUMN recogniser {text} NOT NULL DEFAULT '';
ALTER TABLE km_callers ADD COLUMN recognised BIGINT NOT NULL DEFAULT 0;

CREATE TABLE km_statements (
    caller {text} NOT NULL,
    number BIGINT NOT NULL,
    span_start BIGINT NOT NULL,
    span_end BIGINT NOT NULL,
    is_instruction BIGINT NOT NULL,
    sureness BIGINT NOT NULL,
    pooled {bytes} NOT NULL,
    PRIMARY KEY (caller, number, span_start)
)
"""
