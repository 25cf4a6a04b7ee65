"""The facts as a document, and edits of it."""

import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keepmind import Conflict, InvalidInput, LimitExceeded
from keepmind.memory_md.rendering import base_of
from tests.support.exports import bring, exported, fact_texts
from tests.support.stores import file_bytes
from tests.support.texts import awkward_lines, awkward_texts


@pytest.fixture
def facts(alice):
    alice.facts.add("Is 3 years into the job", pinned=True)
    alice.facts.add("Uses pnpm", topic="Tools")
    alice.facts.add("Likes tea", topic="Food")
    return alice.facts


def without(document, words):
    return "".join(line for line in document.splitlines(keepends=True) if words not in line)


def unmarked(document):
    return re.sub(r" ?<!--.*?-->", "", document)


def find(facts, words):
    return next(fact for fact in facts.list() if words in fact.text)


def changes(edit):
    return [(event.kind, event.previous_text, event.text) for event in edit]


def test_it_is_a_plain_document(facts):
    assert unmarked(facts.markdown()).split("\n\n") == [
        "# Memory",
        "",
        "- [pinned] Is 3 years into the job",
        "## Tools",
        "- Uses pnpm",
        "## Food",
        "- Likes tea\n",
    ]


def test_saving_it_unchanged_changes_nothing_however_it_is_encoded(facts):
    facts.add("Works in a café", topic="Métier")
    document, before = facts.markdown(), facts.events()
    assert facts.apply_markdown(document.replace("é", "e\u0301").replace("in a", "in\xa0a")) == []
    spaced = document.replace("\n", "  \n\n")
    for spelt in (document, document.encode("utf-16"), "\ufeff" + document.replace("\n", "\r\n"), f"Mine\n\n{spaced}"):
        assert facts.apply_markdown(spelt) == []
    assert (facts.events(), facts.markdown()) == (before, document)


def test_an_edit_becomes_events_and_can_be_previewed(facts):
    pnpm, tea, document = find(facts, "pnpm"), find(facts, "tea"), facts.markdown()
    edited = without(document, "tea").replace("Uses pnpm", "Something else entirely") + "- Bakes on Sundays\n"
    preview = facts.apply_markdown(edited, preview=True)
    assert (preview.applied, facts.markdown()) == (False, document)
    assert (
        changes(preview)
        == changes(facts.apply_markdown(edited))
        == [
            ("deleted", "Likes tea", None),
            ("updated", "Uses pnpm", "Something else entirely"),
            ("created", None, "Bakes on Sundays"),
        ]
    )
    assert [event.text for event in facts.history(pnpm.id)] == ["Uses pnpm", "Something else entirely"]
    assert [event.kind for event in facts.history(tea.id)] == ["deleted"]
    assert find(facts, "Bakes").topic == "Food"
    assert facts.apply_markdown(edited) == []


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda md: md.replace("3", "4"), [("updated", "Is 3 years into the job", "Is 4 years into the job")]),
        (lambda md: md.replace("- Uses pnpm", "- Uses pnpm\n- Uses vim"), [("created", None, "Uses vim")]),
        (lambda md: md.replace("- Uses pnpm", ""), [("deleted", "Uses pnpm", None)]),
        (lambda md: md.replace("Uses pnpm", ""), [("deleted", "Uses pnpm", None)]),
        (lambda md: md.replace("Uses pnpm ", "Uses\n  pnpm\n  "), []),
        (lambda md: md.replace("# Memory", "# Alice"), []),
        (lambda md: "- First\n" + md, [("created", None, "First")]),
        (lambda md: md + "Just a sentence\n", [("created", None, "Just a sentence")]),
        (lambda md: md + "  - with milk\n", [("created", None, "Likes tea: with milk")]),
        (lambda md: md.rstrip() + " and cake", [("updated", "Likes tea", "Likes tea and cake")]),
        (lambda md: md + md.splitlines()[-1].replace("tea", "jam"), [("created", None, "Likes jam")]),
        (lambda md: md + "- Likes  tea\n", []),
        (lambda md: md + "\n**Never serve coffee here**\n", [("created", None, "Never serve coffee here")]),
        (lambda md: md.replace("# Memory", "# Memory\nHas a cat."), [("created", None, "Has a cat.")]),
        (lambda md: md.rstrip()[:-1], []),
        (lambda md: md.rstrip()[:-8], []),
        (lambda md: re.sub("(pnpm <!--km:).", r"\1a", md), []),
        (lambda md: re.sub("pnpm .*", "bun", md), [("updated", "Uses pnpm", "Uses bun")]),
        (
            lambda md: re.sub("Uses pnpm .*", "Prefers pnpm for packages", md),
            [("updated", "Uses pnpm", "Prefers pnpm for packages")],
        ),
        (lambda md: without(md, "tea") + "## Drinks\n- Likes green tea", [("updated", "Likes tea", "Likes green tea")]),
        (
            lambda md: re.sub("Likes tea .*", "Bakes bread", md),
            [("deleted", "Likes tea", None), ("created", None, "Bakes bread")],
        ),
        (
            lambda md: without(md, "tea") + "## Music\n- Likes jazz",
            [("deleted", "Likes tea", None), ("created", None, "Likes jazz")],
        ),
    ],
)
def test_edits_as_people_and_programs_make_them(tmp_path, open_memory, edit, expected):
    facts = open_memory(tmp_path / "memory.db").caller("alice").facts
    facts.apply_markdown("- Is 3 years into the job\n## Tools\n- Uses pnpm\n## Food\n- Likes tea")
    assert changes(facts.apply_markdown(edit(facts.markdown()))) == expected


def test_lines_typed_over_with_their_markers_keep_their_facts(alice, facts):
    home, work = facts.add("The user lives in Berlin"), facts.add("The user works in Berlin")
    typed = re.sub("(lives in|works in) Berlin.*", r"\1 Paris", facts.markdown())
    assert "rewording of 'The user lives in Berlin'" in facts.apply_markdown(typed).notes[0]
    assert [event.text for event in facts.history(home.id)] == [home.text, "The user lives in Paris"]
    assert facts.get(work.id).text == "The user works in Paris"
    stale = facts.markdown()
    facts.update(home.id, "The user lives in Oslo")
    with pytest.raises(Conflict, match="now reads 'The user lives in Oslo'"):
        facts.apply_markdown(re.sub("lives in Paris.*", "lives in Rome", stale))


def test_a_line_pasted_from_another_memory_is_added(bob, facts):
    bob.facts.add("Has a cat")
    pasted = facts.markdown() + bob.facts.markdown().splitlines()[-1]
    assert changes(facts.apply_markdown(pasted)) == [("created", None, "Has a cat")]


def test_a_new_heading_with_nothing_under_it_is_named(facts):
    edit = facts.apply_markdown(without(facts.markdown(), "pnpm") + "# Always use tabs\n")
    assert edit.notes == ("Line 13 is a heading with nothing under it. Make it a bullet if it is a fact.",)


def test_topics_and_pins_are_edited_too(facts):
    edit = facts.apply_markdown(facts.markdown().replace("## Food", "## Drinks").replace("[pinned] ", ""))
    assert [event.reason for event in edit] == ["Unpinned in memory.md", "Moved to another topic in memory.md"]
    assert [(fact.topic, fact.pinned) for fact in facts.list()] == [(None, False), ("Tools", False), ("Drinks", False)]


def test_a_document_written_from_scratch_adds_and_never_deletes(alice, facts):
    edit = facts.apply_markdown("# Memory\n\n- Likes tea\n\n## Pets\n\n- Has a dog\n")
    assert changes(edit) == [("created", None, "Has a dog")]
    assert "kept (2)" in edit.notes[0]
    assert len(fact_texts(alice)) == 4


def test_with_its_base_a_document_needs_no_markers(facts):
    document, pnpm = facts.markdown(), find(facts, "pnpm")
    facts.apply_markdown(without(unmarked(document), "tea").replace("pnpm", "npm"), base=base_of(document))
    assert [fact.text for fact in facts.list()] == ["Is 3 years into the job", "Uses npm"]
    assert find(facts, "npm").id == pnpm.id


def test_a_stale_copy_merges(alice, facts):
    stale = facts.markdown()
    facts.add("Has a dog")
    facts.update(find(facts, "pnpm").id, "Uses bun")
    facts.forget(find(facts, "tea").id)
    assert facts.apply_markdown(stale) == []
    edit = facts.apply_markdown(stale.replace("3 years", "4 years").replace("## Tools", "## Work"))
    assert fact_texts(alice) == ["Is 4 years into the job", "Uses bun", "Has a dog"]
    assert find(facts, "bun").topic == "Work"
    assert "forgotten" in edit.notes[0]


def test_a_stale_copy_names_its_conflicts_and_loses_no_edit(alice, facts):
    stale, (job, pnpm, tea) = facts.markdown(), facts.list()
    facts.update(job.id, "Has a new job")
    facts.update(pnpm.id, "Uses bun")
    facts.forget(tea.id)
    edited = without(stale, "3 years").replace("pnpm", "yarn").replace("Likes tea", "Loves tea") + "- Has a dog\n"
    with pytest.raises(Conflict, match=f"{pnpm.id}.*Uses bun") as refusal:
        facts.apply_markdown(edited)
    assert fact_texts(alice) == ["Has a new job", "Uses bun"]
    assert [(each.fact_id, each.yours, each.theirs) for each in refusal.value.conflicts] == [
        (pnpm.id, "Uses yarn", "Uses bun"),
        (tea.id, "Loves tea", None),
        (job.id, None, "Has a new job"),
    ]
    assert "You wrote: Loves tea" in refusal.value.markdown
    assert "what you wrote there is not saved" in facts.apply_markdown(refusal.value.markdown).notes[0]
    assert fact_texts(alice) == ["Uses yarn", "Has a dog"]


def test_a_stale_copy_without_markers_revives_nothing(facts):
    stale = facts.markdown()
    facts.forget(find(facts, "tea").id)
    with pytest.raises(Conflict, match="may be a fact that was forgotten") as refusal:
        facts.apply_markdown(unmarked(stale), base=base_of(stale))
    assert facts.apply_markdown(refusal.value.markdown) == []


@pytest.mark.parametrize("wipe", [False, True])
def test_a_copy_saved_again_does_not_revive_the_line_that_it_added(alice, facts, wipe):
    edited = facts.markdown() + "- Has a dog\n"
    facts.apply_markdown(edited)
    assert facts.apply_markdown(edited) == []
    if wipe:
        alice.disable_memory()
        alice.enable_memory()
    else:
        facts.forget(find(facts, "dog").id)
    with pytest.raises(Conflict, match="may be a fact that was forgotten") as refusal:
        facts.apply_markdown(edited)
    assert "Has a dog" not in fact_texts(alice)
    assert "- Has a dog\n  <!-- CONFLICT. " in refusal.value.markdown
    settled = without(refusal.value.markdown, "Has a dog") + "- Has a cat\n"
    assert changes(facts.apply_markdown(settled)) == [("created", None, "Has a cat")]


def test_a_redone_edit_keeps_its_new_bullets_where_they_were(facts):
    edited = (
        facts.markdown().replace("## Food\n", "## Food\n- [pinned] Hates olives\n") + "# [project] web\n- Uses vite"
    )
    facts.forget(facts.add("Is unrelated").id)
    with pytest.raises(Conflict) as refusal:
        facts.apply_markdown(edited)
    assert facts.apply_markdown(refusal.value.markdown).notes == ()
    added = [(fact.text, fact.topic, fact.pinned, fact.project) for fact in facts.list()[3:]]
    assert added == [("Hates olives", "Food", True, None), ("Uses vite", None, False, "web")]


@pytest.mark.parametrize("strip", [str, unmarked])
@pytest.mark.parametrize(("old", "new"), [("pnpm", "npm"), ("## Tools", "## Work")])
def test_an_edit_and_a_newer_pin_both_hold_with_or_without_markers(facts, strip, old, new):
    stale, pnpm = facts.markdown(), find(facts, "pnpm")
    facts.update(pnpm.id, pinned=True)
    assert len(facts.apply_markdown(strip(stale).replace(old, new), base=base_of(stale))) == 1
    now = facts.get(pnpm.id)
    assert (now.pinned, new in f"## {now.topic} {now.text}") == (True, True)


def test_a_preview_and_the_history_have_every_change_to_a_line(facts):
    job, document = find(facts, "job"), facts.markdown()
    [line] = [each for each in document.splitlines() if "job" in each]
    edited = without(document, "job") + "# [project] cv\n## Work\n" + line.replace("[pinned] Is 3", "Is 4")
    expected = [("topic", None, "Work"), ("pinned", True, False), ("project", None, "cv")]
    events = [*facts.apply_markdown(edited, preview=True), *facts.apply_markdown(edited)]
    for event in (*events, facts.history(job.id)[-1], facts.events()[-1]):
        assert [(each.name, each.before, each.after) for each in event.changed] == expected


def test_a_copy_of_another_memory_deletes_nothing(alice, bob, facts):
    bob.facts.add("Has a cat")
    bob.facts.apply_markdown(facts.markdown())
    assert fact_texts(bob) == ["Has a cat", *fact_texts(alice)]


def test_a_copy_from_before_an_erasure_neither_revives_nor_deletes(alice, facts):
    stale = facts.markdown()
    alice.erase()
    for text in "abcd":
        facts.add(text)
    assert facts.apply_markdown(stale) == []


def test_a_copy_from_before_memory_was_off_revives_nothing(alice, facts):
    facts.forget(find(facts, "tea").id)
    stale = facts.markdown()
    alice.disable_memory()
    alice.enable_memory()
    assert facts.apply_markdown(stale) == []


def test_a_copy_holds_on_a_store_that_the_facts_moved_to(alice, bob, facts):
    bring(bob, exported(alice))
    assert changes(bob.facts.apply_markdown(facts.markdown().replace("pnpm", "bun"))) == [
        ("updated", "Uses pnpm", "Uses bun")
    ]


@pytest.mark.parametrize(
    ("ending", "error", "cause"),
    [
        (b"- Caf\xe9\n", InvalidInput, r"memory\.md.*line 13, column 6"),
        (b"- " + b"x" * 2001, LimitExceeded, "line 13.*2,000"),
        (b"- a\0b", InvalidInput, "line 13.*NUL"),
        (b"".join(b"- %d\n" % number for number in range(99)), LimitExceeded, r"facts\.limit"),
    ],
    ids=["undecodable", "long", "NUL", "many"],
)
def test_a_refused_edit_changes_nothing(facts, ending, error, cause):
    document = facts.markdown()
    with pytest.raises(error, match=cause):
        facts.apply_markdown(without(document, "tea").replace("pnpm", "bun").encode() + ending)
    assert facts.markdown() == document


def test_two_facts_can_swap_but_not_say_the_same(alice, facts):
    document = facts.markdown()
    with pytest.raises(Conflict, match="already says that"):
        facts.apply_markdown(document.replace("Uses pnpm", "Likes tea"))
    facts.apply_markdown(document.replace("Uses pnpm", "@").replace("Likes tea", "Uses pnpm").replace("@", "Likes tea"))
    assert fact_texts(alice)[1:] == ["Likes tea", "Uses pnpm"]


def test_a_deleted_line_is_erased_from_the_file(tmp_path, open_memory):
    facts = open_memory(tmp_path / "memory.db").caller("alice").facts
    facts.add("Keeps a quokka")
    facts.apply_markdown(without(facts.markdown(), "quokka"))
    assert b"quokka" not in file_bytes(tmp_path / "memory.db")


def test_any_text_survives_the_round_trip(memory):
    numbers = itertools.count()

    @settings(max_examples=60)
    @given(st.lists(st.tuples(awkward_texts, st.none() | awkward_lines, st.booleans()), min_size=1, max_size=5))
    def round_trip(wanted):
        source, target = (memory.caller(f"caller {next(numbers)}").facts for _ in range(2))
        for text, topic, pinned in wanted:
            source.add(text, topic=topic, pinned=pinned)
        document = source.markdown()
        assert source.apply_markdown(document.encode()) == []
        target.apply_markdown(document)
        assert {(f.text, f.topic, f.pinned) for f in target.list()} == {
            (f.text, f.topic, f.pinned) for f in source.list()
        }

    round_trip()
