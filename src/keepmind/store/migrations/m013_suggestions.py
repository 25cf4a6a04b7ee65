"""Suggestions that wait, the marks on what is never to be suggested, and the work of learning."""

SCRIPT = """
CREATE TABLE km_suggestions (
    caller {text} NOT NULL,
    id {text} NOT NULL,
    message_id {text} NOT NULL,
    span_start BIGINT NOT NULL,
    span_end BIGINT NOT NULL,
    PRIMARY KEY (caller, id)
) {clustered};

CREATE TABLE km_suggestion_marks (
    caller {text} NOT NULL,
    item_id {text} NOT NULL,
    kind {text} NOT NULL,
    span_start BIGINT NOT NULL,
    span_end BIGINT NOT NULL,
    PRIMARY KEY (caller, item_id, kind, span_start, span_end)
) {clustered};

CREATE TABLE km_learning_queue (
    caller {text} NOT NULL,
    message_id {text} NOT NULL,
    conversation_id {text} NOT NULL,
    model_key {text} NOT NULL,
    model_name {text} NOT NULL,
    channel {text} NOT NULL,
    due_at BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    PRIMARY KEY (caller, message_id)
) {clustered};

CREATE TABLE km_learning_leases (
    caller {text} PRIMARY KEY,
    holder {text} NOT NULL,
    expires_at BIGINT NOT NULL
) {clustered}
"""
