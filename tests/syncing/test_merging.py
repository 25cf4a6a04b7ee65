from concurrent.futures import ThreadPoolExecutor

import pytest

from keepmind import Conflict, LimitExceeded, NotFound
from keepmind.agent import Toolbox
from keepmind.facts.items import Alias, FactRecord, Revision
from keepmind.syncing import hub as hub_side
from tests.support.devices import copy_database, in_file, sync_all, texts
from tests.support.stores import assistant, user


def test_switching_to_remote_carries_history_and_joins_what_is_there(laptop, phone, hub):
    fact = laptop.facts.add("Uses pnpm", "said so", topic="Tools", pinned=True)
    laptop.facts.update(fact.id, "Uses bun", "switched")
    phone.facts.add("Lives in Porto")
    sync_all(hub, phone, laptop)
    assert texts(phone) == ["Lives in Porto", "Uses bun"]
    assert phone.facts.list() == laptop.facts.list()
    assert phone.facts.history(fact.id) == laptop.facts.history(fact.id)
    assert [event.reason for event in phone.facts.history(fact.id)] == ["said so", "switched"]


def test_the_same_text_from_two_devices_is_one_fact_under_either_id(laptop, phone, hub):
    ids = laptop.facts.add("Likes café au lait", pinned=True).id, phone.facts.add("Likes  cafe\u0301 au lait").id
    sync_all(hub, laptop, phone)
    (fact,) = phone.facts.list()
    assert fact.pinned and not fact.conflicts
    assert [laptop.facts.get(id) for id in ids] == [fact, fact]
    laptop.facts.forget(max(ids))
    sync_all(hub, laptop, phone)
    for id in ids:
        with pytest.raises(NotFound):
            phone.facts.get(id)


def test_an_edit_made_before_hearing_of_the_join_is_no_conflict(laptop, phone, hub):
    fact = laptop.facts.add("Likes tea")
    phone.facts.add("Likes tea")
    laptop.sync(hub)
    phone.sync(hub)
    laptop.facts.update(fact.id, "Likes coffee")
    sync_all(hub, laptop, phone)
    assert [(each.text, each.conflicts) for each in phone.facts.list()] == [("Likes coffee", ())]


def test_an_edit_back_to_a_joined_text_is_not_lost():
    def revision(id, fact_id, text, *parents):
        return Revision(id, fact_id, parents, text, None, False, None, "alice", "alice", 0)

    revisions = (
        revision("first", "a", "tea"),
        revision("twin", "b", "tea"),
        revision("away", "a", "coffee", "first"),
        revision("back", "a", "tea", "away"),
        revision("other", "a", "milk", "first"),
    )
    joins = (Alias("1", "a", "first", "b", "twin"), Alias("2", "a", "back", "b", "twin"))
    fact = FactRecord(frozenset("ab"), revisions, joins).fact
    assert (fact.text, [other.text for other in fact.conflicts]) == ("tea", ["milk"])


@pytest.mark.parametrize("resolver", ["person", "agent"])
def test_concurrent_edits_show_alike_until_an_update_resolves_them(laptop, phone, hub, resolver):
    id = laptop.facts.add("Lives in Porto").id
    sync_all(hub, laptop, phone)
    laptop.facts.update(id, "Lives in Lisbon")
    phone.facts.update(id, "Lives in Braga")
    sync_all(hub, laptop, phone)
    fact = phone.facts.get(id)
    assert fact == laptop.facts.get(id)
    assert {fact.text, *(other.text for other in fact.conflicts)} == {"Lives in Lisbon", "Lives in Braga"}
    assert laptop.sync_status().conflicts == phone.sync_status().conflicts == 1

    if resolver == "person":
        phone.facts.update(id, fact.text)
    else:
        tools = Toolbox(phone.memory)
        assert fact.conflicts[0].text in tools.call(phone, "search_facts", {"query": ""}).content
        assert not tools.call(phone, "update_fact", {"id": id, "text": fact.text, "reason": "asked"}).is_error
    sync_all(hub, phone, laptop)
    assert (laptop.facts.get(id).text, laptop.facts.get(id).conflicts) == (fact.text, ())
    assert laptop.sync_status().conflicts == 0


@pytest.mark.parametrize(
    ("here", "there", "merged"),
    [
        ([{"pinned": False}], [{"topic": "Home"}], ("Lives in Porto", "Home", False)),
        ([{"topic": None}], [{"pinned": False}], ("Lives in Porto", None, False)),
        ([{"pinned": False}, {"topic": "Home"}], [{"text": "Lives in Braga"}], ("Lives in Braga", "Home", False)),
        ([{"text": "Lives in Braga", "pinned": False}], [{"text": "Lives in Braga"}], ("Lives in Braga", "Old", False)),
    ],
)
def test_concurrent_changes_to_different_fields_all_hold(new_device, phone, hub, here, there, merged):
    other = new_device()
    id = phone.facts.add("Lives in Porto", topic="Old", pinned=True).id
    sync_all(hub, phone, other)
    for device, changes in ((phone, here), (other, there)):
        for change in changes:
            device.facts.update(id, **change)
    sync_all(hub, phone, other)
    fact = phone.facts.get(id)
    assert (fact.text, fact.topic, fact.pinned, fact.conflicts) == (*merged, ())
    assert other.facts.get(id) == fact


def test_a_text_that_was_changed_and_changed_back_still_contests_an_edit(new_device, phone, hub):
    other = new_device()
    id = phone.facts.add("Lives in Porto").id
    sync_all(hub, phone, other)
    phone.facts.update(id, "Lives in Lisbon")
    phone.facts.update(id, "Lives in Porto")
    other.facts.update(id, "Lives in Braga")
    sync_all(hub, phone, other)
    fact = other.facts.get(id)
    assert (fact.text, [each.text for each in fact.conflicts]) == ("Lives in Porto", ["Lives in Braga"])


@pytest.mark.parametrize("stale_edit", [False, True])
def test_a_forgotten_fact_leaves_a_stale_device_and_every_file(new_device, hub, stale_edit):
    first, stale = new_device(), new_device()
    id = first.facts.add("The safe code is zebraquartz").id
    sync_all(hub, first, stale)
    assert in_file(hub, "zebraquartz")
    first.facts.forget(id, "zebraquartz is private")
    first.sync()
    if stale_edit:
        stale.facts.update(id, "The safe code is zebraquartz twice")
    sync_all(hub, stale, first)
    for device in (first, stale):
        assert device.facts.list() == []
        assert [event.kind for event in device.facts.history(id)] == ["deleted"]
        assert device.sync_status().waiting == 0
    assert [in_file(store, "zebraquartz") for store in (first, stale, hub)] == [False] * 3


def test_a_synced_forgetting_withholds_the_turn_that_saved_the_fact(laptop, phone, hub):
    chat = laptop.conversations.open("chat")
    said = chat.append([user("My safe code is zebraquartz"), assistant("Noted.")])
    id = laptop.facts.add("The safe code is zebraquartz", source=said[0]).id
    sync_all(hub, laptop, phone)
    phone.facts.forget(id)
    sync_all(hub, phone, laptop)
    assert not laptop.recall("zebraquartz")
    assert "zebraquartz" not in str(chat.context("What is my safe code?").messages)


def test_a_restored_hub_gets_back_what_it_lost_and_revives_nothing(laptop, phone, new_device, hub, small_pages):
    secret = laptop.facts.add("The safe code is zebraquartz")
    sync_all(hub, laptop, phone)
    copy_database(hub, f"{hub}.backup")
    laptop.facts.forget(secret.id)
    laptop.facts.add("Saved after the backup")
    sync_all(hub, laptop, phone)
    copy_database(f"{hub}.backup", hub)
    # The restored log grows past the old cursors, so their positions exist again.
    newcomer = new_device()
    for number in range(4):
        newcomer.facts.add(f"Note {number}")
    sync_all(hub, newcomer, phone, laptop)
    assert texts(laptop) == texts(newcomer) == ["Note 0", "Note 1", "Note 2", "Note 3", "Saved after the backup"]
    assert not in_file(hub, "zebraquartz")


def test_a_change_is_sent_again_until_it_has_come_back(laptop, phone, hub, small_pages, monkeypatch):
    laptop.sync(hub)
    for number in range(6):
        phone.facts.add(f"Note {number}")
    phone.sync(hub)
    copy_database(hub, f"{hub}.backup")
    laptop.facts.add("Likes tea")
    exchange = hub_side.exchange

    def restored_at_once(*arguments):
        # The hub has taken the fact, but the answer's cursor is still within the backup.
        answer = exchange(*arguments)
        monkeypatch.setattr(hub_side, "exchange", exchange)
        copy_database(f"{hub}.backup", hub)
        return answer

    monkeypatch.setattr(hub_side, "exchange", restored_at_once)
    sync_all(hub, laptop, phone)
    assert "Likes tea" in texts(phone)


def test_a_text_saved_anew_does_not_die_with_the_forgotten_fact(laptop, phone, hub, small_pages):
    old = laptop.facts.add("Likes tea")
    sync_all(hub, laptop, phone)
    copy_database(hub, f"{hub}.backup")
    laptop.facts.update(old.id, "Likes coffee")
    new = laptop.facts.add("Likes tea")
    for number in range(3):
        laptop.facts.add(f"Note {number}")
    laptop.sync()
    laptop.facts.forget(old.id)
    sync_all(hub, laptop, phone)
    assert phone.facts.get(new.id).text == "Likes tea"
    copy_database(f"{hub}.backup", hub)
    sync_all(hub, laptop, phone)
    assert phone.facts.get(new.id) == laptop.facts.get(new.id) == new


def test_the_limit_holds_for_saves_but_never_for_a_merge(new_device, hub):
    devices = [new_device(facts={"limit": 2}) for _ in range(2)]
    for number in range(4):
        devices[number % 2].facts.add(f"Note {number}")
    sync_all(hub, *devices)
    assert len(devices[0].facts.list()) == 4
    with pytest.raises(LimitExceeded):
        devices[0].facts.add("One more")


def test_transcripts_stay_on_their_device(laptop, phone, hub):
    laptop.conversations.open("chat").append([user("The parcel from zebraquartz arrived")])
    laptop.facts.add("Likes tea")
    sync_all(hub, laptop, phone)
    assert not phone.conversations.list()
    assert not in_file(hub, "zebraquartz")


def test_several_syncs_of_one_store_run_at_once_beside_writes(db, open_memory, phone, hub, small_pages):
    workers = [open_memory(db).caller("alice") for _ in range(3)]
    workers[0].sync(hub)

    def work(number):
        workers[number % 3].facts.add(f"Note {number}")
        workers[number % 3].sync()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(24)))
    assert workers[0].sync_status().waiting == 0
    phone.sync(hub)
    assert len(phone.facts.events()) == 24
    assert phone.facts.list() == workers[0].facts.list()


def test_shared_facts_are_synced_by_the_owner_alone(new_device, hub):
    owner, other_owner = (new_device("owner", facts={"scope": "shared"}) for _ in range(2))
    bob = owner.memory.caller("bob")
    bob.facts.add("The office closes at six")
    with pytest.raises(Conflict, match="only its owner"):
        bob.sync(hub)
    sync_all(hub, owner, other_owner)
    assert texts(other_owner.memory.caller("carol")) == ["The office closes at six"]
