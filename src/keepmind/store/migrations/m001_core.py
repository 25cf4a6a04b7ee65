"""Callers, conversations, the recall index and facts."""

SCRIPT = """
CREATE TABLE km_meta (
    name {text} PRIMARY KEY,
    value {text} NOT NULL
) {clustered};

CREATE TABLE km_callers (
    caller {text} PRIMARY KEY,
    memory_enabled BIGINT NOT NULL,
    index_epoch BIGINT NOT NULL,
    passages BIGINT NOT NULL,
    encoder {text} NOT NULL,
    encoded BIGINT NOT NULL,
    fact_epoch BIGINT NOT NULL,
    fact_position BIGINT NOT NULL
) {clustered};

CREATE TABLE km_texts (
    caller {text},
    id {text},
    body TEXT,
    PRIMARY KEY (caller, id)
);

CREATE TABLE km_conversations (
    caller {text} NOT NULL,
    id {text} NOT NULL,
    name {text},
    named_by_model BIGINT NOT NULL,
    memory_enabled BIGINT NOT NULL,
    model {text},
    metadata TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    message_count BIGINT NOT NULL,
    last_position BIGINT NOT NULL,
    batch_first BIGINT NOT NULL,
    batch_size BIGINT NOT NULL,
    version BIGINT NOT NULL,
    turn_id {text},
    turn_expires BIGINT NOT NULL,
    turn_stopped BIGINT NOT NULL,
    turn_withheld BIGINT NOT NULL,
    PRIMARY KEY (caller, id)
) {clustered};
CREATE UNIQUE INDEX km_conversations_name ON km_conversations (caller, name) WHERE name IS NOT NULL;

CREATE TABLE km_messages (
    caller {text} NOT NULL,
    conversation_id {text} NOT NULL,
    archive_id {text} NOT NULL,
    position BIGINT NOT NULL,
    id {text} NOT NULL,
    role {text} NOT NULL,
    at BIGINT NOT NULL,
    turn_id {text},
    withheld BIGINT NOT NULL,
    first_passage BIGINT NOT NULL,
    passage_count BIGINT NOT NULL,
    PRIMARY KEY (caller, conversation_id, archive_id, position)
) {clustered};
CREATE UNIQUE INDEX km_messages_id ON km_messages (caller, id);
CREATE INDEX km_messages_system ON km_messages (caller, conversation_id, archive_id, role, position)
    WHERE role = 'system';

CREATE TABLE km_archives (
    caller {text} NOT NULL,
    conversation_id {text} NOT NULL,
    id {text} NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (caller, conversation_id, id)
) {clustered};

CREATE TABLE km_summaries (
    caller {text} NOT NULL,
    conversation_id {text} NOT NULL,
    archive_id {text} NOT NULL,
    through BIGINT NOT NULL,
    id {text} NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (caller, conversation_id, archive_id, through)
) {clustered};

CREATE TABLE km_passages (
    caller {text} NOT NULL,
    number BIGINT NOT NULL,
    message_id {text} NOT NULL,
    conversation_id {text} NOT NULL,
    position BIGINT NOT NULL,
    at BIGINT NOT NULL,
    span_start BIGINT NOT NULL,
    span_end BIGINT NOT NULL,
    hidden BIGINT NOT NULL,
    speaker {bytes} NOT NULL,
    terms {bytes} NOT NULL,
    PRIMARY KEY (caller, number)
) {clustered};

CREATE TABLE km_vectors (
    caller {text} NOT NULL,
    number BIGINT NOT NULL,
    pooled {bytes} NOT NULL,
    pieces {bytes} NOT NULL,
    PRIMARY KEY (caller, number)
);

CREATE TABLE km_token_bits (
    caller {text} NOT NULL,
    number BIGINT NOT NULL,
    bits {bytes} NOT NULL,
    PRIMARY KEY (caller, number)
);

CREATE TABLE km_facts (
    caller {text} NOT NULL,
    id {text} NOT NULL,
    text_bucket BIGINT NOT NULL,
    PRIMARY KEY (caller, id)
) {clustered};
CREATE INDEX km_facts_bucket ON km_facts (caller, text_bucket);

CREATE TABLE km_revisions (
    caller {text} NOT NULL,
    fact_id {text} NOT NULL,
    id {text} NOT NULL,
    parents {text} NOT NULL,
    actor {text} NOT NULL,
    author {text} NOT NULL,
    at BIGINT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (caller, fact_id, id)
) {clustered};

CREATE TABLE km_tombstones (
    caller {text} NOT NULL,
    fact_id {text} NOT NULL,
    reason TEXT,
    actor {text} NOT NULL,
    author {text} NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (caller, fact_id)
) {clustered};

CREATE TABLE km_aliases (
    caller {text} NOT NULL,
    fact_id {text} NOT NULL,
    id {text} NOT NULL,
    revision_id {text} NOT NULL,
    other_fact_id {text} NOT NULL,
    other_revision_id {text} NOT NULL,
    PRIMARY KEY (caller, fact_id, id)
) {clustered};
CREATE INDEX km_aliases_other ON km_aliases (caller, other_fact_id);

CREATE TABLE km_fact_log (
    caller {text} NOT NULL,
    position BIGINT NOT NULL,
    nonce {text} NOT NULL,
    kind {text} NOT NULL,
    fact_id {text} NOT NULL,
    item_id {text} NOT NULL,
    PRIMARY KEY (caller, position)
) {clustered};

CREATE TABLE km_fact_sources (
    caller {text} NOT NULL,
    fact_id {text} NOT NULL,
    message_id {text} NOT NULL,
    PRIMARY KEY (caller, fact_id, message_id)
) {clustered}
"""
