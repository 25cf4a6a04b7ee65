"""Setting a remote, its status, and leaving it."""

import shutil
from pathlib import Path

import pytest

from keepmind import InvalidInput, SyncError, SyncStatus
from keepmind.syncing import hub as hub_side
from tests.support.devices import in_file, sync_all, texts
from tests.support.programs import free_port
from tests.support.stores import output_of, python

LOCAL = SyncStatus("local", None, None, None, 0, 0)

WITHOUT_SOCKETS = """
import sys
opened = []
sys.addaudithook(lambda event, arguments: opened.append(event) if event.startswith("socket.") else None)
import psutil
from keepmind import Memory
from keepmind.sync import BackgroundSync

with Memory(sys.argv[1]) as memory, BackgroundSync(memory):
    alice = memory.caller("alice")
    alice.facts.add("Drives a red Volvo")
    chat = alice.conversations.open("ticket")
    chat.append([{"role": "user", "content": "The parcel arrived damaged."}])
    memory.index()
    hits = alice.recall("what was wrong with the delivery?")
    assert hits and hits.notice is None, hits.notice
    assert alice.facts.search("which car?")
    assert "red Volvo" in str(chat.context("Can I get a refund?").messages)
    # Native libraries do not pass through Python's socket module.
    opened += psutil.Process().net_connections("all")
print([event for event in opened if event != "socket.gethostname"])
"""


def test_local_storage_opens_no_socket_once_the_encoder_is_cached(tmp_path, open_memory):
    warm = open_memory(tmp_path / "warm.db", recall={})
    warm.caller("alice").conversations.open("chat").append([{"role": "user", "content": "Hello there"}])
    warm.index()
    assert output_of(python(WITHOUT_SOCKETS, tmp_path / "memory.db")) == "[]"


def test_storage_is_local_until_a_remote_is_set(alice):
    assert alice.sync_status() == LOCAL
    with pytest.raises(InvalidInput, match="no remote is set"):
        alice.sync()


def test_the_remote_is_remembered_for_one_caller(db, open_memory, phone, hub):
    open_memory(db).caller("alice").sync(hub)
    again = open_memory(db)
    again.caller("alice").facts.add("Likes tea")
    again.caller("bob").facts.add("Likes zebraquartz")
    assert again.caller("alice").sync().remote == hub
    assert again.caller("bob").sync_status() == LOCAL
    phone.sync(hub)
    assert texts(phone) == ["Likes tea"]
    assert not in_file(hub, "zebraquartz")


def test_the_status_counts_waiting_changes_and_keeps_the_last_error(laptop, hub):
    before = laptop.sync(hub)
    kept, dropped = laptop.facts.add("Likes tea"), laptop.facts.add("Likes coffee")
    laptop.facts.update(kept.id, "Likes green tea")
    assert laptop.sync_status().waiting == 3
    shutil.move(hub, f"{hub}.away")
    with pytest.raises(SyncError, match="does not exist"):
        laptop.sync()
    assert not Path(hub).exists()
    laptop.facts.forget(dropped.id)
    status = laptop.sync_status()
    assert (status.mode, status.waiting, status.last_success) == ("remote", 3, before.last_success)
    assert "does not exist" in status.last_error
    shutil.move(f"{hub}.away", hub)
    status = laptop.sync()
    assert (status.waiting, status.last_error) == (0, None)
    assert status.last_success > before.last_success


def test_a_store_that_was_closed_halfway_through_a_transfer_resumes(db, open_memory, phone, hub, monkeypatch):
    alice = open_memory(db).caller("alice")
    alice.sync(hub)
    alice.facts.add("Likes tea")

    def lost(*arguments):
        raise SyncError("The request was lost.")

    with monkeypatch.context() as patch, pytest.raises(SyncError):
        patch.setattr(hub_side, "exchange", lost)
        alice.sync()
    alice.memory.close()
    again = open_memory(db).caller("alice")
    assert (again.memory.db.check(), again.sync_status().waiting) == ([], 1)
    sync_all(hub, again, phone)
    assert texts(phone) == ["Likes tea"]


def test_going_back_to_local_keeps_everything(laptop, phone, hub):
    phone.facts.add("Likes tea")
    sync_all(hub, phone, laptop)
    laptop.facts.add("Not sent yet")
    assert laptop.sync_off() == LOCAL
    assert texts(laptop) == ["Likes tea", "Not sent yet"]
    phone.sync()
    assert texts(phone) == ["Likes tea"]
    sync_all(hub, laptop, phone)
    assert texts(phone) == texts(laptop)


def test_another_remote_gets_everything(laptop, phone, hub, tmp_path):
    laptop.facts.add("Likes tea")
    laptop.sync(hub)
    sync_all(tmp_path / "second.db", laptop, phone)
    assert texts(phone) == ["Likes tea"]


def test_two_stores_sync_through_postgresql_and_another_caller_sees_nothing(postgres, new_device, open_memory):
    url = postgres.new_database()
    first, second, bob, renamed = new_device(), new_device(), new_device("bob"), new_device("owner")
    kept, secret = first.facts.add("Likes tea"), first.facts.add("The code is zebraquartz")
    sync_all(url, first, second, bob)
    second.facts.update(kept.id, "Likes coffee")
    second.facts.forget(secret.id)
    sync_all(url, second, first, bob)
    renamed.sync(url, "alice")
    assert texts(first) == texts(renamed) == texts(open_memory(url).caller("alice")) == ["Likes coffee"]
    assert (bob.facts.list(), list(bob.facts.events())) == ([], [])

    password = url.split(":")[2].partition("@")[0]
    assert password not in repr(first.sync_status())
    assert in_file(first, password)
    first.sync_off()
    second.erase()
    assert not in_file(first, password) and not in_file(second, password)
    assert second.sync_status() == LOCAL


@pytest.mark.parametrize("fault", ["closed port", "closed database port", "wrong password", "no folder", "other file"])
def test_a_remote_that_fails_leaves_the_mode_as_it_was(phone, hub, postgres, tmp_path, fault):
    (tmp_path / "notes.db").write_text("Not a database. " * 100)
    remote, token, cause = {
        "closed port": (f"http://127.0.0.1:{free_port()}", "hunter2", "cannot be reached"),
        "closed database port": (f"postgresql://me:hunter2@127.0.0.1:{free_port()}/facts", None, "refused"),
        "wrong password": (f"postgresql://keepmind:hunter2@127.0.0.1:{postgres.port}/postgres", None, "password"),
        "no folder": (tmp_path / "unmounted" / "hub.db", None, "does not exist"),
        "other file": (tmp_path / "notes.db", None, "not a keepmind database"),
    }[fault]
    for before in (phone.sync_status, lambda: phone.sync(hub)):
        status = before()
        with pytest.raises(SyncError, match=cause) as caught:
            phone.sync(remote, token)
        assert "hunter2" not in str(caught.value)
        assert phone.sync_status() == status
        assert not in_file(phone, "hunter2")


@pytest.mark.parametrize(
    ("remote", "token"),
    [
        ("", None),
        (7, None),
        ("127.0.0.1:8000", "hunter2"),
        ("ftp://me:hunter2@127.0.0.1", None),
        ("http://", "hunter2"),
        ("http://[::1", "hunter2"),
        ("http://127.0.0.1:port", "hunter2"),
        ("http://me:hunter2@127.0.0.1:1", "token"),
        ("http://127.0.0.1:1", "hunter2\r\nX-More: 1"),
        ("http://127.0.0.1:1", "hunter2 é"),
        ("hub.db", "eyJhunter2.claims.signature"),
        ("hub.db", "*"),
    ],
)
def test_what_is_no_remote_is_refused_without_being_repeated(phone, remote, token, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.iterdir())
    with pytest.raises(InvalidInput) as caught:
        phone.sync(remote, token)
    assert "hunter2" not in str(caught.value)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("password", ["hunter2/x", "x@hunter2", "x/y@hunter2", "x?@hunter2"])
def test_a_password_that_breaks_the_url_is_not_repeated(phone, password):
    with pytest.raises(SyncError, match="write @ as %40") as caught:
        phone.sync(f"postgresql://127.0.0.1:{password}@127.0.0.1:{free_port()}/facts")
    assert "hunter2" not in str(caught.value)


def test_a_proxy_setting_that_cannot_be_used_is_a_sync_error(phone, monkeypatch):
    monkeypatch.setenv("http_proxy", f"odd://me:hunter2@127.0.0.1:{free_port()}")
    with pytest.raises(SyncError, match="proxy") as caught:
        phone.sync(f"http://127.0.0.1:{free_port()}", "token")
    assert "hunter2" not in str(caught.value)


def test_a_store_is_not_its_own_remote(phone):
    with pytest.raises(InvalidInput, match="itself"):
        phone.sync(phone.memory.db.location)


def test_a_change_of_scope_sends_nothing_unasked(tmp_path, open_memory, hub):
    open_memory(tmp_path / "memory.db").caller("owner").sync(hub)
    shared = open_memory(tmp_path / "memory.db", facts={"scope": "shared"})
    shared.caller("bob").facts.add("Likes zebraquartz")
    with pytest.raises(SyncError, match="scope has changed"):
        shared.caller("owner").sync()
    assert not in_file(hub, "zebraquartz")


@pytest.mark.parametrize("leave", ["sync_off", "disable_memory", "erase"])
def test_an_answer_that_arrives_after_leaving_is_dropped(laptop, phone, hub, monkeypatch, leave):
    laptop.sync(hub)
    phone.facts.add("Likes tea")
    phone.sync(hub)
    exchange = hub_side.exchange

    def leaving_meanwhile(*arguments):
        getattr(laptop, leave)()
        return exchange(*arguments)

    monkeypatch.setattr(hub_side, "exchange", leaving_meanwhile)
    assert laptop.sync() == LOCAL
    assert laptop.facts.list() == []
    assert laptop.memory.callers() == ([] if leave == "erase" else ["alice"])
