"""What is left of changes that go in steps. A row holds ids and offsets."""

SCRIPT = """
CREATE TABLE km_steps (
    caller {text} NOT NULL,
    kind BIGINT NOT NULL,
    id {text} NOT NULL,
    details TEXT NOT NULL,
    PRIMARY KEY (caller, kind, id)
) {clustered}
"""
