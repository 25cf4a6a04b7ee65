"""A caller's remote, the changes that wait for it, and where the visible history begins."""

SCRIPT = """
ALTER TABLE km_callers ADD COLUMN history_start BIGINT NOT NULL DEFAULT 0;

CREATE TABLE km_sync_remotes (
    caller {text} PRIMARY KEY,
    scope {text} NOT NULL,
    name TEXT NOT NULL,
    id BIGINT NOT NULL,
    version BIGINT NOT NULL,
    cursor {text},
    epoch BIGINT NOT NULL,
    queued BIGINT NOT NULL,
    last_success BIGINT,
    last_error TEXT,
    failures BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    tried BIGINT NOT NULL
) {clustered};

CREATE TABLE km_sync_outbox (
    caller {text} NOT NULL,
    item_id {text} NOT NULL,
    position BIGINT NOT NULL,
    kind {text} NOT NULL,
    fact_id {text} NOT NULL,
    PRIMARY KEY (caller, item_id, position)
) {clustered}
"""
