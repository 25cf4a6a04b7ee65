"""The receipts by which a server knows a remote call again. Times are seconds.

Erasing a caller leaves the rows, so that a late retry cannot store anything anew. They do not hold the caller's name.
"""

SCRIPT = """
CREATE TABLE km_receipts (
    id {text} PRIMARY KEY,
    whose {text} NOT NULL,
    expires_at BIGINT NOT NULL,
    result {bytes}
);
CREATE INDEX km_receipts_whose ON km_receipts (whose);
CREATE INDEX km_receipts_expiry ON km_receipts (expires_at)
"""
