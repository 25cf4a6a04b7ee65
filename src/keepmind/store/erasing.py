"""Deleting all the rows of a caller or of a conversation, in every table, so that no later table is overlooked."""

from collections.abc import Mapping
from functools import cache

from sqlalchemy import Executable, bindparam, column, delete, inspect, select, table, tuple_

from keepmind.store import steps, texts
from keepmind.store.database import Transaction
from keepmind.store.steps import Kind, Work

# The tables that grow with a caller's messages, each with the rest of a key and about a millisecond's worth of rows.
# All others are emptied in the first transaction, since they are what leads to these.
_BULKY = {
    "km_messages": (("id",), 200),
    "km_passages": (("number",), 400),
    "km_vectors": (("number",), 200),
    "km_token_bits": (("number",), 100),
    "km_statements": (("number", "span_start"), 200),
    "km_turns": (("id",), 100),
    "km_imported": (("source", "item"), 500),
    "km_suggestion_marks": (("item_id",), 500),
}
_TEXTS_AT_ONCE = 200


def delete_small_rows(tx: Transaction, key: Mapping[str, str]) -> None:
    """Delete the matching rows of each table that has these columns, but for the texts and the bulky tables."""
    if "km_tables" not in tx.connection.info:
        found = inspect(tx.connection).get_multi_columns()
        tx.connection.info["km_tables"] = {
            name: {each["name"] for each in columns} for (_, name), columns in found.items() if name.startswith("km_")
        }
    for name, columns in tx.connection.info["km_tables"].items():
        if name != "km_texts" and name not in _BULKY and key.keys() <= columns:
            tx.execute(delete(table(name)).where(*(column(each) == value for each, value in key.items())))
    tx.erased = True


def erase_caller(tx: Transaction, caller: str) -> None:
    """This also drops the caller's unfinished steps, so the transaction need not wait for them."""
    delete_small_rows(tx, {"caller": caller})
    steps.begin(tx, Work(caller, Kind.ERASING_CALLER, "", {}), _erase_some)


def erase_some_turns(tx: Transaction, caller: str, conversation_id: str) -> bool:
    """Returns whether none is left. Of the bulky tables, only this one is not erased message by message."""
    return _delete_some(tx, "km_turns", caller, conversation_id)


def _erase_some(tx: Transaction, work: Work) -> bool:
    tx.erased = True
    return texts.erase_some(tx, work.caller, _TEXTS_AT_ONCE) and all(
        _delete_some(tx, name, work.caller) for name in _BULKY
    )


def _delete_some(tx: Transaction, name: str, caller: str, conversation_id: str | None = None) -> bool:
    """Returns whether none is left."""
    deleted = tx.execute(_deleter(name, conversation_id is not None), owner=caller, conversation=conversation_id)
    return deleted.rowcount < _BULKY[name][1]


@cache
def _deleter(name: str, of_conversation: bool) -> Executable:
    rest, size = _BULKY[name]
    rows = table(name, *map(column, ("caller", "conversation_id", *rest)))
    inner = rows.alias()
    chosen = select(*inner.c[rest]).where(inner.c.caller == bindparam("owner")).limit(size)
    if of_conversation:
        chosen = chosen.where(inner.c.conversation_id == bindparam("conversation"))
    else:
        # In the index's order, PostgreSQL does not read the dead rows of the earlier steps again.
        chosen = chosen.order_by(*inner.c[rest])
    return delete(rows).where(rows.c.caller == bindparam("owner"), tuple_(*rows.c[rest]).in_(chosen))


steps.register(Kind.ERASING_CALLER, steps.in_units(_erase_some))
