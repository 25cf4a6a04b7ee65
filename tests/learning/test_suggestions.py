from datetime import UTC, datetime

import pytest

from keepmind import Agent, InvalidInput, LimitExceeded, NotFound
from keepmind.testing import ScriptedModel, call
from keepmind.transfer import export_text
from tests.support.exports import bring, exported, fact_texts
from tests.support.forgetting import withheld
from tests.support.stores import assistant, file_bytes, user
from tests.support.suggestions import id_of, suggested, wait_as_imported

NUTS, CATS, HOME = "I'm allergic to peanuts.", "I'm allergic to cats.", "I live in Lisbon."
BULLETS, WEDDING = "Always use bullet points.", "My daughter is getting married in Lisbon."


def test_a_users_statements_are_suggested_with_their_source(alice, chat):
    [told, *_] = chat.append(
        [
            user(f"Plan a picnic. {NUTS} {BULLETS}"),
            assistant("I prefer sandwiches."),
            user("I use the wifi password hunter22 everywhere."),
        ]
    )
    assert suggested(alice) == [NUTS, BULLETS]
    source = alice.suggestions.list()[1].source
    assert (source.sentence, source.message_id, source.conversation_id) == (NUTS, told.id, chat.id)


def test_accepting_saves_a_fact_whose_source_is_the_message(alice, chat):
    chat.append([user(f"{NUTS} {CATS} {HOME}")])
    id = id_of(alice, NUTS)
    fact = alice.suggestions.accept(id, text="Must avoid groundnuts")
    assert alice.suggestions.accept(id_of(alice, HOME)).text == HOME
    assert (fact_texts(alice), suggested(alice)) == ([fact.text, HOME], [CATS])
    assert [each.why for each in alice.facts.preview_forget(fact.id).told] == ["link"]
    with pytest.raises(NotFound):
        alice.suggestions.accept(id)


def test_a_dismissal_holds_for_repeats_and_in_other_processes(alice, chat, db, open_memory):
    _, second = chat.append([user(NUTS), user(f"Again: hello. {NUTS}")])
    [only] = alice.suggestions.list()
    assert only.source.message_id == second.id
    alice.suggestions.dismiss(only.id)
    chat.delete_message(second.id)
    chat.append([user("i'm allergic to peanuts!")])
    assert suggested(open_memory(db).caller("alice")) == []
    assert "peanuts" in alice.briefing("Any snack ideas with peanuts?").text


@pytest.mark.parametrize(
    ("fact", "said", "is_suggested"),
    [
        ("Lives in Lisbon", HOME, False),
        ("The user is allergic to peanuts and shellfish", NUTS, False),
        ("Uses pnpm", "Remember that I use pnpm", False),
        ("Is allergic to peanuts", CATS, True),
        ("Her son is allergic to peanuts", NUTS, True),
        ("Drinks coffee", "I don't drink coffee.", True),
        ("Is vegetarian", "I'm vegetarian and allergic to soy.", True),
    ],
)
def test_what_is_a_fact_already_is_not_suggested(local, fact, said, is_suggested):
    alice = local().caller("alice")
    alice.conversations.open().append([user(said)])
    assert suggested(alice) == [said]
    alice.facts.add(fact)
    assert bool(suggested(alice)) is is_suggested


def test_what_a_turn_saved_in_other_words_or_a_fact_once_said_is_not_suggested(alice, chat):
    model = ScriptedModel(call("remember_fact", text="Is vegetarian"), "Noted.")
    Agent(alice.memory, model).run(chat, "I don't eat meat.")
    chat.append([user(HOME)])
    alice.facts.update(alice.facts.add("Lives in Lisbon").id, "Lives in Oslo")
    assert suggested(alice) == []
    chat.append([user(HOME)])
    assert suggested(alice) == [HOME]


def test_a_suggestion_goes_with_its_message(alice):
    chats = [alice.conversations.open(id) for id in "abcde"]
    said = [
        each.append([user(text)])[0] for each, text in zip(chats, [NUTS, CATS, HOME, BULLETS, WEDDING], strict=True)
    ]
    stale = alice.suggestions.list()[1:]
    chats[0].delete_message(said[0].id)
    chats[1].delete()
    chats[2].update(memory_enabled=False)
    chats[3].clear()
    assert suggested(alice) == [WEDDING]
    for each in stale:
        with pytest.raises(NotFound):
            alice.suggestions.accept(each.id)


@pytest.mark.parametrize(("scope", "who"), [("caller", "alice"), ("shared", "alice"), ("shared", "owner")])
def test_all_go_when_memory_is_turned_off_and_do_not_come_back(db, open_memory, scope, who):
    memory = open_memory(db, facts={"scope": scope})
    alice, chat = memory.caller("alice"), memory.caller("alice").conversations.open()
    chat.append([user(NUTS)])
    wait_as_imported(alice, "Keeps bees")
    memory.caller(who).disable_memory()
    chat.append([user(CATS)])
    assert suggested(alice) == [] and "bees" not in str(exported(memory))
    memory.caller(who).enable_memory()
    chat.append([user(HOME)])
    assert suggested(alice) == [HOME]


def test_forgetting_bars_what_told_and_what_was_near_even_if_kept_or_readmitted(alice, chat):
    told, kept, near = chat.append([user(f"{HOME} {NUTS}"), user("We live in Lisbon, you know."), user(WEDDING)])
    wait_as_imported(alice, "The user lives in Lisbon", "Keeps bees")
    fact = alice.facts.add("Lives in Lisbon")
    assert [each.message_id for each in alice.facts.preview_forget(fact.id).possible] == [near.id]
    alice.facts.forget(fact.id, keep=kept.id)
    chat.readmit(told.id)
    assert (withheld(chat), suggested(alice)) == ([], [NUTS, "Keeps bees"])
    chat.append([user(HOME)])
    assert HOME in suggested(alice), "nothing of the fact is kept, so saying it again is new"


def test_forgetting_a_text_or_another_callers_shared_fact_takes_suggestions_too(db, open_memory):
    memory = open_memory(db, facts={"scope": "shared"})
    alice, bob = memory.caller("alice"), memory.caller("bob")
    bob.conversations.open().append([user(f"{HOME} {NUTS}")])
    wait_as_imported(bob, "Is living in Lisbon", "Has asthma")
    alice.facts.forget(alice.facts.add("Lives in Lisbon").id)
    alice.forget("Has asthma")
    assert suggested(bob) == [NUTS, "Has asthma"]
    bob.forget("Has asthma")
    assert suggested(bob) == [NUTS]


@pytest.mark.parametrize("scope", ["caller", "shared"])
@pytest.mark.parametrize("swept_first", [False, True])
def test_an_expired_fact_is_not_suggested_before_or_after_the_sweep(db, open_memory, scope, swept_first):
    memory = open_memory(db, facts={"scope": scope})
    alice, chat = memory.caller("alice"), memory.caller("alice").conversations.open()
    chat.append([user(f"{HOME} {NUTS}"), user(WEDDING)])
    wait_as_imported(alice, "The user lives in Lisbon")
    alice.facts.update(alice.facts.add("Lives in Lisbon").id, expires_at=datetime.now(UTC))
    assert swept_first or suggested(alice) == [NUTS]
    chat.append([user("We live in Lisbon again.")])
    assert memory.sweep().facts == 1
    assert (suggested(alice), withheld(chat)) == ([NUTS, "We live in Lisbon again."], [])


def test_a_suggestion_has_its_conversations_project(db, open_memory):
    alice = open_memory(db, facts={"limit": 1}).caller("alice")
    for project in ("shop", "blog"):
        alice.conversations.open(project=project).append([user("I use pnpm.")])
        wait_as_imported(alice, "Deploys on Fridays", project=project)
    alice.facts.forget(alice.facts.add("Deploys on Fridays", project="shop").id)
    alice.facts.add("Keeps bees")
    [in_shop] = alice.suggestions.list(project="shop")
    assert alice.suggestions.accept(in_shop.id).project == "shop"
    left = [(each.project, each.text) for each in alice.suggestions.list()]
    assert left == [("blog", "Deploys on Fridays"), ("blog", "I use pnpm.")]


def test_a_common_fact_is_not_suggested_and_forgetting_it_reaches_every_caller(memory, alice, chat):
    chat.append([user(f"{HOME} {NUTS}")])
    fact = memory.common_facts.add("Lives in Lisbon")
    assert suggested(alice) == [NUTS]
    memory.common_facts.forget(fact.id)
    assert suggested(alice) == [NUTS]


def test_a_shared_fact_says_who_said_it(local):
    home = local(facts={"scope": "shared"}).caller("home")
    home.conversations.open().append([user("I'm vegetarian.", name=name) for name in ("Ann", "Ben")])
    assert home.suggestions.accept(home.suggestions.list()[0].id).text == "Ben: I'm vegetarian."
    assert suggested(home) == ["Ann: I'm vegetarian."]


def test_with_the_encoder_statements_and_matches_go_by_meaning(local):
    alice = local(recall={}).caller("alice")
    wait_as_imported(alice, "Is employed as a nurse", "Works as a pianist on weekends", "Her sister is a teacher")
    alice.facts.forget(alice.facts.add("Works as a nurse").id)
    alice.conversations.open().append([user("What should I cook? We just had twins.")])
    assert suggested(alice) == ["Works as a pianist on weekends", "Her sister is a teacher", "We just had twins."]


@pytest.mark.parametrize("how", ["dismiss", "forget", "disable", "erase"])
def test_no_byte_of_a_suggestion_stays(local, tmp_path, how):
    alice = local().caller("alice")
    [id] = wait_as_imported(alice, "The gate word is zebraquartz")
    assert b"zebraquartz" in file_bytes(tmp_path / "local.db")
    {
        "dismiss": lambda: alice.suggestions.dismiss(id),
        "forget": lambda: alice.facts.forget(alice.facts.add("Gate word: zebraquartz").id),
        "disable": alice.disable_memory,
        "erase": alice.erase,
    }[how]()
    assert b"zebraquartz" not in file_bytes(tmp_path / "local.db")


def test_many_are_decided_at_once_or_not_at_all(db, open_memory):
    alice = open_memory(db, facts={"limit": 2}).caller("alice")
    ids = wait_as_imported(alice, "One", "Two", "Three", "Four", topic="Numbers")
    assert wait_as_imported(alice, "two.") == [ids[1]]
    with pytest.raises(LimitExceeded):
        alice.suggestions.accept_many(ids[:3])
    with pytest.raises(NotFound, match="sug_none"):
        alice.suggestions.dismiss_many([ids[0], "sug_none"])
    with pytest.raises(InvalidInput):
        alice.suggestions.dismiss_many(ids[0])
    assert (fact_texts(alice), len(suggested(alice))) == ([], 4)
    facts = alice.suggestions.accept_many([ids[1], ids[0]])
    assert [(each.text, each.topic) for each in facts] == [("Two", "Numbers"), ("One", "Numbers")]
    assert (alice.suggestions.dismiss_many(ids[2:]), suggested(alice)) == (2, [])


def test_a_listed_id_still_works_after_a_repeat_or_a_fact_that_covers_it(alice, chat):
    chat.append([user(NUTS), user("I'm allergic to peanuts and soy."), user(HOME)])
    home, both, nuts = (each.id for each in alice.suggestions.list())
    alice.suggestions.accept(both)
    chat.append([user(HOME)])
    assert suggested(alice) == [HOME]
    assert (alice.suggestions.dismiss_many([nuts, home]), suggested(alice)) == (2, [])


def test_paging_goes_on_after_the_cursor_is_dismissed(alice, chat):
    chat.append([user(NUTS), user(CATS), user(HOME)])
    page = alice.suggestions.list(limit=2)
    alice.suggestions.dismiss(page.cursor)
    assert (page.total, [each.text for each in alice.suggestions.list(before=page.cursor)]) == (3, [NUTS])


@pytest.mark.parametrize("scope", ["caller", "shared"])
def test_callers_never_see_each_others(db, open_memory, scope):
    memory = open_memory(db, facts={"scope": scope})
    alice, bob = memory.caller("alice"), memory.caller("bob")
    alice.conversations.open().append([user(NUTS)])
    wait_as_imported(alice, "Keeps bees")
    for each in alice.suggestions.list():
        for decide in (bob.suggestions.accept, bob.suggestions.dismiss):
            with pytest.raises(NotFound):
                decide(each.id)
    assert (suggested(bob), suggested(alice)) == ([], [NUTS, "Keeps bees"])


def test_an_export_restores_suggestions_and_dismissals(alice, chat, new_db, open_memory):
    chat.append([user(f"{NUTS} {CATS}"), user(HOME), user(WEDDING)])
    wait_as_imported(alice, "Keeps bees", "Has asthma", "Plays chess", topic="Life", reason="Imported")
    older = "".join(export_text(alice))
    alice.suggestions.dismiss_many([id_of(alice, CATS), id_of(alice, "Has asthma")])
    alice.facts.forget(alice.facts.add("Lives in Lisbon").id)

    copy = open_memory(new_db()).caller("alice")
    bring(copy, "".join(export_text(alice)))
    assert suggested(copy) == [NUTS, "Keeps bees", "Plays chess"]
    assert copy.suggestions.list() == alice.suggestions.list()
    assert exported(copy).splitlines()[1:] == exported(alice).splitlines()[1:]
    bring(alice, older)
    assert suggested(alice) == suggested(copy)
    assert "Keeps bees (Life)" in "".join(export_text(alice, format="markdown"))


def test_accepting_each_gives_the_room_to_the_oldest_and_says_what_came_of_the_rest(db, open_memory):
    memory = open_memory(db, facts={"limit": 2})
    alice, bob = memory.caller("alice"), memory.caller("bob")
    [told] = alice.conversations.open().append([user(NUTS)])
    bees, twin, rows = wait_as_imported(alice, "Keeps bees", "Has hives", "Rows")
    [cargo] = wait_as_imported(alice, "Uses cargo", project="engine")
    [his] = wait_as_imported(bob, "Plays chess")

    done = alice.suggestions.accept_each([his, cargo, rows, twin, bees, id_of(alice, NUTS)], texts={twin: "Keeps bees"})
    assert [each.result for each in done] == ["gone", "added", "no_room", "known", "added", "added"]
    assert [each.id for each in alice.facts.sources(done[-1].fact_id)] == [told.id]
    assert sorted(fact_texts(alice)) == [NUTS, "Keeps bees", "Uses cargo"]
    assert (suggested(alice), suggested(bob)) == (["Rows"], ["Plays chess"])
    for bad in ({"texts": {rows: " "}}, {"replacing": [rows]}):
        with pytest.raises(InvalidInput):
            alice.suggestions.accept_each([rows], **bad)


def test_accepting_each_replaces_only_the_words_that_were_shown(alice):
    facts = [alice.facts.add(text) for text in ("Lives in Oslo", "Drives a van", "Has a cat", "Drinks tea")]
    texts = ("Lives in Porto", "Drives a bus", "Has two cats", "Drinks coffee")
    ids = [wait_as_imported(alice, text, fact_id=fact.id)[0] for text, fact in zip(texts, facts, strict=True)]
    shown = {each.id: each.replaces for each in alice.suggestions.list()}
    alice.facts.update(facts[1].id, "Drives a tram")
    alice.facts.forget(facts[2].id)
    alice.facts.add("Drinks water")

    done = alice.suggestions.accept_each([*ids[:2], ids[3]], texts={ids[3]: "Drinks water"}, replacing=shown)
    assert [each.result for each in done] == ["updated", "changed", "merged"]
    assert alice.suggestions.accept_each([ids[2]], replacing=shown)[0].fact_id is None
    assert sorted(fact_texts(alice)) == ["Drinks water", "Drives a tram", "Lives in Porto"]
    assert "Drives a bus" in suggested(alice)
