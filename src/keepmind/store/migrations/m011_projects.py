"""Projects, and facts that expire.

A fact's project and expiry are kept with its text. The columns here only serve to count facts and to find the expired.
"""

SCRIPT = """
ALTER TABLE km_conversations ADD COLUMN project {text};
CREATE INDEX km_conversations_project ON km_conversations (caller, project) WHERE project IS NOT NULL;

ALTER TABLE km_facts ADD COLUMN project_key BIGINT NOT NULL DEFAULT 0;
ALTER TABLE km_facts ADD COLUMN expires_at BIGINT;
CREATE INDEX km_facts_expiry ON km_facts (expires_at) WHERE expires_at IS NOT NULL;
ALTER TABLE km_tombstones ADD COLUMN expired BIGINT NOT NULL DEFAULT 0
"""
