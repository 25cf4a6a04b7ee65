"""The tables that this package owns. Types and keys are in the migrations."""

from keepmind.store.statement import define

conversations = define(
    "conversations",
    "caller id name named_by_model memory_enabled model metadata created_at updated_at message_count "
    "last_position batch_first batch_size version turn_id turn_expires turn_stopped turn_withheld recorded project "
    "written_at keep",
)
messages = define(
    "messages",
    "caller conversation_id archive_id position id role at turn_id withheld first_passage passage_count "
    "withheld_parts preloaded",
)
archives = define("archives", "caller conversation_id id created_at")
summaries = define("summaries", "caller conversation_id archive_id through id created_at")
fact_sources = define("fact_sources", "caller fact_id message_id")
erased = define("erased", "caller thread position kind source_id")
