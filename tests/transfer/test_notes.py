"""Memory files as coding agents and people write them."""

import pytest

from tests.support.exports import bring, fact_texts, zipped

HEAD = "---\nname: reviews\ndescription: How to review\ntags:\n- git\n---\n\n"


@pytest.fixture
def reader(tmp_path, open_memory):
    return open_memory(tmp_path / "memory.db").caller("alice")


def facts(caller):
    return [(fact.text, fact.topic) for fact in caller.facts.list()]


@pytest.mark.parametrize(
    "label",
    [
        *(
            "Pets:",
            "Pets：",
            "**Pets：**",
            "**Pets**:",
            "*Pets*",
            "_Pets_",
            "***Pets***",
            "[Pets]",
            "【Pets】",
            "#Pets",
        ),
        *("=== Pets ===", "<h2>Pets</h2>", "■ Pets", "一、Pets", "1. **Pets**", "Pets"),
        *("🐶 Pets", "**Pets** 🐶", "「Pets」", "`Pets`", "Pets -", "<details><summary>Pets</summary>"),
    ],
)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_label_of_any_style_is_the_topic(reader, label, gap):
    bring(reader, f"{label}{gap}- a dog\n\n{label.replace('Pets', 'Food')}{gap}- no fish\n", "notes.md")
    assert facts(reader) == [("a dog", "Pets"), ("no fish", "Food")]


INTRODUCTION = "Things that are to be kept in mind whenever a restaurant or a recipe is suggested to me:"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**History**\n\n*The years before the move*\n\nRowed.", [("Rowed.", "History / The years before the move")]),
        (
            "Aims & context\n\nBuilds.\n\nOther things\n\n- Saws",
            [("Builds.", "Aims & context"), ("Saws", "Other things")],
        ),
        (
            "Likes tea\n\nRows.\n\nHas a dog\n\nSwims.",
            [(each, None) for each in ("Likes tea", "Rows.", "Has a dog", "Swims.")],
        ),
        ("**snake_case names:**\n- always", [("always", "snake_case names")]),
        (f"{INTRODUCTION}\n- no nuts\n\nRows.", [(f"{INTRODUCTION} no nuts", None), ("Rows.", None)]),
        ("```\n[2025-05-02] Rows\n- Swims\n```\n", [("[2025-05-02] Rows", None), ("Swims", None)]),
    ],
)
def test_what_leads_up_to_facts_is_no_fact(reader, text, expected):
    bring(reader, text, "notes.md")
    assert facts(reader) == expected


def test_a_label_above_prose_is_its_topic_and_one_above_nothing_is_reported(reader):
    report = bring(reader, "Work:\nLeads payments.\n\nHobbies:\n", "notes.md")
    assert facts(reader) == [("Leads payments.", "Work")]
    assert [each.where for each in report.skipped] == ["notes.md, line 4"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            f"{HEAD}Keep diffs small.\n\n**Why:** Large ones sat.\n\n**How to apply:**\n- Split\n- Stack\n",
            [("Keep diffs small.\nWhy: Large ones sat.\nHow to apply:\n- Split\n- Stack", "reviews")],
        ),
        (f"{HEAD}**Why:** Large ones sat.\n", [("How to review\nWhy: Large ones sat.", "reviews")]),
        (
            f"{HEAD}# Diffs\nKeep them small.\n\n**How to apply:**\n```\n# split\n```\n\nSee [[git]].\n",
            [("Keep them small.\nHow to apply:\n```\n# split\n```\nSee [[git]].", "reviews")],
        ),
        ("- Use uv\n  - **Why:** It is fast\n- Use ruff\n", [("Use uv\nWhy: It is fast", None), ("Use ruff", None)]),
        ("## Use uv\n**Why**: Speed.\n## Me\n- Zoë\n", [("Use uv\nWhy: Speed.", None), ("Zoë", "Me")]),
    ],
)
def test_reasons_belong_to_their_rule(reader, text, expected):
    bring(reader, text, "note.md")
    assert facts(reader) == expected


def test_an_index_of_notes_gives_no_facts(reader):
    index = "# Memory index\n- [Reviews](reviews.md) — how to review\n- Uses vim\n"
    report = bring(reader, zipped({"MEMORY.md": index, "reviews.md": f"{HEAD}Keep diffs small."}))
    assert fact_texts(reader) == ["Uses vim", "Keep diffs small."]
    assert "are an index" in report.skipped[0].reason


def test_a_key_in_a_memory_file_is_skipped_and_reported(reader):
    key = "sk-proj-" + "Ab3dEf6h" * 5
    report = bring(reader, f"- Uses vim\n- OpenAI API key: {key}\n", "notes.md")
    assert (fact_texts(reader), report.skipped[0].where) == (["Uses vim"], "notes.md, line 2")
    assert key not in repr(report)
