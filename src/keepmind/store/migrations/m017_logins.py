"""Which caller each of a company's subjects is, and tokens that may only chat. Times are seconds.

The caller's column is `name`, so that erasing a caller leaves the record of when their tokens were ended.
"""

SCRIPT = """
CREATE TABLE km_logins (
    id {text} PRIMARY KEY,
    name {text},
    is_leaving BIGINT NOT NULL,
    newest_issue BIGINT NOT NULL,
    ended_through BIGINT
) {clustered};
CREATE INDEX km_logins_name ON km_logins (name);

ALTER TABLE km_tokens ADD COLUMN chat_only BIGINT NOT NULL DEFAULT 0;
CREATE INDEX km_tokens_subject ON km_tokens (subject)
"""
