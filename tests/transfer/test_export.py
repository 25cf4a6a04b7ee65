"""Leaving with everything, and arriving with it."""

import itertools
import json
import sqlite3
import stat
import threading
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import column, inspect, select, table

from keepmind import InvalidInput, LimitExceeded
from keepmind.agent import Turns
from keepmind.conversations import summaries
from keepmind.transfer import backup, export_file, export_text, import_files
from keepmind.turns import records
from keepmind.turns.values import MemoryMark, Turn
from tests.support.exports import bring, chatgpt, counts, exported, fact_texts, json_lines, mem0, transcripts
from tests.support.stores import assistant, file_bytes, user
from tests.support.suggestions import wait_as_imported
from tests.support.texts import awkward_lines, awkward_texts

# For each table that the export carries, the columns that belong to one store alone.
CARRIED = {
    "km_callers": {
        "index_epoch",
        "passages",
        "encoder",
        "encoded",
        "fact_epoch",
        "fact_position",
        "history_start",
        "incarnation",
    },
    "km_conversations": {
        "written_at",
        "version",
        "batch_first",
        "batch_size",
        "turn_id",
        "turn_expires",
        "turn_stopped",
        "turn_withheld",
    },
    "km_messages": {"first_passage"},
    "km_passages": {"number"},
    "km_revisions": {"position"},
    **dict.fromkeys(("km_texts", "km_archives", "km_summaries", "km_turns", "km_imported"), frozenset()),
    **dict.fromkeys(("km_facts", "km_tombstones", "km_aliases", "km_fact_sources"), frozenset()),
    **dict.fromkeys(("km_suggestions", "km_suggestion_marks"), frozenset()),
}
REBUILT = {"km_vectors", "km_token_bits", "km_statements", "km_fact_log", "km_index_changes"}
# An export has the places of erased messages as gaps between the positions of the others.
IMPLIED = {"km_erased"}
OF_THE_DEPLOYMENT = {"km_meta", "km_tool_switches", "km_sync_remotes", "km_sync_outbox", "km_sync_older"}
OF_WORK_IN_PROGRESS = {"km_learning_queue", "km_learning_leases", "km_windows", "km_steps"}
OF_THE_SERVER = {"km_challenges", "km_tokens", "km_logins", "km_daily_tokens", "km_receipts"}


def columns_of(memory):
    with memory.db.read() as tx:
        found = inspect(tx.connection).get_multi_columns()
    return {name: [each["name"] for each in columns] for (_, name), columns in found.items()}


def rows_of(memory, columns, caller=None):
    """The tables themselves, so that the export is not the judge of its own completeness."""
    found = {}
    with memory.db.read() as tx:
        for name, local in CARRIED.items():
            kept = [each for each in columns[name] if each not in local and not (caller and each == "caller")]
            whose = column("caller") == caller if caller else column("caller").is_not(None)
            rows = tx.execute(select(*map(column, kept)).select_from(table(name)).where(whose))
            found[name] = {tuple(row) for row in rows if not getattr(row, "source", "").startswith("keepmind:")}
    return found


def summarise(chat, text):
    info, last = chat.info(), chat.messages()
    with chat.caller.memory.db.write(info.caller) as tx:
        summaries.save(tx, info.caller, chat.id, text, through=last[-1].position, version=info.version)


def live(caller):
    """A bit of everything that a store can hold."""
    chat = caller.conversations.open("ticket-42", name="Parcel")
    call = {"id": "call_1", "function": {"name": "search_facts", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "call_1", "content": '{"memory_tool":"search_facts","facts":[]}'}
    said = chat.append(
        [user("I use pnpm", name="Al", metadata={"a": [1]}, own_key=2), assistant(None, tool_calls=[call]), result]
    )
    fact = caller.facts.add("Uses pnpm", "said so", topic="Tools", source=said[0])
    caller.facts.update(fact.id, "Uses bun", "switched", pinned=True)
    summarise(chat, "About tools")
    chat.clear()
    told = chat.append(
        [user("My locker code is 48151"), assistant("Noted"), user([{"type": "image_url"}]), user("Oops")]
    )
    caller.facts.forget(caller.facts.add("Locker code is 48151", source=told[0]).id, "private")
    chat.delete_message(told[3].id)
    summarise(chat, "About a picture")
    with caller.memory.db.write(caller.name) as tx:
        marks = (MemoryMark("created", fact.id),)
        turn = Turn(
            "resp_1", chat.id, "completed", "default", said[0].timestamp, input_ids=(said[0].id,), changes=marks
        )
        records.create(tx, caller.name, turn)
    caller.conversations.open("empty").update(memory_enabled=False, metadata={"k": "v"})
    bring(caller, [chatgpt("c1", "Imported", "Hi"), chatgpt("c2", "Deleted", "Bye")])
    bring(caller, mem0("Runs"))
    caller.conversations.get("c2").delete()
    twin = caller.memory.caller(f"{caller.name}'s phone")
    twin.facts.add("Runs")
    bring(caller, exported(twin))
    twin.erase()
    wait_as_imported(caller, "Keeps bees", topic="Hobbies", project="garden", reason="Imported")
    return chat


def test_every_table_is_carried_or_left_out_on_purpose(memory):
    assert (
        columns_of(memory).keys()
        <= CARRIED.keys() | REBUILT | IMPLIED | OF_THE_DEPLOYMENT | OF_THE_SERVER | OF_WORK_IN_PROGRESS
    )


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_all_callers_move_to_an_equal_store_on_either_database(
    memory, alice, bob, kind, request, tmp_path, open_memory
):
    live(alice)
    live(bob)
    memory.caller("carol").disable_memory()
    export_file(memory, tmp_path / "all.jsonl")
    other = open_memory(
        tmp_path / "other.db" if kind == "sqlite" else request.getfixturevalue("postgres").new_database()
    )
    rehearsed = import_files(other.caller("owner"), tmp_path / "all.jsonl", dry_run=True)
    assert other.callers() == []
    report = import_files(other.caller("owner"), tmp_path / "all.jsonl")
    assert (counts(report), counts(rehearsed), report.skipped) == ((6, 14, 4), (6, 14, 4), ())
    before = rows_of(memory, columns_of(memory))
    assert all(before.values())
    assert rows_of(other, columns_of(other)) == before
    assert exported(other).splitlines()[1:] == exported(memory).splitlines()[1:]
    moved = other.caller("alice")
    assert (moved.facts.events(), Turns(other).list(moved)) == (alice.facts.events(), Turns(memory).list(alice))
    assert [hit.message.text for hit in moved.recall("hi locker pnpm")] == ["Hi"]
    assert counts(bring(moved, [chatgpt("c2", "Deleted", "Bye")])) == (0, 0, 0)
    assert counts(import_files(other.caller("owner"), tmp_path / "all.jsonl")) == (0, 0, 0)
    assert rows_of(other, columns_of(other)) == before
    assert stat.S_IMODE((tmp_path / "all.jsonl").stat().st_mode) == 0o600


def test_projects_expiry_and_common_facts_move_to_an_equal_store(memory, alice, new_db, open_memory):
    [said] = alice.conversations.open("site", project="web").append([user("We use pnpm")])
    for facts in (alice.facts, memory.common_facts):
        facts.add("Uses pnpm")
        facts.add("Uses pnpm", project="web", metadata={"n": [1.5, None]}, expires_at="2999-01-01")
        facts.update(facts.add("Uses cargo", project="web").id, project="engine")
        facts.add("Was swept", expires_at="2020-01-01")
    memory.sweep()
    alice.facts.add("Waits for a sweep", source=said, expires_at="2020-01-01")
    other = open_memory(new_db())
    for new in (6, 0):
        assert bring(other.caller("owner"), exported(memory)).facts == new
        assert rows_of(other, columns_of(other)) == rows_of(memory, columns_of(memory))
        assert exported(other).splitlines()[1:] == exported(memory).splitlines()[1:]
    assert other.sweep().facts == 1


STEPS = st.one_of(
    st.tuples(st.sampled_from(["say", "add", "update", "summarise"]), awkward_texts),
    st.tuples(st.sampled_from(["forget", "erase", "clear", "restore", "switch", "unsay"]), awkward_lines),
)


def take_step(caller, chat, step, text):
    facts, messages, archives = caller.facts.list(), chat.messages(), chat.archives()
    if step == "say":
        chat.append([user(text + "\0"), assistant([{"type": "text", "text": text}], metadata={text: None})])
    elif step == "add":
        caller.facts.add(text, text, source=messages[-1:])
    elif step == "update" and facts:
        caller.facts.update(facts[0].id, f"{facts[0].text} {text}")
    elif step == "summarise" and messages:
        summarise(chat, text)
    elif step in ("forget", "erase") and facts:
        caller.facts.forget(facts[0].id, text, with_sources=step == "erase")
    elif step == "unsay" and messages:
        chat.delete_message(messages[0].id)
    elif step == "clear":
        chat.clear()
    elif step == "restore" and archives:
        chat.restore(archives[0].id)
    elif step == "switch":
        return caller.conversations.open(text.strip())
    return chat


def test_any_history_survives_the_round_trip(memory, open_memory):
    numbers, other = itertools.count(), open_memory(":memory:")
    columns = columns_of(memory)

    @settings(max_examples=30)
    @given(st.lists(STEPS, min_size=6, max_size=20))
    def round_trip(steps):
        caller = memory.caller(f"caller {next(numbers)}")
        chat = caller.conversations.open()
        for step, text in [("say", "Hello"), *steps]:
            chat = take_step(caller, chat, step, text)
        assert bring(other.caller(caller.name), exported(caller)).skipped == ()
        assert rows_of(other, columns, caller.name) == rows_of(memory, columns, caller.name)

    round_trip()


def test_an_export_holds_one_caller_and_goes_to_whoever_imports_it(memory, alice, bob):
    live(alice)
    bob.facts.add("Keeps a quokka")
    assert "quokka" not in exported(alice)
    bring(memory.caller("carol"), exported(alice))
    assert transcripts(memory.caller("carol")) == transcripts(alice)
    with pytest.raises(InvalidInput, match="only the owner"):
        bring(bob, exported(memory))
    with pytest.raises(InvalidInput, match="second caller"):
        bring(bob, exported(memory).replace('"all_callers":true', '"all_callers":false'))


@pytest.mark.parametrize("then", ["withheld", "with sources", "conversation deleted"])
def test_an_old_export_does_not_revive_a_forgotten_fact(alice, then):
    chat = alice.conversations.open("c")
    said = chat.append([user("Locker code is 48151"), assistant("Noted"), user("Thanks")])
    fact = alice.facts.add("Locker code is 48151", source=said[0])
    summarise(chat, "The code is 48151")
    old = exported(alice)
    alice.facts.forget(fact.id, with_sources=then == "with sources")
    if then == "conversation deleted":
        chat.delete()
    report = bring(alice, old)
    assert (fact_texts(alice), list(alice.recall("48151")), chat.summaries()) == ([], [], [])
    assert [each.text for each in chat.messages() if not each.withheld] == ["Thanks"]
    assert len(chat.messages()) == (1 if then == "with sources" else 3)
    assert "forgotten since" in report.skipped[0].reason


def test_a_later_export_joins_a_store_that_also_went_on(alice, bob):
    chat, gone = alice.conversations.open("c", name="Both"), alice.conversations.open("gone", name="Gone")
    chat.append([user("one")])
    fact = alice.facts.add("Runs")
    bring(bob, exported(alice))
    bob.conversations.get("c").append([user("here")])
    bob.conversations.get("gone").delete()
    chat.append([user("two"), user("three")])
    gone.append([user("late")])
    alice.facts.forget(fact.id)
    bring(bob, exported(alice))
    assert (transcripts(bob), fact_texts(bob)) == ({"Both": ["one", "here", "two", "three"]}, [])
    bob.conversations.get("c").delete_message(bob.conversations.get("c").messages()[2].id)
    assert counts(bring(bob, exported(alice))) == (0, 0, 0)


def test_a_deleted_conversation_stays_gone_also_after_a_move(memory, alice, bob):
    alice.conversations.open("c").append([user("one")])
    bring(bob, exported(alice))
    bob.conversations.get("c").delete()
    moved = memory.caller("carol")
    bring(moved, exported(bob))
    for caller in (bob, moved):
        assert "deleted since" in bring(caller, exported(alice)).skipped[0].reason
        assert transcripts(caller) == {}


def test_history_that_a_wipe_closed_stays_closed(alice, bob):
    alice.facts.forget(alice.facts.add("Runs").id)
    alice.disable_memory()
    alice.enable_memory()
    alice.facts.forget(alice.facts.add("Swims").id)
    bring(bob, exported(alice))
    assert [event.id for event in bob.facts.events()] == [event.id for event in alice.facts.events()]
    assert len(bob.facts.events()) == 1
    assert exported(bob).count('"tombstone"') == 2


def test_an_import_says_so_when_it_leaves_memory_on(alice, bob):
    alice.disable_memory()
    bob.facts.add("Runs")
    assert "stays on" in bring(bob, exported(alice)).warnings[0]
    assert fact_texts(bob) == ["Runs"]


@pytest.mark.parametrize("notes", [{"started_at": "soon"}, {"started_at": 5}, {"duration": "1s"}, {"error": "no"}])
def test_notes_that_keepmind_cannot_have_written_are_reported(tmp_path, open_memory, notes):
    memory = open_memory(tmp_path / "memory.db")
    memory.caller("alice").conversations.open().append([user("one")])
    edited = exported(memory.caller("alice")).replace('"notes":{}', f'"notes":{json.dumps(notes)}')
    assert "its notes is wrong" in bring(memory.caller("bob"), edited).skipped[0].reason
    sound = {"tool": "t", "error": False, "started_at": "2024-01-02T03:04:05+00:00", "duration": 0.5, "live": True}
    assert bring(memory.caller("carol"), edited.replace(json.dumps(notes), json.dumps(sound))).messages == 1


def test_another_conversation_with_the_same_id_stays_apart(alice, bob):
    alice.conversations.open("c", name="Chat").append([user("hers")])
    bob.conversations.open("c", name="Chat").append([user("his")])
    for _ in range(2):
        bring(bob, exported(alice))
    assert transcripts(bob) == {"Chat": ["his"], "Chat 2": ["hers"]}


def interrupt(progress):
    if progress.stage == "importing" and progress.done == progress.total:
        raise KeyboardInterrupt


def test_an_interrupted_move_is_finished_by_running_it_again(memory, alice, tmp_path, open_memory):
    chat = alice.conversations.open()
    chat.append([user(f"Line {number}" + " " * 2000) for number in range(1100)])
    summarise(chat, "Many lines")
    other = open_memory(tmp_path / "other.db")
    with pytest.raises(KeyboardInterrupt):
        bring(other.caller("alice"), exported(alice), progress=interrupt)
    assert 0 < bring(other.caller("alice"), exported(alice)).already_there < 1100
    assert rows_of(other, columns_of(other)) == rows_of(memory, columns_of(memory))


def test_an_interrupted_import_leaves_no_forgotten_fact_in_recall(tmp_path, open_memory):
    alice = open_memory(tmp_path / "memory.db").caller("alice")
    chat = alice.conversations.open("c")
    said = chat.append([user("Locker code is 48151"), *(user("Line" + " " * 9000) for _ in range(250))])
    fact = alice.facts.add("Locker code is 48151", source=said[0])
    old = exported(alice)
    alice.facts.forget(fact.id)
    chat.delete()
    with pytest.raises(KeyboardInterrupt):
        bring(alice, old, progress=interrupt)
    assert 0 < alice.conversations.get("c").message_count < 251
    assert list(alice.recall("48151")) == []


def test_a_cut_export_or_one_past_the_fact_limit_stores_nothing(alice, tmp_path, open_memory):
    live(alice)
    other = open_memory(tmp_path / "other.db", facts={"limit": 1})
    with pytest.raises(LimitExceeded, match=r"would add 2.*facts\.limit"):
        bring(other.caller("alice"), exported(alice))
    with pytest.raises(InvalidInput, match="truncated"):
        bring(other.caller("alice"), "".join(exported(alice).splitlines(keepends=True)[:3]))
    assert other.callers() == []


def test_a_wrong_value_in_any_field_is_skipped_or_refused(open_memory):
    memory = open_memory(":memory:")
    live(memory.caller("alice"))
    one_of_each = {}
    for row in map(json.loads, exported(memory.caller("alice")).splitlines()):
        if row.get("conversation_id", row["id"] if "archives" in row else "ticket-42") == "ticket-42":
            one_of_each.setdefault(row["record"], row)
    rows = list(one_of_each.values())
    sound = bring(memory.caller("bob"), json_lines(*rows))
    assert (len(rows), counts(sound), sound.skipped) == (13, (1, 1, 1), ())
    for index, wrong in itertools.product(range(len(rows)), ("a\0\ud800", 2**70, [[]])):
        for key in rows[index]:
            target = memory.caller(f"{index} {key} {type(wrong).__name__}")
            changed = [*rows[:index], rows[index] | {key: wrong}, *rows[index + 1 :]]
            try:
                bring(target, "\n".join(map(json.dumps, changed)))
            except InvalidInput:
                assert target.name not in memory.callers()
            assert exported(target, format="markdown")


def test_shared_facts_leave_with_their_history_only_for_the_owner(new_db, open_memory):
    memory, other = (open_memory(new_db(), facts={"scope": "shared"}) for _ in range(2))
    memory.caller("bob").facts.add("The office opens at nine", "bob's reason")
    as_alice, as_owner = exported(memory.caller("alice")), exported(memory.caller("owner"))
    assert "opens at nine" in as_alice
    assert "bob" not in as_alice
    assert "only the owner" in bring(other.caller("alice"), as_owner).skipped[0].reason
    bring(other.caller("owner"), as_owner)
    assert other.caller("owner").facts.events() == memory.caller("owner").facts.events()
    assert bring(other.caller("alice"), as_alice).already_there == 1


def test_markdown_is_for_reading(alice):
    live(alice).append([user("# Not a heading\n```\nopen")])
    text = exported(alice, format="markdown")
    for expected in (
        "- [pinned] Uses bun (Tools)",
        "Uses pnpm (said so)",
        "## Parcel",
        "### Archived",
        "> About tools",
    ):
        assert expected in text
    assert "> # Not a heading\n> ```\n> open\n" in text


def test_a_paused_export_holds_up_neither_erasure_nor_a_clear(tmp_path, open_memory):
    alice = open_memory(tmp_path / "memory.db").caller("alice")
    chat = alice.conversations.open(name="Long")
    chat.append([user(f"{number} " + "x " * 1000) for number in range(200)])
    pieces = export_text(alice)
    start = next(pieces)
    alice.facts.forget(alice.facts.add("Keeps a quokka").id)
    assert b"quokka" not in file_bytes(tmp_path / "memory.db")
    chat.clear()
    assert counts(bring(alice.memory.caller("bob"), start + "".join(pieces))) == (1, 200, 0)


def test_a_backup_of_a_store_in_use_is_consistent(tmp_path, open_memory):
    memory = open_memory(tmp_path / "memory.db")
    chat, stop = memory.caller("alice").conversations.open("c"), threading.Event()
    chat.append([user("a"), assistant("b")])

    def write():
        while not stop.is_set():
            chat.append([user("a"), assistant("b")])

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for number in range(3):
            backup(memory, tmp_path / f"copy-{number}.db")
    finally:
        stop.set()
        writer.join()
    assert stat.S_IMODE((tmp_path / "copy-2.db").stat().st_mode) == 0o600
    with closing(sqlite3.connect(tmp_path / "copy-2.db")) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    copied = open_memory(tmp_path / "copy-2.db").caller("alice").conversations.get("c")
    assert len(copied.messages(limit=10**6)) == copied.message_count >= 2
    assert copied.message_count % 2 == 0


def test_neither_a_backup_nor_an_export_overwrites_the_store(memory, alice):
    alice.facts.add("Runs")
    with pytest.raises(InvalidInput, match="in use" if memory.db.is_sqlite else "pg_dump"):
        backup(memory, memory.db.location)
    if memory.db.is_sqlite:
        with pytest.raises(InvalidInput, match="the store itself"):
            export_file(alice, memory.db.location)
    assert fact_texts(alice) == ["Runs"]
