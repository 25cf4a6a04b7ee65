"""What has been imported, by id. No column names a conversation, so the rows outlive its deletion."""

SCRIPT = """
CREATE TABLE km_imported (
    caller {text} NOT NULL,
    source {text} NOT NULL,
    item {text} NOT NULL,
    target {text} NOT NULL,
    PRIMARY KEY (caller, source, item)
) {clustered}
"""
