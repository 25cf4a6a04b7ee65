"""Finding half-written data, by reading the tables behind the public interface."""

from collections.abc import Iterator

from keepmind import Memory


def _lacking(table: str, other: str, match: str, only: str = "TRUE") -> str:
    return (
        f"km_{table} a WHERE {only} AND NOT EXISTS (SELECT 1 FROM km_{other} b WHERE b.caller = a.caller AND {match})"
    )


_ENCODED = "(SELECT encoded FROM km_callers c WHERE c.caller = a.caller)"
_FAULTS = {
    "messages without their text": _lacking("messages", "texts", "b.id = a.id"),
    "messages without a conversation": _lacking("messages", "conversations", "b.id = a.conversation_id"),
    "messages without their terms": _lacking(
        "messages", "passages", "b.number = a.first_passage + a.passage_count - 1", "a.passage_count > 0"
    ),
    "passages without a message": _lacking("passages", "messages", "b.id = a.message_id"),
    "passages counted as encoded, without a vector": _lacking(
        "passages", "vectors", "b.number = a.number", f"a.hidden = 0 AND a.number <= {_ENCODED}"
    ),
    "vectors that are not counted": f"km_vectors a WHERE a.number > {_ENCODED}",
    "vectors without a passage": _lacking("vectors", "passages", "b.number = a.number"),
    "vectors without their token bits": _lacking("vectors", "token_bits", "b.number = a.number"),
    "summaries without their text": _lacking("summaries", "texts", "b.id = a.id"),
    "facts without a revision": _lacking("facts", "revisions", "b.fact_id = a.id"),
    "revisions without their text": _lacking("revisions", "texts", "b.id = a.id"),
    "revisions that sync would miss": _lacking("revisions", "fact_log", "b.position = a.position"),
    "revisions of forgotten facts": "km_revisions JOIN km_tombstones USING (caller, fact_id)",
    "texts that belong to nothing": """(SELECT caller, id FROM km_texts WHERE id IS NOT NULL
        EXCEPT SELECT caller, id FROM km_messages EXCEPT SELECT caller, id FROM km_revisions
        EXCEPT SELECT caller, id FROM km_summaries) a""",
    "conversations with a wrong count": """km_conversations a WHERE message_count != (SELECT count(*)
        FROM km_messages b WHERE b.caller = a.caller AND b.conversation_id = a.id AND b.archive_id = '')""",
}


def half_written(memory: Memory) -> Iterator[str]:
    memory.db.finish_steps()
    yield from memory.db.check()
    with memory.db.write("") as tx:
        if not tx.is_sqlite:
            # Without statistics these joins take minutes.
            tx.driver.execute("ANALYZE km_messages, km_texts, km_passages, km_vectors, km_token_bits")
    with memory.db.read() as tx:
        counts = {
            fault: tx.driver.execute(f"SELECT count(*) FROM {rows}").fetchone()[0] for fault, rows in _FAULTS.items()
        }
    yield from (f"{count} {fault}" for fault, count in counts.items() if count)


def row_counts(memory: Memory) -> dict[str, int]:
    tables = ("conversations", "messages", "texts", "passages", "facts", "revisions", "turns", "imported")
    with memory.db.read() as tx:
        return {table: tx.driver.execute(f"SELECT count(*) FROM km_{table}").fetchone()[0] for table in tables}
