"""Finds everyday calls whose statements read all of a caller's rows, by counting the database's own work.

python -m benchmarks.survival.scans [--messages 50000] [--database sqlite]

Each call runs for a caller of 500 messages, and again once the caller has grown. SQLite counts steps of its virtual
machine. PostgreSQL counts rows and index entries read: with no statistics, with fresh ones, and with those of a store
of many small callers, taken before the large one came.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.survival.harness import NO_ENCODER, NewDatabase, Outcome, databases, kind_of, options, publish
from benchmarks.survival.workloads import dialogue
from keepmind import Agent, Memory
from keepmind.api.caller import Caller
from keepmind.testing import Pause, ScriptedModel, call
from tests.support.stores import user

GROWS_AT = 2
SCANNING = {
    "list conversations": "it sorts the caller's conversations, which spares each append an index",
    "forget": "it reads the caller's terms, to find the replies that restated the fact",
}
_SETTINGS = NO_ENCODER | {"agent": {"name_conversations": False}}
_SMALL, _PER_CHAT, _OTHERS, _SLACK = 500, 20, 500, 100
# PostgreSQL settles on a plan after a statement has run ten times or so.
_WARM_UP = 12
# Seconds. While a turn waits for its model, its lease is looked at, and that work counts too.
_LONG_ENOUGH_TO_BE_WATCHED = 0.25
_ROWS_READ = """SELECT coalesce(sum(pg_stat_get_xact_tuples_returned(oid)), 0) FROM pg_class
    WHERE relnamespace = (SELECT current_schema()::regnamespace::oid) AND relname LIKE 'km\\_%'"""


class Meter:
    def __init__(self, memory: Memory) -> None:
        self.work = 0
        self._db, self._connected = memory.db, memory.db._connected

    def __enter__(self) -> "Meter":
        self._db._connected = self._counted
        return self

    def __exit__(self, *exception: object) -> None:
        del self._db._connected

    @contextlib.contextmanager
    def _counted(self, first_statement: str) -> Iterator[Any]:
        with self._connected(first_statement) as tx:
            if tx.is_sqlite:
                tx.driver.set_progress_handler(self._ten_steps, 10)
                yield tx
                return
            # The counts are kept until they are next flushed, which cannot happen inside a transaction.
            before, execute = tx.driver.execute(_ROWS_READ).fetchone()[0], tx.driver.execute

            def count_before_commit(statement: str, *arguments: Any, **more: Any) -> Any:
                if statement == "COMMIT":
                    self.work += int(execute(_ROWS_READ).fetchone()[0] - before)
                return execute(statement, *arguments, **more)

            tx.driver.execute = count_before_commit
            try:
                yield tx
            finally:
                del tx.driver.execute

    def _ten_steps(self) -> None:
        self.work += 10


def _calls(
    caller: Caller, agent: Agent, model: ScriptedModel, pause: float
) -> Iterator[tuple[str, Callable[[], object]]]:
    """One visit. Each call is made before the next is drawn."""
    chat, facts = caller.conversations.open(), caller.facts
    word = chat.id.replace("_", "")
    yield "open", lambda: caller.conversations.open(name=word).append([user("Hello")])
    yield "append", lambda: chat.append([user(f"The parcel {word} is late", timestamp="2026-03-02T08:00:00Z")])
    (message,) = chat.messages()
    yield "messages", lambda: (chat.messages(), chat.messages(before=message), chat.message(message.id))
    yield "list conversations", lambda: caller.conversations.list(limit=20)
    caller.recall("parcel")
    yield "recall", lambda: caller.recall(word)
    yield "context", lambda: chat.context("Where is it?")
    yield "add a fact", lambda: facts.add(f"Waits for {word}", source=message)
    fact = facts.list()[-1]
    yield "update a fact", lambda: facts.update(fact.id, f"Got {word}")
    yield "events", lambda: facts.events(limit=3)
    model.script(call("search_facts", query=word), [Pause(pause), "It came."])
    yield "turn", lambda: agent.run(chat, "Did it come?")
    yield "list turns", lambda: agent.turns.list(caller, chat.id)
    yield "forget", lambda: facts.forget(fact.id)
    yield "clear and restore", lambda: chat.restore(chat.clear())
    yield "delete a message", lambda: chat.delete_message(message.id)
    yield "delete a conversation", chat.delete


def _grow(caller: Caller, messages: int) -> None:
    for _ in range(messages // _PER_CHAT):
        caller.conversations.create(messages=dialogue([f"Line {number}" for number in range(_PER_CHAT)]))


@contextlib.contextmanager
def _store(new_db: NewDatabase) -> Iterator[Memory]:
    with Memory(new_db(), _SETTINGS) as memory:
        if not memory.db.is_sqlite:
            # Autovacuum would take statistics at a chance moment, and a table of a few pages is then rightly scanned.
            _for_each_table(memory, "ALTER TABLE {} SET (autovacuum_enabled = false)")
        yield memory


def _for_each_table(memory: Memory, statement: str) -> None:
    with memory.db.write("") as tx:
        for (table,) in tx.driver.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema"):
            tx.driver.execute(statement.format(table))


def _measure(caller: Caller, visits: int) -> dict[str, int]:
    """The work of the last visit."""
    model, work = ScriptedModel(), {}
    with contextlib.closing(Agent(caller.memory, model)) as agent, Meter(caller.memory) as meter:
        for pause in [0] * (visits - 1) + [_LONG_ENOUGH_TO_BE_WATCHED]:
            for name, action in _calls(caller, agent, model, pause):
                meter.work = 0
                action()
                work[name] = meter.work
    return work


def run(new_db: NewDatabase, messages: int) -> Outcome:
    with _store(new_db) as memory:
        outcome = Outcome(f"The database's work for one call on {kind_of(memory.db.location)}")
        _grow(caller := memory.caller("alice"), _SMALL)
        small = _measure(caller, 1 if memory.db.is_sqlite else _WARM_UP)
        _grow(caller, messages - _SMALL)
        large = {f"{messages:,}": _measure(caller, 1)}
        if not memory.db.is_sqlite:
            _for_each_table(memory, "ANALYZE {}")
            large["Analysed"] = _measure(caller, _WARM_UP)
    if not memory.db.is_sqlite:
        with _store(new_db) as memory:
            for number in range(_OTHERS):
                memory.caller(f"other-{number}").conversations.create(messages=dialogue(["Hello", "Hi"]))
            _for_each_table(memory, "ANALYZE {}")
            _grow(caller := memory.caller("alice"), messages)
            large["New among small callers"] = _measure(caller, _WARM_UP)
    for name, base in small.items():
        outcome.rows.append({"Call": name, f"{_SMALL} messages": base} | {at: work[name] for at, work in large.items()})
        most = max(work[name] for work in large.values())
        outcome.require(name in SCANNING or most <= GROWS_AT * base + _SLACK, f"{name} grew from {base:,} to {most:,}")
    outcome.notes += [f"{name} grows by design: {why}." for name, why in SCANNING.items()]
    return outcome


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--messages", type=int, default=50_000)
    given = parser.parse_args()
    publish(run(new_db, given.messages) for new_db in databases(given.database))
