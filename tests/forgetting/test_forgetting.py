import contextlib
import random
import sqlite3
import struct
import threading
import zlib

import pytest

from keepmind import NotFound
from keepmind.api.inside import runtime_of
from keepmind.facts.items import Content
from tests.support.stores import assistant, file_bytes, output_of, python, user

SEARCH = """
import sys
from keepmind import Memory
with Memory(sys.argv[1], {"recall": {"encoder": "none"}}) as memory:
    alice = memory.caller("alice")
    print(len(alice.facts.search("zebraquartz")), len(alice.recall("zebraquartz")))
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


def withheld(chat):
    return [message.text for message in chat.messages() if message.withheld]


def test_a_forgotten_fact_is_gone_at_once_for_every_process(db, open_memory):
    here, there = (open_memory(db).caller("alice") for _ in range(2))
    here.conversations.open().append([user("My locker word is zebraquartz")])
    fact = here.facts.add("Locker word is zebraquartz")
    assert there.facts.search("zebraquartz") == [fact]
    assert there.recall("zebraquartz")
    here.facts.forget(fact.id)
    assert (there.facts.search("zebraquartz"), there.recall("zebraquartz"), there.facts.list()) == ([], [], [])
    assert output_of(python(SEARCH, db)) == "0 0"
    for call in (there.facts.get, there.facts.forget, lambda id: there.facts.update(id, "again")):
        with pytest.raises(NotFound):
            call(fact.id)


def test_only_the_returned_event_has_the_text(alice):
    fact = alice.facts.add("Takes Sertraline daily", reason="mentioned sertraline", topic="Psychiatry")
    event = alice.facts.forget(fact.id, reason="stopped SERTRALINE's use, and psychiatry is private")
    assert (event.kind, event.previous_text, event.actor) == ("deleted", "Takes Sertraline daily", "alice")
    [stored] = alice.facts.history(fact.id)
    assert (stored.text, stored.previous_text, stored.reason) == (None, None, "stopped … use, and … is private")
    assert alice.facts.events() == [stored]


def test_no_text_or_term_is_left_in_the_file(path, open_memory):
    alice = open_memory(path, recall={}).caller("alice")
    fact = alice.facts.add("Locker word is zebraquartz", reason="said zebraquartz", topic="Quokkas")
    alice.facts.update(fact.id, "Locker word is 腾讯云 marmotflint " + "and so on " * 190)
    alice.facts.search("locker")
    secrets = [word.encode() for word in ("zebraquartz", "marmotflint", "腾讯", "Quokka", "Locker")]
    assert all(secret in file_bytes(path) for secret in secrets)
    alice.facts.forget(fact.id, reason="forget zebraquartz, 腾讯云 and marmotflint")
    assert not [secret for secret in secrets if secret in file_bytes(path)]


def test_no_copy_is_left_after_much_churn(path, open_memory):
    """Plain deletes fail this: SQLite leaves stale copies of the rows that it moves between pages."""
    alice, dice = open_memory(path, facts={"limit": 0}).caller("alice"), random.Random(1)
    living, forgotten = [], []
    for _ in range(30):
        with runtime_of(alice).ledger(alice.name) as ledger:
            for _ in range(200):
                text = f"<{dice.getrandbits(60):x}> {'x' * dice.randint(10, 600)}"
                living.append(ledger.save(None, Content(text), reason=None, actor="a").fact)
            for _ in range(120):
                forgotten.append(living.pop(dice.randrange(len(living))))
                ledger.forget(ledger.get(forgotten[-1].id), reason=None, actor="a")
    left = {part.partition(b">")[0] for part in file_bytes(path).split(b"<")}
    assert all(fact.text[1:].partition(">")[0].encode() in left for fact in living)
    assert not [fact for fact in forgotten if fact.text[1:].partition(">")[0].encode() in left]


def test_forgetting_waits_for_a_reader_and_then_scrubs(path, open_memory):
    alice = open_memory(path).caller("alice")
    fact = alice.facts.add("Locker word is zebraquartz")
    with contextlib.closing(sqlite3.connect(path, check_same_thread=False)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM km_texts").fetchall()
        release = threading.Timer(0.5, reader.rollback)
        release.start()
        alice.facts.forget(fact.id)
        assert b"zebraquartz" not in file_bytes(path)
        release.join()


def test_with_sources_erases_every_message_that_holds_the_fact(path, open_memory):
    memory = open_memory(path, recall={})
    alice = memory.caller("alice")
    first, second = alice.conversations.open(), alice.conversations.open()
    source = first.append([user("Call it zebraquartz"), assistant("Noted."), user("And the weather?")])[0]
    fact = alice.facts.add("The locker word is zebraquartz", source=source)
    call = {"id": "1", "function": {"name": "open", "arguments": '{"locker word": "zebraquartz"}'}}
    second.append([assistant("It is zebraquartz."), assistant(None, tool_calls=[call])])
    second.clear()
    second.append([user("hello", metadata={"note": "locker word zebraquartz"}), user("goodbye")])
    memory.index()
    term = struct.pack("<I", zlib.crc32(b"zebraquartz"))
    assert term in file_bytes(path)
    event = alice.facts.forget(fact.id, with_sources=True)
    assert (event.erased, event.withheld) == (5, 0)
    assert b"zebraquartz" not in file_bytes(path)
    assert term not in file_bytes(path)
    assert [each.text for chat in (first, second) for each in chat.messages()] == ["And the weather?", "goodbye"]


def test_the_saving_turn_and_restatements_are_withheld_but_readable(alice):
    chat = alice.conversations.open()
    source = chat.append([user("Hi"), user("I only ever install with that fast one"), assistant("Noted.")])[1]
    fact = alice.facts.add("Prefers pnpm for installing packages", source=source)
    chat.append([user("Which tool?"), assistant("You like pnpm."), user("I prefer tea"), assistant("Tea it is.")])
    assert alice.facts.forget(fact.id).withheld == 3
    assert withheld(chat) == ["I only ever install with that fast one", "Noted.", "You like pnpm."]
    assert alice.recall("pnpm fast") == []
    chat.restore(chat.clear())
    assert alice.recall("pnpm fast") == []
    assert alice.recall("tea")


def test_old_texts_names_and_numbers_give_a_fact_away(alice):
    chat = alice.conversations.open()
    said = ["call it Zephyrine", "it opens with 7731", "我住在杭州市西湖区", "it is what it is"]
    chat.append([user(text) for text in (*said, "lunch is at noon")])
    fact = alice.facts.add("The launch codename is Zephyrine")
    for text in ("The door code of the office is 7731", "住在杭州市西湖区", "it is what it is", "Nothing much"):
        alice.facts.update(fact.id, text)
    alice.facts.forget(fact.id)
    assert withheld(chat) == said


def test_a_word_that_is_everywhere_withholds_only_the_phrase(alice):
    chat = alice.conversations.open()
    fact = alice.facts.add("Likes Python")
    chat.append([assistant(f"Python script {number} looks like this") for number in range(60)])
    chat.append([assistant("I know that you like Python.")])
    alice.facts.forget(fact.id)
    assert withheld(chat) == ["I know that you like Python."]


def test_a_shared_fact_is_withheld_for_all_and_erased_only_for_oneself(db, open_memory):
    memory = open_memory(db, facts={"scope": "shared"})
    chats = [memory.caller(name).conversations.open() for name in ("alice", "bob")]
    fact = memory.caller("bob").facts.add("The gate word is zebraquartz")
    for chat in chats:
        chat.append([assistant("The gate word is zebraquartz")])
    event = memory.caller("alice").facts.forget(fact.id, with_sources=True)
    assert (event.erased, event.withheld, chats[0].messages()) == (1, 0, [])
    assert withheld(chats[1]) == ["The gate word is zebraquartz"]


def test_a_private_fact_touches_no_other_caller(alice, bob):
    chat = bob.conversations.open()
    chat.append([user("The gate word is zebraquartz")])
    alice.facts.forget(alice.facts.add("The gate word is zebraquartz").id, with_sources=True)
    assert [message.withheld for message in chat.messages()] == [False]


@pytest.mark.parametrize("how", ["delete", "erase"])
def test_delete_and_erase_leave_no_bytes(path, open_memory, how):
    memory = open_memory(path, recall={})
    memory.caller("bob").conversations.open().append([user("still here")])
    caller = memory.caller("quokka")
    chat = caller.conversations.open("marmot-id", name="marmot name").update(metadata={"a": "marmot"})
    chat.append([user("marmot " * 3000, name="Marmot")])
    chat.clear()
    chat.append([user("a marmot again")])
    memory.index()
    chat.delete() if how == "delete" else caller.erase()
    left = file_bytes(path).lower()
    assert (b"marmot" in left, b"quokka" in left, b"still here" in left) == (False, how == "delete", True)


FILLER = " Filler text here." * 200


@pytest.mark.parametrize(
    ("fact", "innocent", "telling"),
    [
        (
            "Works at Acme",
            [{"role": "system", "content": "You are Acme's support agent. The customer works at Acme."}],
            [user("The customer works at Acme.")],
        ),
        ("Has therapy on Monday", [user("Ship it on Monday"), assistant("Monday, then.")], [user("Monday: therapy")]),
        ("Daughter Emma cannot eat peanuts", [assistant("Emma plays well.")], [assistant("No peanuts for Emma.")]),
        (
            "Der Benutzer hat eine Allergie gegen Erdnüsse",
            [user("Wie lege ich einen Benutzer an?"), assistant("Der Zug hat eine Stunde Verspätung")],
            [user("Meine Allergie: Erdnüsse")],
        ),
        (
            "Es alérgico a los frutos de la pasión",
            [assistant("La capital de Francia es París, en los mapas")],
            [user("Soy alergico al fruto de la pasion")],
        ),
        ("Is a developer", [user(f"We develop part {n}") for n in range(40)], [assistant("She IS A DEVELOPER.")]),
        (
            "Takes insulin before dinner",
            [user(f"Insulin is old.{FILLER} Dinner!")],
            [user(f"{FILLER} Dinner, insulin")],
        ),
        ("Locker word is zebraquartz", [], [assistant("zebraquartz is the word of your locker")] * 40),
    ],
    ids=["instructions", "weekday", "kept fact", "German", "Spanish", "common word", "far apart", "often repeated"],
)
def test_with_sources_spares_what_only_shares_a_word(alice, fact, innocent, telling):
    alice.facts.add("Daughter Emma plays the violin")
    saved, chat = alice.facts.add(fact), alice.conversations.open()
    spared, doomed = chat.append(innocent), chat.append(telling)
    assert alice.facts.sources(saved.id) == doomed
    assert alice.facts.forget(saved.id, with_sources=True).erased == len(doomed)
    assert chat.messages() == spared
