"""The newest changes to each caller's index, as ranges of passage numbers."""

SCRIPT = """
CREATE TABLE km_index_changes (
    caller {text} NOT NULL,
    serial BIGINT NOT NULL,
    tag BIGINT NOT NULL,
    removed {bytes},
    PRIMARY KEY (caller, serial)
) {clustered}
"""
