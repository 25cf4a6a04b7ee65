import contextlib
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from keepmind import InvalidInput, Memory, StorageError
from keepmind.store import database, migrations, sqlite
from tests.support.postgres import PostgresServer
from tests.support.programs import free_port
from tests.support.stores import output_of, python, user

NO_ENCODER = {"recall": {"encoder": "none"}}

WRITER = """
import sys
from keepmind import Memory
with Memory(sys.argv[1], {"recall": {"encoder": "none"}}) as memory:
    chat = memory.caller("alice").conversations.open("shared")
    for number in range(10):
        chat.append([{"role": "user", "content": f"{sys.argv[2]}-{number}"}])
    memory.caller("alice").facts.add(f"Fact from {sys.argv[2]}")
"""


def filled(path):
    with Memory(path, NO_ENCODER) as memory:
        memory.caller("alice").conversations.open("c").append([user(f"message {n} " * 20) for n in range(300)])
    return path


def assert_refused_and_untouched(path, cause):
    before = {file.name: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(StorageError, match=cause):
        Memory(path, NO_ENCODER)
    assert {file.name: file.read_bytes() for file in path.parent.iterdir()} == before


def test_eight_processes_open_a_new_store_and_write_at_once(db, open_memory):
    for process in [python(WRITER, db, number) for number in range(8)]:
        output_of(process)
    alice = open_memory(db).caller("alice")
    texts = [message.content for message in alice.conversations.get("shared").messages(limit=100)]
    for writer in range(8):
        assert [text for text in texts if text.startswith(f"{writer}-")] == [f"{writer}-{n}" for n in range(10)]
    assert len(alice.facts.list()) == 8


def test_threads_share_one_memory(alice):
    def work(number):
        alice.conversations.open("shared").append([user(f"word{number} first"), user(f"word{number} second")])
        return len(alice.recall(f"word{number}", limit=2))

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(40))) == {2}
    texts = [message.content for message in alice.conversations.get("shared").messages(limit=100)]
    assert [text.replace("first", "second") for text in texts[::2]] == texts[1::2]


def test_a_new_file_is_readable_by_its_user_alone(tmp_path, open_memory):
    open_memory(tmp_path / "new" / "memory.db").caller("alice").facts.add("Uses pnpm")
    assert {stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "new").iterdir()} == {0o600}


def test_a_path_may_hold_any_character(tmp_path, open_memory):
    path = tmp_path / "mé mo?ry#1%20.db"
    open_memory(path).caller("alice").facts.add("Uses pnpm")
    assert path.exists()


@pytest.mark.parametrize("content", [b"x", b"Dear diary,\n" * 500, b"SQLite format 3\0" + b"\xff" * 4096])
def test_a_file_that_is_no_database_is_refused(tmp_path, content):
    (tmp_path / "notes").write_bytes(content)
    assert_refused_and_untouched(tmp_path / "notes", "not a keepmind database")


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_another_programs_database_is_refused(tmp_path, journal):
    with contextlib.closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.executescript(f"PRAGMA journal_mode={journal}; CREATE TABLE notes (text)")
    assert_refused_and_untouched(tmp_path / "other.db", "not a keepmind database")


@pytest.mark.parametrize("damage", ["cut", "overwritten"])
def test_a_damaged_file_is_refused(tmp_path, damage):
    path = filled(tmp_path / "memory.db")
    whole = path.read_bytes()
    half = len(whole) // 8192 * 4096
    path.write_bytes(whole[:half] if damage == "cut" else whole[:half] + b"\xaa" * 16384 + whole[half + 16384 :])
    assert_refused_and_untouched(path, "damaged")


def test_clustered_tables_begin_with_their_key(tmp_path, open_memory):
    """Otherwise SQLite 3.40's integrity check calls a sound table damaged, and the store would not open."""
    with open_memory(tmp_path / "memory.db").db.read() as tx:
        names = tx.driver.execute("SELECT name FROM pragma_table_list WHERE wr").fetchall()
        assert names
        for (name,) in names:
            places = [row[0] for row in tx.driver.execute("SELECT pk FROM pragma_table_info(?)", [name])]
            assert places[: max(places)] == list(range(1, max(places) + 1)), name


def test_a_file_from_a_newer_version_is_refused(tmp_path):
    path = filled(tmp_path / "memory.db")
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version=999")
    assert_refused_and_untouched(path, "newer version")


def test_a_postgres_store_from_a_newer_version_is_refused(postgres):
    url = filled(postgres.new_database())
    with psycopg.connect(url) as connection:
        connection.execute("UPDATE km_meta SET value = '999' WHERE name = 'format'")
    with pytest.raises(StorageError, match="newer version"):
        Memory(url, NO_ENCODER)


def test_a_migration_is_all_or_nothing(db, monkeypatch, open_memory):
    def add_migration(script):
        for module in (database, sqlite):
            monkeypatch.setattr(module, "MIGRATIONS", (*migrations.MIGRATIONS, script))

    filled(db)
    add_migration("CREATE TABLE km_next (id {text}); NONSENSE")
    with pytest.raises(StorageError):
        Memory(db, NO_ENCODER)
    add_migration("CREATE TABLE km_next (id {text})")
    assert open_memory(db).caller("alice").conversations.get("c").message_count == 300


@pytest.mark.parametrize(
    ("target", "cause"), [("mysql://host/db", "not supported"), ("", "must be a path"), (3, "path")]
)
def test_other_targets_are_refused(target, cause):
    with pytest.raises(InvalidInput, match=cause):
        Memory(target)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(StorageError, match="is a folder"):
        Memory(tmp_path)


def test_an_unreachable_server_is_named_without_its_password():
    with pytest.raises(StorageError, match=r"127\.0\.0\.1") as raised:
        Memory(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db")
    assert "hunter2" not in str(raised.value)


def test_postgres_recovers_after_a_restart(open_memory):
    with PostgresServer() as server:
        facts = open_memory(server.new_database()).caller("alice").facts
        facts.add("Uses pnpm")
        server.stop()
        with pytest.raises(StorageError):
            facts.add("Uses vim")
        server.start()
        facts.add("Uses zsh")
        server.stop()
        server.start()
        assert [fact.text for fact in facts.list()] == ["Uses pnpm", "Uses zsh"]


def test_a_closed_memory_says_so(memory, alice):
    memory.close()
    with pytest.raises(StorageError, match="closed"):
        alice.facts.list()


FORKING = """
import multiprocessing, sys
from keepmind import Memory

def write(name):
    chat = memory.caller(name).conversations.open("own")
    for number in range(1, 11):
        chat.append([{"role": "user", "content": "walrus"}])
        assert chat.message_count == number

with Memory(sys.argv[1], {"recall": {"encoder": "none"}}) as memory:
    children = [multiprocessing.get_context("fork").Process(target=write, args=(n,), daemon=True) for n in "abc"]
    for child in children:
        child.start()
    write("parent")
    for child in children:
        child.join(50)
    print([child.exitcode for child in children], [chat.message_count for chat in memory.all_conversations()])
"""


def test_a_memory_opened_before_a_fork_serves_parent_and_children(db):
    assert output_of(python(FORKING, db)) == "[0, 0, 0] [10, 10, 10, 10]"


def test_a_write_stands_when_no_thread_can_be_started(tmp_path, open_memory, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    chat = open_memory(tmp_path / "memory.db", recall={}).caller("alice").conversations.open()
    monkeypatch.setattr("threading.Thread.start", refuse)
    assert chat.append([user("goodbye")]) == chat.messages()
