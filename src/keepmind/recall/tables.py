"""The tables that this package owns. Types and keys are in the migrations."""

from keepmind.store.statement import define

passages = define(
    "passages", "caller number message_id conversation_id position at span_start span_end hidden speaker terms role"
)
vectors = define("vectors", "caller number pooled pieces")
token_bits = define("token_bits", "caller number bits")
statements = define("statements", "caller number span_start span_end is_instruction sureness pooled")
index_changes = define("index_changes", "caller serial tag removed")
