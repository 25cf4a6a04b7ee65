from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from keepmind import Conflict, InvalidInput, LimitExceeded, NotFound
from tests.support.stores import user


def texts(facts):
    return [fact.text for fact in facts]


def test_every_change_is_an_event(alice):
    fact = alice.facts.add("Uses pnpm", reason="said so", topic="Tools", pinned=True)
    updated = alice.facts.update(fact.id, "Uses bun", reason="switched", actor="model")
    assert (updated.id, updated.topic, updated.pinned, updated.revision) == (fact.id, "Tools", True, 2)
    assert alice.facts.get(fact.id) == updated
    assert [(e.kind, e.text, e.previous_text, e.reason, e.actor) for e in alice.facts.history(fact.id)] == [
        ("created", "Uses pnpm", None, "said so", "alice"),
        ("updated", "Uses bun", "Uses pnpm", "switched", "model"),
    ]
    assert alice.facts.events() == alice.facts.history(fact.id)


def test_the_topic_and_the_pin_change_alone(alice):
    fact = alice.facts.add("Uses pnpm", topic="Tools")
    assert alice.facts.update(fact.id, pinned=True).topic == "Tools"
    changed = alice.facts.update(fact.id, topic=None)
    assert (changed.text, changed.topic, changed.pinned) == ("Uses pnpm", None, True)
    assert alice.facts.update(fact.id, "Uses pnpm") == changed


def test_events_page_past_forgotten_facts(alice):
    facts = [alice.facts.add(f"Owns bicycle {number}") for number in range(5)]
    alice.facts.forget(facts[3].id)
    pages = [alice.facts.events(limit=2)]
    while pages[-1].cursor:
        pages.append(alice.facts.events(pages[-1].cursor, 2))
    assert [[event.text for event in page] for page in pages] == [
        ["Owns bicycle 4", None],
        ["Owns bicycle 1", "Owns bicycle 2"],
        ["Owns bicycle 0"],
    ]


def test_the_list_as_of_a_past_time(alice):
    first, gone = alice.facts.add("Uses pnpm"), alice.facts.add("Lives in Oslo")
    alice.facts.update(first.id, "Uses bun")
    alice.facts.add("Drinks tea")
    assert alice.facts.list(as_of=first.created_at - timedelta(seconds=1)) == []
    assert texts(alice.facts.list(as_of=gone.created_at)) == ["Uses pnpm", "Lives in Oslo"]
    alice.facts.forget(gone.id)
    assert texts(alice.facts.list(as_of=gone.created_at.isoformat())) == ["Uses pnpm"]


def test_the_same_text_is_the_same_fact(alice):
    fact = alice.facts.add("Drinks café au lait")
    assert alice.facts.add("  Drinks  cafe\u0301 au lait\n") == fact
    assert len(alice.facts.events()) == 1
    other = alice.facts.add("Drinks tea")
    joined = alice.facts.update(other.id, fact.text)
    assert alice.facts.list() == [joined] == [alice.facts.get(fact.id)] == [alice.facts.get(other.id)]
    assert (joined.text, joined.conflicts, len(alice.facts.history(fact.id))) == (fact.text, (), 3)
    assert alice.facts.update(fact.id, "Drinks water").conflicts == ()


def test_a_similar_fact_is_reported_and_both_stay(alice):
    title = alice.facts.add("Works as a data engineer at Acme")
    assert alice.facts.add("Has two cats").similar == ()
    assert alice.facts.add("Also works as a fire warden and data steward at Acme").similar == (title,)
    assert len(alice.facts.list()) == 3


def test_with_the_encoder_facts_match_by_meaning(db, open_memory):
    facts = open_memory(db, recall={}).caller("alice").facts
    car, _ = facts.add("Drives a Toyota Corolla"), facts.add("Is allergic to peanuts")
    assert facts.search("what car?") == [car]
    assert facts.search("quantum chromodynamics") == []
    assert facts.add("Owns a Toyota sedan").similar == (car,)


def test_search_finds_words_topics_and_identifiers(alice):
    for text in ("Policy POL-111111AA covers the car", "Policy POL-654245EF covers the flat", "喜欢腾讯云"):
        alice.facts.add(text)
    alice.facts.add("Uses pnpm", topic="Tooling")
    assert "flat" in alice.facts.search("car policy POL-654245EF")[0].text
    assert texts(alice.facts.search("腾讯")) == ["喜欢腾讯云"]
    assert texts(alice.facts.search("tools")) == ["Uses pnpm"]
    assert (alice.facts.search("zebra"), len(alice.facts.search("")), len(alice.facts.search("policy", 1))) == (
        [],
        4,
        1,
    )


def test_at_the_limit_a_save_is_refused_with_advice(alice):
    facts = [alice.facts.add(f"Owns bicycle {number}") for number in range(100)]
    with pytest.raises(LimitExceeded, match=r"100.*Forget one first"):
        alice.facts.add("One more")
    assert alice.facts.add("Owns bicycle 7") == facts[7]
    alice.facts.update(facts[0].id, "Owns a tandem")
    alice.facts.forget(facts[1].id)
    alice.facts.add("One more")
    assert len(alice.facts.list()) == 100


@pytest.mark.parametrize("scope", ["caller", "shared"])
def test_racing_writers_cannot_pass_the_limit(db, open_memory, scope):
    stores = [open_memory(db, facts={"limit": 5, "scope": scope}) for _ in range(4)]

    def save(number):
        caller = stores[number % 4].caller(f"caller{number}" if scope == "shared" else "alice")
        try:
            return caller.facts.add(f"Owns bicycle {number}")
        except LimitExceeded:
            return None

    with ThreadPoolExecutor(8) as pool:
        saved = list(filter(None, pool.map(save, range(24))))
    assert len(saved) == len(stores[0].caller("alice").facts.list()) == 5


def test_a_stale_revision_is_a_conflict(alice):
    fact = alice.facts.add("Uses pnpm")
    alice.facts.update(fact.id, "Uses bun", if_revision=fact.revision)
    with pytest.raises(Conflict, match="revision 2"):
        alice.facts.update(fact.id, "Uses yarn", if_revision=fact.revision)
    assert texts(alice.facts.list()) == ["Uses bun"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", InvalidInput),
        ("a\0b", InvalidInput),
        ("\udc00", InvalidInput),
        (None, InvalidInput),
        ("x" * 2001, LimitExceeded),
    ],
)
def test_a_bad_text_is_refused(alice, text, error):
    with pytest.raises(error, match="text"):
        alice.facts.add(text)
    assert alice.facts.list() == []


def test_a_save_with_an_unknown_source_stores_nothing(alice):
    with pytest.raises(NotFound):
        alice.facts.add("Uses pnpm", source="msg_none")
    assert alice.facts.list() == []


def test_shared_facts_are_everyones_and_their_reasons_are_not(db, open_memory):
    memory = open_memory(db, facts={"scope": "shared"})
    alice, bob, owner = map(memory.caller, ("alice", "bob", "owner"))
    fact = alice.facts.add("The bins go out on Monday", reason="private reason")
    alice.conversations.open("c").append([user("zebra")])
    assert (bob.facts.list(), bob.conversations.list(), bob.recall("zebra")) == ([fact], [], [])
    for reader, seen in ((alice, True), (owner, True), (bob, False)):
        history = repr([reader.facts.history(fact.id), reader.facts.events()])
        assert ("alice" in history, "private reason" in history) == (seen, seen)
    alice.erase()
    bob.disable_memory()
    assert (owner.facts.list(), bob.facts.list()) == ([fact], [])


def test_a_turn_with_the_old_value_is_dated_and_marked(alice):
    chat = alice.conversations.open()
    chat.append([user("I live in Oslo", timestamp="2024-05-01T10:00:00Z"), user("Left Oslo, I live in Porto now")])
    fact = alice.facts.add("Lives in Oslo")
    assert not any(hit.superseded_by for hit in alice.recall("Oslo"))
    alice.facts.update(fact.id, "Lives in Porto")
    assert {hit.excerpt: hit.superseded_by for hit in alice.recall("Oslo")} == {
        "[2024-05-01, superseded] I live in Oslo": (fact.id,),
        "Left Oslo, I live in Porto now": (),
    }
