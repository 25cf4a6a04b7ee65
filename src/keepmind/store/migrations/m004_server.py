"""Tokens, sign-in nonces and daily token counts. Times are seconds. Erasing a caller leaves these alone."""

SCRIPT = """
CREATE TABLE km_tokens (
    id {text} PRIMARY KEY,
    subject {text} NOT NULL,
    label {text},
    channel {text},
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
) {clustered};
CREATE INDEX km_tokens_expiry ON km_tokens (expires_at);

CREATE TABLE km_challenges (
    address {text} NOT NULL,
    nonce {text} NOT NULL,
    message TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (address, nonce)
) {clustered};
CREATE INDEX km_challenges_expiry ON km_challenges (expires_at);

CREATE TABLE km_daily_tokens (
    day BIGINT NOT NULL,
    spender {text} NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (day, spender)
) {clustered}
"""
