"""The tables that this package owns. Times are Unix seconds, and a day is a count of UTC days since 1970."""

from keepmind.store.statement import define

tokens = define("tokens", "id subject label channel created_at expires_at chat_only")
logins = define("logins", "id name is_leaving newest_issue ended_through")
challenges = define("challenges", "address nonce message expires_at")
daily_tokens = define("daily_tokens", "day spender tokens")
