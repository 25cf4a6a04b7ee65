import contextlib
import gzip
import json
import re
import sqlite3
from pathlib import Path

import psycopg
import pytest

from keepmind.store import database
from keepmind.store.migrations import MIGRATIONS
from keepmind.transfer import import_files
from tests.released import contract
from tests.released.make_store import contents
from tests.support.clock import pass_days
from tests.support.stores import user

FORMATS = {int(folder.name.removeprefix("format-")): folder for folder in Path(__file__).parent.glob("format-*")}
ROOT = Path(__file__).parents[2]


def assert_holds(now, then, where="store"):
    """Later releases may add fields, and nothing else."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert now == then, where


def copy_to_postgres(path, url, version, monkeypatch):
    """The same rows under the schema of that format."""
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", MIGRATIONS[:version])
        database.Database(url).close()
    with contextlib.closing(sqlite3.connect(path)) as source, psycopg.connect(url) as target:
        for (table,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'km_*'"):
            for row in source.execute(f"SELECT * FROM {table}"):
                if row[0] is not None:
                    target.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)


def test_nothing_public_has_disappeared():
    now, then = contract.current(), contract.released()
    assert sorted(then - now) == []
    assert sorted(now - then) == [], "run python -m tests.released.contract"


def test_everything_public_has_a_docstring():
    docs = {name: each.__doc__ for name, each in contract.definitions().items()}
    assert {"keepmind.Memory", "keepmind.Conversation.name", "Facts.forget", "keepmind.agent.tool"} <= docs.keys()
    # A dataclass or a named tuple without one is given its signature.
    assert [name for name, doc in docs.items() if not doc or re.match(r"\w+\(", doc)] == []


def taught_names(text):
    """The imports from keepmind, and the dotted names that start with it."""
    for module, names in re.findall(r"from (keepmind[\w.]*) import (\([^)]*\)|[\w, ]+)", text):
        yield from (f"{module}.{name.split()[0]}" for name in names.strip("()").split(",") if name.strip())
    yield from re.findall(r"(?<![\w./-])(?<!from )keepmind(?:\.\w+)+", text)


def test_every_name_that_the_docs_teach_is_pinned():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.py")]
    taught = {name for page in pages for name in taught_names(page.read_text())}
    assert {"keepmind.Memory", "keepmind.context.next_piece", "keepmind.facts.markdown.base_of"} <= taught
    pinned = {line.removeprefix("python ") for line in contract.released()} | set(contract.MODULES)
    not_python = {"keepmind.toml", "keepmind.requests"}  # The settings file and a logger.
    not_python |= {f"keepmind.{name}" for name in ("hits", "purpose", "tokens", "turn.id", "turn.status")}  # In spans.
    assert sorted(taught - pinned - not_python) == []


def test_the_current_format_has_a_store():
    assert len(MIGRATIONS) in FORMATS, "run python -m tests.released.make_store"


@pytest.mark.parametrize("version", FORMATS)
def test_a_released_store_opens_whole(version, db, tmp_path, open_memory, monkeypatch):
    on_postgres = db.startswith("postgresql")
    path = tmp_path / "released.db" if on_postgres else Path(db)
    path.write_bytes(gzip.decompress((FORMATS[version] / "memory.db.gz").read_bytes()))
    if on_postgres:
        copy_to_postgres(path, db, version, monkeypatch)
    memory = open_memory(db, recall={})
    assert_holds(contents(memory), json.loads((FORMATS[version] / "contents.json").read_text()))

    alice = memory.caller("alice")
    assert alice.recall("what was wrong with the delivery?")[0].excerpt == "The parcel arrived damaged."
    for query in ("腾讯云", "POL-654245EF", "policies"):
        hit = alice.recall(query)[0]
        assert ("腾讯云" in hit.excerpt, hit.parts.keywords > 0) == (True, True)
    assert alice.recall("zebraquartz") == []
    assert alice.facts.add("Uses bun").revision == 4
    alice.conversations.get("ticket-42").append([user("It still takes writes")])
    assert alice.recall("writes")[0].excerpt == "It still takes writes"


@pytest.mark.parametrize("version", FORMATS)
def test_a_released_export_imports_whole(version, memory):
    import_files(memory.caller("owner"), [FORMATS[version] / "export.jsonl"])
    assert_holds(contents(memory), json.loads((FORMATS[version] / "contents.json").read_text()))


@pytest.fixture
def format_5(db, tmp_path, monkeypatch):
    path = tmp_path / "released.db" if db.startswith("postgresql") else Path(db)
    path.write_bytes(gzip.decompress((FORMATS[5] / "memory.db.gz").read_bytes()))
    if path != Path(db):
        copy_to_postgres(path, db, 5, monkeypatch)
    return db


def test_format_5s_conversations_go_only_once_a_dry_run_is_confirmed(format_5, open_memory, monkeypatch):
    memory = open_memory(format_5, retention={"days": 30})
    before = {(chat.caller.name, chat.id) for chat in memory.all_conversations()}
    pass_days(monkeypatch, 36_500)
    assert (memory.sweep().conversations, memory.sweep().unconfirmed) == (0, len(before))
    dry_run = memory.sweep(dry_run=True)
    assert {(each.caller, each.id) for each in dry_run.listed if each.due and each.needs_confirmation} == before
    memory.caller("alice").conversations.get("secret").update(keep=True)
    assert memory.sweep(confirm=dry_run.confirmation).conversations == len(before) - 1
    assert [chat.id for chat in memory.all_conversations()] == ["secret"]


def test_what_format_5_withheld_stays_withheld_whole_until_it_is_readmitted(format_5, open_memory):
    alice = open_memory(format_5, recall={}).caller("alice")
    chat = alice.conversations.get("secret")
    [message] = [each for each in chat.messages() if each.withheld]
    assert (message.withheld_spans, message.preloaded) == (((0, len(message.text)),), False)
    alice.memory.index()
    assert "zebraquartz" not in repr([chat.context("The gate word?").messages, alice.recall("the gate word")])
    chat.readmit(message.id)
    assert "zebraquartz" in repr(chat.context("Hello").messages)
    assert alice.recall("zebraquartz")[0].message.id == message.id
