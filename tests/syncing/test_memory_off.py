import shutil

import pytest

from keepmind import Conflict, InvalidInput, NotFound, SyncError
from keepmind.api.inside import backend_of
from keepmind.sync import MemoryState, UnfinishedErasure
from keepmind.syncing import hub as hub_side
from tests.support.devices import copy_database, in_file, sync_all, texts
from tests.support.stores import user


def test_turning_off_erases_facts_and_history_and_saves_none(alice, bob):
    chat = alice.conversations.open("chat")
    said = chat.append([user("My code is zebraquartz")])
    alice.facts.add("The code is zebraquartz", source=said)
    alice.facts.forget(alice.facts.add("Likes tea").id, "changed my mind")
    bob.facts.add("Likes coffee")
    assert alice.memory_state() == MemoryState(enabled=True, facts=1, shared=False, mode="local")

    assert alice.disable_memory() == 1
    assert (alice.facts.list(), list(alice.facts.events()), alice.memory_enabled) == ([], [], False)
    assert "zebraquartz" not in str(chat.context("What is my code?").messages)
    assert [message.text for message in chat.messages()] == ["My code is zebraquartz"]
    with pytest.raises(Conflict, match="turned off"):
        alice.facts.add("Likes tea")
    assert texts(bob) == ["Likes coffee"]

    alice.enable_memory()
    alice.facts.add("Likes tea")
    assert [event.kind for event in alice.facts.events()] == ["created"]


def test_turning_off_clears_the_file(phone):
    phone.facts.update(phone.facts.add("The code is zebraquartz").id, "The code is another", "mangocobalt")
    phone.facts.forget(phone.facts.add("Likes tea").id, "told by lemurbasalt")
    phone.disable_memory()
    assert [in_file(phone, word) for word in ("zebraquartz", "mangocobalt", "lemurbasalt")] == [False] * 3


def test_nothing_is_erased_on_a_count_that_no_longer_holds(alice):
    alice.facts.add("Likes tea")
    with pytest.raises(Conflict, match="now 1, not 0"):
        alice.disable_memory(if_count=0)
    with pytest.raises(InvalidInput, match="everywhere"):
        alice.disable_memory("no")
    assert texts(alice) == ["Likes tea"] and alice.memory_enabled


def test_this_device_alone_leaves_the_others_and_can_join_again(laptop, phone, hub):
    laptop.facts.add("Likes tea")
    forgotten = laptop.facts.add("Likes coffee")
    sync_all(hub, laptop, phone)
    laptop.facts.forget(forgotten.id)
    laptop.disable_memory()
    assert laptop.sync_status().mode == "local"
    phone.sync()
    assert "Likes tea" in texts(phone)
    with pytest.raises(Conflict, match="turned off"):
        laptop.sync(hub)
    assert laptop.facts.list() == []

    laptop.enable_memory()
    sync_all(hub, laptop, phone)
    assert texts(laptop) == texts(phone) == ["Likes tea"]


def test_everywhere_also_erases_what_this_device_never_saw(laptop, phone, hub, small_pages):
    laptop.facts.add("The code is zebraquartz")
    sync_all(hub, laptop, phone)
    for number in range(5):
        phone.facts.add(f"Spare code {number} is zebraquartz")
    phone.sync()
    copy_database(hub, f"{hub}.backup")

    assert laptop.disable_memory(everywhere=True) == 1
    assert not in_file(hub, "zebraquartz")
    phone.sync()
    assert phone.facts.list() == [] and not in_file(phone, "zebraquartz")
    assert (list(laptop.facts.events()), laptop.sync_status().waiting) == ([], 0)
    copy_database(f"{hub}.backup", hub)
    laptop.sync()
    assert not in_file(hub, "zebraquartz")


def test_later_facts_of_other_devices_wait_until_memory_is_on_again(new_device, phone, hub):
    off = new_device()
    sync_all(hub, off, phone)
    off.disable_memory(everywhere=True)
    phone.facts.add("Likes zebraquartz")
    sync_all(hub, phone, off)
    assert texts(phone) == ["Likes zebraquartz"]
    assert not in_file(off, "zebraquartz")
    off.enable_memory()
    off.sync()
    assert texts(off) == ["Likes zebraquartz"]


def test_everywhere_while_offline_erases_here_and_tells_the_hub_later(laptop, phone, hub):
    phone.facts.add("Likes tea")
    sync_all(hub, phone, laptop)
    shutil.move(hub, f"{hub}.away")
    assert laptop.disable_memory(everywhere=True) == 1
    status = laptop.sync_status()
    assert (laptop.facts.list(), status.waiting, bool(status.last_error)) == ([], 1, True)
    shutil.move(f"{hub}.away", hub)
    sync_all(hub, laptop, phone)
    assert phone.facts.list() == []


def test_everywhere_while_offline_spares_what_is_saved_afterwards(laptop, phone, hub):
    phone.facts.add("Likes tea")
    sync_all(hub, phone, laptop)
    shutil.move(hub, f"{hub}.away")
    laptop.disable_memory(everywhere=True)
    shutil.move(f"{hub}.away", hub)
    phone.facts.add("Saved a week later")
    sync_all(hub, phone, laptop)
    assert (texts(phone), texts(laptop)) == (["Saved a week later"], [])
    assert laptop.sync_status().unfinished == (UnfinishedErasure(hub, forgotten=0, unseen=True),)

    laptop.disable_memory(everywhere=True)
    phone.sync()
    assert (texts(phone), laptop.sync_status().unfinished) == ([], ())


def test_a_count_that_was_agreed_to_covers_the_hub_too(laptop, phone, hub):
    laptop.facts.add("Likes tea")
    sync_all(hub, laptop, phone)
    phone.facts.add("Likes coffee")
    phone.sync()
    with pytest.raises(Conflict, match="now 2, not 1"):
        laptop.disable_memory(everywhere=True, if_count=1)
    assert laptop.disable_memory(everywhere=True, if_count=2) == 2
    assert not laptop.memory_state().erasure_pending


@pytest.mark.parametrize("leave", ["sync_off", "disable_memory", "another remote"])
@pytest.mark.parametrize("way_on", ["finish", "set it again", "abandon"])
def test_a_hub_that_missed_a_forget_is_remembered_until_it_is_told(phone, hub, tmp_path, leave, way_on):
    secret, operations = phone.facts.add("The code is zebraquartz"), backend_of(phone).callers
    phone.sync(hub)
    phone.facts.forget(secret.id)
    phone.facts.add("Likes mangocobalt")
    shutil.move(hub, f"{hub}.away")
    phone.sync(tmp_path / "another.db") if leave == "another remote" else getattr(phone, leave)()
    with pytest.raises(SyncError):
        operations.finish_erasure(phone.name, hub, None)
    assert phone.sync_status().unfinished == (UnfinishedErasure(hub, forgotten=1, unseen=False),)
    assert phone.memory_state().erasure_pending and not phone.memory.caller("bob").memory_state().erasure_pending
    shutil.move(f"{hub}.away", hub)
    if way_on == "finish":
        operations.finish_erasure(phone.name, hub, None)
    elif way_on == "abandon":
        operations.abandon_erasure(phone.name, hub)
    else:
        phone.enable_memory()
        phone.sync(hub)
    assert phone.sync_status().unfinished == () and in_file(hub, "zebraquartz") == (way_on == "abandon")
    assert way_on == "set it again" or not in_file(hub, "mangocobalt")
    with pytest.raises(NotFound):
        operations.finish_erasure(phone.name, hub, None)


def test_an_erasure_everywhere_can_be_finished_after_the_remote_is_removed(laptop, phone, hub):
    laptop.facts.add("Likes tea")
    sync_all(hub, laptop, phone)
    phone.facts.add("Likes coffee")
    phone.sync()
    shutil.move(hub, f"{hub}.away")
    laptop.disable_memory(everywhere=True, if_count=1)
    assert laptop.sync_off().unfinished == (UnfinishedErasure(hub, forgotten=1, unseen=True),)
    shutil.move(f"{hub}.away", hub)
    backend_of(laptop).callers.finish_erasure(laptop.name, hub, None)
    phone.sync()
    assert (texts(phone), laptop.sync_status().unfinished, laptop.sync_status().mode) == ([], (), "local")


def test_everywhere_misses_nothing_while_another_sync_runs(laptop, phone, hub, small_pages, monkeypatch):
    laptop.sync(hub)
    for number in range(5):
        phone.facts.add(f"Note {number}")
    phone.sync(hub)
    exchange = hub_side.exchange

    def overtaken(*arguments):
        monkeypatch.setattr(hub_side, "exchange", exchange)
        laptop.sync()
        return exchange(*arguments)

    monkeypatch.setattr(hub_side, "exchange", overtaken)
    laptop.disable_memory(everywhere=True)
    phone.sync()
    assert texts(phone) == []


@pytest.mark.parametrize("leave", ["sync_off", "disable_memory"])
def test_leaving_a_hub_tells_it_what_was_forgotten_and_nothing_else(laptop, phone, hub, leave, small_pages):
    laptop.facts.add("Likes tea")
    secrets = [laptop.facts.add(f"Code {number} is zebraquartz") for number in range(3)]
    sync_all(hub, laptop, phone)
    for secret in secrets:
        laptop.facts.forget(secret.id)
    laptop.facts.add("Not meant for the hub")
    getattr(laptop, leave)()
    phone.sync()
    assert texts(phone) == ["Likes tea"]
    assert not in_file(hub, "zebraquartz")


def test_leaving_a_hub_that_is_away_warns_of_what_it_keeps(phone, hub, caplog):
    secret = phone.facts.add("The code is zebraquartz")
    phone.sync(hub)
    phone.facts.forget(secret.id)
    shutil.move(hub, f"{hub}.away")
    assert phone.sync_off().mode == "local"
    assert "The hub keeps what was last forgotten" in caplog.text


def test_a_hub_whose_memory_is_off_takes_nothing_and_wipes_nobody(laptop, phone, hub, open_memory):
    laptop.facts.add("Likes zebraquartz")
    laptop.sync(hub)
    there = open_memory(hub).caller("alice")
    there.disable_memory()
    for device in (laptop, phone):
        with pytest.raises(SyncError, match="turned off"):
            device.sync(hub)
    assert texts(laptop) == ["Likes zebraquartz"]
    assert phone.sync_status().mode == "local" and not in_file(hub, "zebraquartz")
    there.enable_memory()
    laptop.sync()
    assert texts(there) == ["Likes zebraquartz"]


def test_everywhere_on_the_hub_reaches_its_devices(laptop, hub, open_memory):
    laptop.facts.add("Likes tea")
    laptop.sync(hub)
    open_memory(hub).caller("alice").disable_memory(everywhere=True)
    assert laptop.sync().waiting == 0
    assert laptop.facts.list() == []


def test_erasing_a_caller_on_the_hub_leaves_their_devices_alone(laptop, hub, open_memory):
    laptop.facts.add("Likes tea")
    laptop.sync(hub)
    open_memory(hub).caller("alice").erase()
    assert laptop.sync().waiting == 0
    assert texts(laptop) == ["Likes tea"]


def test_only_the_owner_wipes_shared_facts(db, open_memory):
    memory = open_memory(db, facts={"scope": "shared"})
    owner, bob = memory.caller("owner"), memory.caller("bob")
    bob.facts.add("The office closes at six")
    assert (bob.memory_state().facts, owner.memory_state().facts) == (0, 1)
    assert bob.disable_memory(everywhere=True) == 0
    assert (texts(bob), texts(owner)) == ([], ["The office closes at six"])
    assert owner.disable_memory() == 1
    assert texts(memory.caller("carol")) == []
