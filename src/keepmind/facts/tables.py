"""The tables that this package owns. In each, the column `caller` holds a scope's key."""

from keepmind.store.statement import define

facts = define("facts", "caller id text_bucket project_key expires_at")
revisions = define("revisions", "caller fact_id id parents actor author at position")
tombstones = define("tombstones", "caller fact_id reason actor author at expired")
aliases = define("aliases", "caller fact_id id revision_id other_fact_id other_revision_id")
fact_log = define("fact_log", "caller position nonce kind fact_id item_id")
