"""A store from before German had stems gains them, and works meanwhile."""

import gzip
from pathlib import Path

import pytest

from keepmind import Settings
from keepmind.recall.indexing.rederiving import StaleTerms
from tests.released.test_released import copy_to_postgres
from tests.support.programs import wait_for
from tests.support.stores import user

NEED_STEMS = {"Wo wohne ich?": "wohnort", "Bin ich gegen etwas allergisch?": "allergie", "Buch": "buecher"}


@pytest.fixture
def old(db, tmp_path, monkeypatch):
    on_postgres = db.startswith("postgresql")
    path = tmp_path / "released.db" if on_postgres else Path(db)
    path.write_bytes(gzip.decompress(Path(__file__).with_name("german").joinpath("memory.db.gz").read_bytes()))
    if on_postgres:
        copy_to_postgres(path, db, 5, monkeypatch)
    return db


@pytest.fixture
def held_back(monkeypatch):
    """The background job does not start, so that a test sees the store as it is before the job gets to a message."""
    monkeypatch.setattr(StaleTerms, "start", lambda *_: None)


def chats(caller, query):
    return [hit.conversation_id for hit in caller.recall(query)]


def has_stems(caller):
    return all(chats(caller, query) == [id] for query, id in NEED_STEMS.items())


def stop_after_one_batch(memory, of_more_than=1):
    def progress(done, total):
        if done > of_more_than:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        memory.index(progress)


def test_stems_come_in_the_background(old, open_memory):
    memory = open_memory(old)
    wait_for(lambda: has_stems(memory.caller("anna")))
    assert chats(memory.caller("bernd"), "Welchen Baum habe ich?") == ["garten"]
    assert chats(memory.caller("anna"), "Welchen Baum habe ich?") == []


def test_index_gives_the_terms_that_a_new_store_would_have(old, held_back, open_memory):
    memory = open_memory(old)
    anna = memory.caller("anna")
    assert chats(anna, "Buch") == []
    memory.index()
    assert has_stems(anna)
    [hit] = anna.recall("Wo ist der Vertrag?")
    assert (hit.excerpt.endswith("bei der Notarin."), hit.span[0] > 0) == (True, True)
    assert anna.recall("Anna Buch")[0].parts.speaker > 0
    assert chats(anna, "Rauchzeichen") == chats(anna, "Fahrrad") == []
    assert [fact.text for fact in anna.facts.search("Welche Taube habe ich?")] == ["Züchtet Tauben"]

    again = anna.conversations.open("again").append([user("Wir haben lange in Leipzig gewohnt.", name="Anna")])
    first, second = anna.recall("Wo wohne ich?")
    assert (first.message, first.parts.keywords) == (again[0], second.parts.keywords)


@pytest.mark.parametrize(("begun", "encoder"), [(False, "none"), (True, "none"), (False, Settings().recall.encoder)])
def test_recall_and_forgetting_work_meanwhile(old, held_back, open_memory, begun, encoder):
    memory = open_memory(old, recall={"encoder": encoder})
    anna = memory.caller("anna")
    if begun:
        stop_after_one_batch(memory)
    assert chats(anna, "Was steht in den Kisten?") == ["buecher"]
    assert chats(anna, "Wofür nehme ich Levothyroxin?") == ["arznei"]
    assert anna.facts.forget(anna.facts.search("Levothyroxin")[0].id).withheld == 1
    anna.conversations.get("lang").delete()
    assert chats(anna, "Levothyroxin") == []
    memory.index()
    assert {query: chats(anna, query)[0] for query in NEED_STEMS} == NEED_STEMS
    assert has_stems(anna) or memory.encoders.enabled  # Meaning may add weaker hits after the first.
    assert chats(anna, "Levothyroxin") == chats(anna, "Drüse") == chats(anna, "Vertrag") == []


def test_the_work_goes_on_where_it_stopped(old, held_back, open_memory):
    with open_memory(old) as memory:
        stop_after_one_batch(memory)
        assert chats(memory.caller("anna"), "Buch") == []
    memory, steps = open_memory(old), []
    memory.index(lambda done, total: steps.append((done, total)))
    assert 300 < steps[-1][0] == steps[-1][1] < 400
    assert has_stems(memory.caller("anna"))
    memory.index(lambda *_: pytest.fail("it was done already"))


def test_a_caller_erased_meanwhile_stays_erased(old, held_back, open_memory):
    memory = open_memory(old)
    memory.index(lambda done, total: memory.caller("anna").erase() if done > 1 else None)
    assert memory.callers() == ["bernd"]


def test_statements_are_in_a_briefing_before_and_after_they_are_stored(old, open_memory):
    def sources(memory):
        parts = memory.caller("anna").briefing("Wer bin ich?").parts
        return {part.conversation_id for part in parts if part.kind == "statement"}

    before = sources(memory := open_memory(old))
    assert "allergie" in before
    memory.index()
    assert sources(open_memory(old)) == before
