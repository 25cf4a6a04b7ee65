"""What an import stores, and what it does when it runs again."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from keepmind import Conflict, LimitExceeded
from keepmind.transfer import import_files
from tests.support.exports import (
    bring,
    chatgpt,
    chatgpt_tree,
    claude,
    counts,
    exported,
    fact_texts,
    json_lines,
    mem0,
    node,
    transcripts,
    upload,
    zipped,
)
from tests.support.stores import assistant, file_bytes, output_of, python, user


class Interrupted(Exception):
    pass


def interrupt_halfway(progress):
    if progress.stage == "importing" and progress.done > progress.total * 0.9:
        raise Interrupted


def large_export():
    """More than one reading and several transactions."""
    return [chatgpt(f"c{n}", f"Chat {n}", *(f"Line {line} " + " " * 1500 for line in range(100))) for n in range(14)]


def test_a_conversation_from_2023_keeps_its_dates_title_and_order(alice, bob):
    report = bring(alice, [chatgpt("c1", "Parcel", "It arrived damaged", "Sorry"), claude("c2", "Same time", *"badc")])
    chat = alice.conversations.get("c1")
    start = datetime(2023, 3, 14, 9, 26, 53, tzinfo=UTC)
    assert (counts(report), report.formats, report.warnings) == ((2, 6, 0), ("chatgpt", "claude"), ())
    assert (chat.created_at, chat.messages()[0].timestamp) == (start, start)
    assert chat.updated_at == chat.messages()[1].timestamp == start.replace(minute=27)
    assert transcripts(alice) == {"Parcel": ["It arrived damaged", "Sorry"], "Same time": list("badc")}
    assert alice.recall("damaged")[0].conversation_id == "c1"
    assert transcripts(bob) == {}
    assert counts(bring(bob, [chatgpt("c1", "Parcel", "It arrived damaged")])) == (1, 1, 0)


def test_repeated_titles_get_a_suffix_and_a_taken_id_is_left_alone(alice):
    alice.conversations.open("c0", name="New chat").append([user("Mine")])
    report = bring(
        alice, [chatgpt(f"c{n}", title, str(n)) for n, title in enumerate(["New chat"] * 2 + ["x" * 200] * 2)]
    )
    assert transcripts(alice) == {
        "New chat": ["Mine"],
        "New chat 2": ["0"],
        "New chat 3": ["1"],
        "x" * 128: ["2"],
        "x" * 120 + " 2": ["3"],
    }
    assert "shortened" in report.warnings[0]


def test_a_split_export_with_a_broken_entry_has_the_right_counts(alice):
    broken = {"id": "c2", "title": "Broken", "mapping": "oops"}
    parts = {
        "conversations-001.json": [broken, None, chatgpt("c3", "Three", "e", "x" * (1024**2 + 1000), "f")],
        "conversations-000.json": [chatgpt("c1", "One", "a", "half an emoji \ud83d")],
        "conversations-002.json": '[{"id": "c4", "mapp',
    }
    report = bring(alice, zipped(parts), "export.zip")
    assert counts(report) == (2, 4, 0)
    assert transcripts(alice) == {"One": ["a", "half an emoji \ufffd"], "Three": ["e", "f"]}
    skipped = {each.where.removeprefix("export.zip/conversations-"): each.reason for each in report.skipped}
    assert report.skipped_count == len(skipped) == 4
    assert "mapping is not an object" in skipped["001.json, entry 1"]
    assert "truncated" in skipped["002.json"]
    assert "limit is 1 MB" in skipped["001.json, entry 3, message c3-1"]


def test_a_dry_run_reports_the_same_and_stores_nothing(alice):
    def files():
        twice = [chatgpt("c1", "One", "a", "b"), chatgpt("c1", "One", "a", "b", "c"), 7]
        return [upload(twice), upload(mem0("Runs", "Runs", "Swims")), upload([user("Hi"), {"role": "nobody"}])]

    rehearsed = import_files(alice, files(), dry_run=True)
    assert (transcripts(alice), fact_texts(alice), alice.memory.callers()) == ({}, [], [])
    real = import_files(alice, files())
    assert counts(real) == (2, 4, 2)
    assert vars(rehearsed) == vars(real) | {"dry_run": True}


def test_a_later_export_adds_only_what_is_new_and_revives_nothing(alice):
    chats = [chatgpt("c1", "Kept", "a", "b"), chatgpt("c2", "Deleted", "c"), chatgpt("c3", "Cleared", "d")]
    import_files(alice, [upload(chats), upload(mem0("Runs", "Swims", "Rows"))])
    kept, (runs, swims, _) = alice.conversations.get("c1"), alice.facts.list()
    kept.rename("Renamed").delete_message(kept.messages()[0].id)
    alice.conversations.get("c2").delete()
    alice.conversations.get("c3").clear()
    alice.facts.forget(runs.id)
    alice.facts.update(swims.id, "Swims daily")

    chats[:2] = chatgpt("c1", "Kept", "a", "b", "new"), chatgpt("c2", "Deleted", "c", "more")
    report = import_files(
        alice, [upload([*chats, chatgpt("c4", "New", "e")]), upload(mem0("Runs", "Swims", "Rows", "Skis"))]
    )
    assert counts(report) == (1, 2, 1)
    assert transcripts(alice) == {"Renamed": ["b", "new"], "Cleared": [], "New": ["e"]}
    assert sorted(fact_texts(alice)) == ["Rows", "Skis", "Swims daily"]
    assert report.skipped_count == 3


def test_a_branch_that_was_edited_since_follows_the_old_one(alice):
    nodes = [node("a", "root", "user", "Q"), node("b", "a", "assistant", "Old")]
    bring(alice, [chatgpt_tree("c1", "T", nodes)])
    assert bring(alice, [chatgpt_tree("c1", "T", [*nodes, node("c", "a", "assistant", "New")])]).messages == 1
    assert transcripts(alice) == {"T": ["Q", "Old", "New"]}


def test_a_fact_that_was_already_there_stays_forgotten_too(alice):
    fact = alice.facts.add("Runs")
    assert bring(alice, mem0("Runs")).already_there == 1
    alice.facts.forget(fact.id)
    bring(alice, mem0("Runs"))
    assert fact_texts(alice) == []


def test_an_old_memory_md_revives_nothing(alice, bob):
    fact = alice.facts.add("Runs", topic="Sport", pinned=True)
    old = alice.facts.markdown()
    assert bring(bob, old).warnings == ()
    assert [(each.text, each.topic, each.pinned) for each in bob.facts.list()] == [("Runs", "Sport", True)]
    for caller, id in ((alice, fact.id), (bob, bob.facts.list()[0].id)):
        caller.facts.forget(id)
        assert counts(bring(caller, old)) == (0, 0, 0)


def test_files_without_ids_are_not_doubled_and_come_with_a_warning(alice):
    system = {"role": "system", "content": "Be brief"}
    chats = [[system, user("Hi"), assistant("Hello")], [system, user("Hi")], [system, user("Hi")]]
    first = import_files(alice, [upload(json_lines(*chats)), upload("- Runs")])
    assert counts(first) == (3, 7, 1)
    assert "cannot know" in first.warnings[0]
    assert counts(import_files(alice, [upload(json_lines(*chats), "copy"), upload("- Runs")])) == (0, 0, 0)
    chats[0].append(user("Bye"))
    assert counts(bring(alice, json_lines(*chats, [system, user("Other")]))) == (1, 3, 0)


def test_two_files_that_both_number_from_one_are_both_imported(alice):
    for _ in range(2):
        for title in ("First", "Second"):
            bring(alice, [{"id": 1, "title": title, "messages": [user(title)]}])
    assert transcripts(alice) == {"First": ["First"], "Second": ["Second"]}


@pytest.mark.parametrize("bare", [False, True])
def test_an_interrupted_import_is_finished_by_running_it_again(alice, bare):
    content = json_lines(*(user(f"Line {n} " + " " * 1700) for n in range(1400))) if bare else large_export()
    with pytest.raises(Interrupted):
        bring(alice, content, progress=interrupt_halfway)
    partial = sum(map(len, transcripts(alice).values()))
    report = bring(alice, content)
    assert 0 < partial == report.already_there == 1400 - report.messages < 1400
    for lines in transcripts(alice).values():
        assert [line.split()[1] for line in lines] == [str(n) for n in range(1400 if bare else 100)]


def test_two_imports_of_one_file_at_once_store_it_once(alice):
    barrier, content = threading.Barrier(2), large_export()[:8]

    def run(_):
        barrier.wait()
        return bring(alice, content).messages

    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(run, range(2))) == 800
    assert sum(map(len, transcripts(alice).values())) == 800


def test_another_process_can_write_and_erase_during_an_import(alice, db):
    code = """if True:
        import sys, keepmind
        with keepmind.Memory(sys.argv[1], {"recall": {"encoder": "none"}}) as memory:
            alice = memory.caller("alice")
            alice.facts.forget(alice.facts.add("Meanwhile").id)
            print(len(alice.conversations.list()))
    """
    seen = []

    def meanwhile(progress):
        if progress.stage == "importing" and progress.done > progress.total * 0.9 and not seen:
            seen.append(int(output_of(python(code, db))))

    bring(alice, large_export(), progress=meanwhile)
    assert 0 < seen[0] < 14


def waiting(caller):
    return sorted(each.text for each in caller.suggestions.list() if each.origin == "import")


def test_facts_past_the_limit_wait_as_suggestions(db, open_memory):
    memory = open_memory(db, facts={"limit": 3})
    alice = memory.caller("alice")
    alice.facts.add("Runs")

    def files():
        return [upload([chatgpt("c1", "One", "a")]), upload(mem0("Runs", "b", "c", "d")), upload("- [pinned] e\n- f")]

    rehearsed, report = import_files(alice, files(), dry_run=True), import_files(alice, files())
    assert vars(rehearsed) == vars(report) | {"dry_run": True}
    assert (counts(report), report.suggested) == ((1, 1, 2), 3)
    assert "wait as suggestions" in report.warnings[-1]
    assert (sorted(fact_texts(alice)), waiting(alice)) == (["Runs", "b", "e"], ["c", "d", "f"])
    assert waiting(memory.caller("bob")) == []
    again = import_files(alice, files())
    assert (counts(again), again.suggested, again.already_there, waiting(alice)) == ((0, 0, 0), 0, 7, ["c", "d", "f"])


def test_a_dismissed_fact_stays_gone_and_a_waiting_one_takes_new_room(db, open_memory):
    alice = open_memory(db, facts={"limit": 1}).caller("alice")
    bring(alice, mem0("Runs", "Swims", "Rows"))
    alice.suggestions.dismiss(next(each.id for each in alice.suggestions.list() if each.text == "Swims"))
    for left in (["Rows"], []):
        alice.facts.forget(alice.facts.list()[0].id)
        bring(alice, mem0("Runs", "Swims", "Rows"))
        assert (fact_texts(alice), waiting(alice)) == (left, [])


def test_our_own_export_past_the_limit_is_refused_whole(db, open_memory):
    memory = open_memory(db, facts={"limit": 2})
    alice, bob = memory.caller("alice"), memory.caller("bob")
    bring(alice, "- Runs\n- Swims")
    bob.facts.add("Rows")
    with pytest.raises(LimitExceeded, match=r"holds 1 facts.*would add 2.*facts\.limit to 3"):
        import_files(bob, [upload([chatgpt("c1", "One", "a")]), upload(exported(alice))])
    assert (transcripts(bob), fact_texts(bob), waiting(bob)) == ({}, ["Rows"], [])


@pytest.mark.parametrize("dry_run", [True, False])
def test_an_export_made_with_memory_off_says_so(alice, bob, dry_run):
    alice.disable_memory()
    assert "it is off for bob here too" in bring(bob, exported(alice), dry_run=dry_run).warnings[0]
    assert bob.memory_enabled is dry_run


def test_no_fact_is_imported_while_memory_is_off(alice):
    alice.disable_memory()
    with pytest.raises(Conflict, match="turned off"):
        bring(alice, mem0("Runs"))


def test_what_is_kept_about_an_import_holds_no_text(tmp_path, open_memory):
    alice = open_memory(tmp_path / "memory.db").caller("alice")
    import_files(alice, [upload([user("Quokkaword")], "log"), upload(mem0("Wombatword")), upload("- Numbatword")])
    alice.conversations.list()[0].delete()
    for fact in alice.facts.list():
        alice.facts.forget(fact.id)
    assert b"word" not in file_bytes(tmp_path / "memory.db")


def test_vectors_follow_the_import(tmp_path, open_memory):
    memory = open_memory(tmp_path / "memory.db", recall={})
    bring(memory.caller("alice"), [chatgpt("c1", "A", "My puppy chews shoes"), chatgpt("c2", "B", "Taxes are due")])
    memory.index()
    assert memory.caller("alice").recall("young dog")[0].conversation_id == "c1"
