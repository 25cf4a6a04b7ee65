"""The version of sync that a hub speaks, and which facts a peer of an older version has been given."""

SCRIPT = """
ALTER TABLE km_sync_remotes ADD COLUMN protocol BIGINT NOT NULL DEFAULT 1;

CREATE TABLE km_sync_older (
    caller {text} NOT NULL,
    peer {text} NOT NULL,
    fact_id {text} NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (caller, peer, fact_id)
) {clustered}
"""
