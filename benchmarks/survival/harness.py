"""What the survival scripts share: databases, options and the report."""

import argparse
import contextlib
import re
import secrets
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.timing import describe_machine
from keepmind import Memory
from keepmind.api.conversation import Conversation
from keepmind.messages.message import Message
from tests.support.postgres import PostgresServer

NewDatabase = Callable[[], str]
ENCODER = {"recall": {"encoder": "Xenova/all-MiniLM-L6-v2"}}
NO_ENCODER = {"recall": {"encoder": "none"}}
_SHOWN_FAILURES = 20


@dataclass
class Outcome:
    """Figures as rows of a table, and what went wrong."""

    title: str
    rows: list[dict[str, object]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def require(self, condition: object, failure: str) -> None:
        if not condition:
            self.failures.append(failure)

    def __str__(self) -> str:
        heads = list(self.rows[0]) if self.rows else []
        table = [heads, ["---"] * len(heads), *([_cell(value) for value in row.values()] for row in self.rows)]
        failed = [f"FAILED: {failure}" for failure in self.failures[:_SHOWN_FAILURES]]
        lines = [f"\n## {self.title}\n", *(f"| {' | '.join(row)} |" for row in table if row), "", *self.notes, *failed]
        return "\n".join([*lines, f"Failures: {len(self.failures)}"])


def _cell(value: object) -> str:
    return f"{value:,.1f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--database", choices=["sqlite", "postgres", "both"], default="both")
    return parser


def new_file(folder: str | Path) -> str:
    return str(Path(folder, f"memory-{secrets.token_hex(6)}.db"))


@contextlib.contextmanager
def sqlite_files() -> Iterator[NewDatabase]:
    with tempfile.TemporaryDirectory(prefix="keepmind-survival-") as folder:
        yield partial(new_file, folder)


def databases(choice: str) -> Iterator[NewDatabase]:
    """A maker of empty stores for each chosen database."""
    if choice != "postgres":
        with sqlite_files() as new_db:
            yield new_db
    if choice != "sqlite":
        with PostgresServer(durable=True) as postgres:
            yield postgres.new_database


def kind_of(db: str) -> str:
    return "PostgreSQL" if "://" in db else "SQLite"


def publish(outcomes: Iterable[Outcome]) -> None:
    # Servers are then stopped after a SIGTERM too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(describe_machine(), flush=True)
    failed = False
    for outcome in outcomes:
        print(outcome, flush=True)
        failed |= bool(outcome.failures)
    sys.exit(failed)


def transcript(chat: Conversation) -> list[Message]:
    return list(chat.messages(limit=10**9))


def transcripts(memory: Memory, caller: str) -> dict[str, list[str]]:
    """The texts of each conversation that has any."""
    chats = memory.caller(caller).conversations.list()
    return {chat.id: texts for chat in chats if (texts := [message.text for message in transcript(chat)])}


def megabytes(pid: int, measure: str = "VmRSS") -> float:
    return int(re.findall(rf"{measure}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024
