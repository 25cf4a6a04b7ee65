"""An index follows deletions in place, in every process, and answers as one that was just loaded."""

import gc
import random
import weakref

import pytest

from keepmind.conversations import catalog
from keepmind.recall.indexing import cache, changes, loading, passages
from keepmind.recall.values import LeftOut
from keepmind.store import callers
from tests.support.programs import wait_for
from tests.support.stores import assistant, user

THINGS = ["kayak", "violin", "garden", "passport", "bicycle", "telescope", "oven", "ladder"]
QUERIES = ["kayak and violin", "What did Ann say about my garden?", "where is the telescope ID-7", "ladder"]


@pytest.fixture
def loads(monkeypatch):
    """Grows by one whenever any index is loaded from its start."""
    seen, read = [], loading.passages_after

    def passages_after(tx, caller, number):
        seen.extend([caller] * (number == 0))
        return read(tx, caller, number)

    monkeypatch.setattr(loading, "passages_after", passages_after)
    return seen


def answers(caller):
    searches = [caller.recall(query, 30) for query in QUERIES] + [caller.recall(QUERIES[0], metadata={"side": 1})]
    hits = [[(hit.message.id, round(hit.score, 3)) for hit in each] for each in searches]
    preview = caller.facts.preview_forget(caller.facts.list()[0].id)
    return hits, caller.briefing(QUERIES[1]).text, preview


def change_something(caller, chance):
    chat = caller.conversations.open(f"chat-{chance.randrange(3)}")
    said = chat.messages()
    action = chance.choice(["append", "append", "message", "message", "forget", "clear", "delete", "switch"])
    if action == "append" or not said:
        for _ in range(chance.randint(1, 6)):
            one, other = chance.sample(THINGS, 2)
            text = f"I always keep my {one} in room {chance.randrange(999)}. The {other} has ID-{chance.randrange(9)}. "
            more = {"name": chance.choice(["Ann", None, None, None]), "metadata": {"side": chance.randrange(2)}}
            chat.append([chance.choice([user, assistant])(text * chance.choice([1, 1, 1, 1, 16]), **more)])
    elif action == "message":
        chat.delete_message(chance.choice(said).id)
    elif action == "forget":
        caller.facts.forget(caller.facts.add(chance.choice(said).text.partition(". ")[0]).id)
    elif action == "switch":
        chat.update(memory_enabled=not chat.memory_enabled)
    else:
        getattr(chat, action)()


@pytest.mark.parametrize(("encoder", "rounds"), [({"encoder": "none"}, 14), ({}, 5)], ids=["keywords", "meaning"])
def test_a_mended_index_answers_as_a_fresh_one(db, open_memory, loads, monkeypatch, encoder, rounds):
    monkeypatch.setattr(cache, "PAUSE_SECONDS", 600)
    writer, reader = open_memory(db, recall=encoder), open_memory(db, recall=encoder)
    alice, chance = writer.caller("alice"), random.Random(rounds)
    alice.facts.add("Keeps a kayak in room 5")
    alice.conversations.open("stays").append([user("I keep my kayak in room 5.")])
    for round in range(rounds):
        for _ in range(chance.randint(1, 4) if round else 8):
            change_something(alice, chance)
        writer.index()
        loads.clear()
        mended = answers(reader.caller("alice"))
        assert len(loads) == (0 if round else 1)
        writer._runtime.drop_index("alice")
        assert mended == answers(alice)


def test_many_small_steps_load_nothing_and_the_log_stays_short(memory, alice, chat, loads, monkeypatch):
    monkeypatch.setattr(cache, "PAUSE_SECONDS", 600)
    chat.append([user(f"parcel {number}") for number in range(1_200)])

    def erase(numbers):
        with memory.db.write("alice") as tx:
            for number in numbers:
                passages.erase(tx, "alice", [number])

    assert alice.recall("parcel")
    erase(range(1, 1_001))
    assert (len(alice.recall("parcel", 100)), alice.recall("7"), loads) == (100, [], ["alice"])

    monkeypatch.setattr(changes, "KEPT", 10)
    erase(range(1_001, 1_198))
    assert {hit.message.text for hit in alice.recall("parcel")} == {"parcel 1197", "parcel 1198", "parcel 1199"}
    with memory.db.read() as tx:
        assert tx.execute(changes.index_changes.select()).all()[0].serial > 1_100


def test_a_restored_archive_is_recalled_again(alice, chat):
    chat.append([user("zebra")])
    assert alice.recall("zebra")
    archive = chat.clear()
    assert not alice.recall("zebra")
    chat.restore(archive)
    assert alice.recall("zebra")


def test_a_closed_conversation_is_left_out_of_every_search(db, open_memory, loads, monkeypatch):
    closed = set()
    monkeypatch.setattr(catalog, "left_out_of_searches", lambda *_: LeftOut(closed=set(closed)))
    memory = open_memory(db)
    alice = memory.caller("alice")
    (chat := alice.conversations.open()).append([user("zebra")])
    assert alice.recall("zebra")
    closed.add(chat.id)
    with memory.db.write("alice") as tx:
        callers.invalidate_index(tx, "alice")
    assert (alice.recall("zebra"), alice.recall("zebra", conversation=chat), loads) == ([], [], ["alice"])


@pytest.mark.parametrize("erased", [1, 6])
def test_what_was_erased_leaves_the_process(memory, alice, chat, monkeypatch, erased):
    monkeypatch.setattr(cache, "PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(cache, "LINGER_SECONDS", 0.02 if erased == 1 else 600)
    said = chat.append([user(f"I always send parcel {number}") for number in range(10)])
    assert alice.briefing("parcel").text
    for message in said[:erased]:
        chat.delete_message(message.id)
    hits, indexes = alice.recall("parcel"), memory._runtime.searcher.indexes
    wait_for(lambda: len(indexes.get("alice")) == 10 - erased)
    assert alice.recall("parcel") == hits


def test_an_erased_callers_index_goes_whole(db, open_memory):
    here, there = open_memory(db), open_memory(db)
    here.caller("alice").conversations.open().append([user("zebra")])
    assert here.caller("alice").recall("zebra") == there.caller("alice").recall("zebra") != []
    held = weakref.ref(here._runtime.searcher.indexes.get("alice"))
    here.caller("alice").erase()
    gc.collect()
    assert held() is None
    here.caller("alice").conversations.open().append([user("yak"), user("gnu")])
    assert (there.caller("alice").recall("zebra"), len(there.caller("alice").recall("yak gnu"))) == ([], 2)
