"""The core tables, as queries see them. Types and keys are in the migrations."""

from sqlalchemy import TableClause, column, table


def define(name: str, columns: str) -> TableClause:
    return table(f"km_{name}", *(column(each) for each in columns.split()))


meta = define("meta", "name value")
callers = define(
    "callers", "caller memory_enabled index_epoch passages encoder encoded fact_epoch fact_position history_start"
)
texts = define("texts", "caller id body")

conversations = define(
    "conversations",
    "caller id name named_by_model memory_enabled model metadata created_at updated_at message_count "
    "last_position batch_first batch_size version turn_id turn_expires turn_stopped turn_withheld",
)
messages = define(
    "messages", "caller conversation_id archive_id position id role at turn_id withheld first_passage passage_count"
)
archives = define("archives", "caller conversation_id id created_at")
summaries = define("summaries", "caller conversation_id archive_id through id created_at")

passages = define(
    "passages", "caller number message_id conversation_id position at span_start span_end hidden speaker terms"
)
vectors = define("vectors", "caller number pooled pieces")
token_bits = define("token_bits", "caller number bits")

# In the next five `caller` is the scope: a caller, or `*` for the facts that a deployment shares.
facts = define("facts", "caller id text_bucket")
revisions = define("revisions", "caller fact_id id parents actor author at position")
tombstones = define("tombstones", "caller fact_id reason actor author at")
aliases = define("aliases", "caller fact_id id revision_id other_fact_id other_revision_id")
fact_log = define("fact_log", "caller position nonce kind fact_id item_id")
fact_sources = define("fact_sources", "caller fact_id message_id")
