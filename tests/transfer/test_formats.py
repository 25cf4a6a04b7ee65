"""Each format, as its makers and its users write it."""

import json
from datetime import UTC, datetime

import pytest

from keepmind import InvalidInput, Settings
from keepmind.transfer import import_files
from tests.support.exports import (
    bring,
    chatgpt,
    chatgpt_tree,
    claude,
    counts,
    fact_texts,
    json_lines,
    mem0,
    node,
    transcripts,
    zipped,
)
from tests.support.stores import assistant, user

NOTES = """\
# My memory

## Preferences
- Uses pnpm, not npm
* Prefers dark mode and large
  fonts in the café
1. Allergies:
   - peanuts
   - shellfish

## Work
Alice leads the payments team. She joined in 2021 and has been on call for the
ledger service since.

### Deploys
Deploy with:
```sh
# not a heading
- make deploy
```

| Tool | Version |
|---|---|
| Python | 3.11 |
"""
LONG = "Prefers short answers with code examples in Python rather than in JavaScript"
SAMPLES = {
    "conversations.json": json.dumps([chatgpt("c1", "Grüße", "Hej då", "Good bye")], indent=2, ensure_ascii=False),
    "claude.json": json.dumps([claude("c1", "Grüße", "Hej då", "Good bye")], indent=2, ensure_ascii=False),
    "chat.jsonl": json_lines(user("Hej då", timestamp="2023-03-14"), assistant("Good bye")),
    "mem0.json": json.dumps(mem0("Likes crème brûlée"), indent=2),
    "mcp.json": json_lines(*({"type": "entity", "name": name, "observations": ["Runs"]} for name in "AB")),
    "notes.md": NOTES,
    "notes.txt": "Likes tea\nLives in Zürich\n",
}
SPELLINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n\n" + text.replace("}\n", "}\n\n") + "\n \n",
    "a title": lambda text: f"My export, March 2024\n\n{text}",
    "a heading": lambda text: f"# Exported memory\n\n{text}",
    "letter case": lambda text: text.replace('"user"', '"User"').replace('"human"', '"HUMAN"'),
}


@pytest.fixture
def reader(tmp_path, open_memory):
    """Reading does not depend on the database."""
    return open_memory(tmp_path / "memory.db").caller("alice")


def contents(caller):
    chats = {
        chat.name: [(m.role, m.text, m.timestamp) for m in chat.messages()] for chat in caller.conversations.list()
    }
    return chats, [(fact.text, fact.topic) for fact in caller.facts.list()]


@pytest.mark.parametrize("name", SAMPLES)
def test_other_spellings_give_the_same_result_as_a_clean_file(reader, name):
    assert sum(counts(bring(reader, SAMPLES[name], name))) > 0
    for spelling, respell in SPELLINGS.items():
        other = reader.memory.caller(spelling)
        bring(other, respell(SAMPLES[name]), name)
        assert contents(other) == contents(reader), spelling


@pytest.mark.parametrize("name", SAMPLES)
def test_the_format_is_told_without_a_file_name(reader, name):
    named = bring(reader, SAMPLES[name], name, dry_run=True)
    assert counts(bring(reader, SAMPLES[name], dry_run=True)) == counts(named)


@pytest.mark.parametrize("spelling", [*SPELLINGS, "fence"])
def test_settings_in_other_spellings(tmp_path, spelling):
    text = '[facts]\nlimit =\xa0250\nscope = "Shared"\n[agent]\ninstructions = "Grüße"\n'
    spelt = SPELLINGS.get(spelling, lambda text: f"```toml\n{text}```\n")(text)
    (tmp_path / "keepmind.toml").write_bytes(spelt if isinstance(spelt, bytes) else spelt.encode())
    settings = Settings.load(tmp_path / "keepmind.toml")
    assert (settings.facts.limit, settings.facts.scope, settings.agent.instructions) == (250, "shared", "Grüße")


def test_a_mistyped_setting_is_not_taken_for_a_title(tmp_path):
    (tmp_path / "keepmind.toml").write_text("facts.limit: 250\n[agent]\n")
    with pytest.raises(InvalidInput, match="line 1"):
        Settings.load(tmp_path / "keepmind.toml")


def test_chatgpt_gives_only_what_was_on_the_screen(reader):
    image = {"content_type": "image_asset_pointer", "asset_pointer": "file-1"}
    cited = 'See \ue200entity\ue202["city","Oslo",0]\ue201 now\ue200cite\ue202turn0search1\ue201【13†source】.'
    nodes = [
        node("a", "root", "system", "You are helpful"),
        node("b", "a", "user", "About me", metadata={"is_visually_hidden_from_conversation": True}),
        node("c", "b", "user", [image, "Where is this?"]),
        node("abandoned", "c", "assistant", "A reply that was regenerated"),
        node("d", "c", "assistant", "search(x)", recipient="browser"),
        node("e", "d", "tool", "A page"),
        node("f", "e", "assistant", "", content={"content_type": "thoughts", "thoughts": [{"content": "Hm"}]}),
        node("g", "f", "assistant", cited, at=None),
    ]
    private = chatgpt("c2", "Private", "Secret", is_do_not_remember=True)
    bare = {"id": "c3", "title": None, "create_time": None}
    report = bring(reader, {"conversations": [chatgpt_tree("c1", "Trip", nodes), private, bare]})
    assert transcripts(reader) == {"Trip": ["[image]\nWhere is this?", "See Oslo now."]}
    assert {message.timestamp.year for message in reader.conversations.get("c1").messages()} == {2023}
    assert [each.reason for each in report.skipped] == [
        "It is marked as not to be remembered.",
        "It has no visible messages.",
    ]


def test_chatgpt_without_a_current_node_takes_the_newest_branch(reader):
    nodes = [node("a", "root", "user", "Hi", 1e9), node("new", "a", "assistant", "New", 1e9 + 9)]
    bring(reader, [chatgpt_tree("c1", "T", [*nodes, node("old", "a", "assistant", "Old", 1e9 + 1)], current_node=None)])
    assert transcripts(reader) == {"T": ["Hi", "New"]}


def test_claude_blocks_attachments_and_memories(reader):
    chat = claude("c1", "Weather", "And this?", "")
    chat["chat_messages"][0]["attachments"] = [{"file_name": "a.txt", "extracted_content": "Pasted"}]
    blocks = [{"type": "thinking", "thinking": "Hm"}, {"type": "tool_use", "name": "w"}, {"type": "tool_result"}]
    chat["chat_messages"][1]["content"] = [*blocks, {"type": "text", "text": "Rain."}]
    memories = [{"conversations_memory": "**Work context**\n\nLeads payments.\n\n**Personal context**\n\nHas a dog."}]
    report = bring(reader, zipped({"conversations.json": chat, "memories.json": memories, "users.json": [{}]}))
    assert transcripts(reader) == {"Weather": ["And this?\n\n[attachment: a.txt]\nPasted", "Rain."]}
    assert contents(reader)[1] == [("Leads payments.", "Work context"), ("Has a dog.", "Personal context")]
    assert report.formats == ("claude",)
    assert "users.json" in report.skipped[0].reason


def test_a_claude_reply_of_only_thoughts_and_tools_is_left_out(reader):
    chat = claude("c1", "Cut", "Rain?", "Hm\n```\nThis block is not supported on your current device yet.\n```\n\n")
    chat["chat_messages"][1]["content"] = [{"type": "thinking", "thinking": "Hm"}, {"type": "tool_use", "name": "w"}]
    bring(reader, chat)
    assert transcripts(reader) == {"Cut": ["Rain?"]}


CALL = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
CHAT = [user("Rain?"), assistant(None, tool_calls=[CALL]), {"role": "tool", "tool_call_id": "call_1", "content": "Yes"}]


@pytest.mark.parametrize(
    "content",
    [CHAT, {"messages": CHAT}, [{"messages": CHAT}], [CHAT], json_lines(*CHAT), json_lines({"messages": CHAT})],
)
def test_chat_completions_in_every_wrapping(reader, content):
    assert counts(bring(reader, content)) == (1, 3, 0)
    messages = reader.conversations.list()[0].messages()
    assert (messages[1].tool_calls[0].name, messages[2].tool_call_id) == ("weather", "call_1")


def test_bare_messages_are_grouped_by_their_conversation(reader):
    bring(reader, json_lines(*(user(f"{id}{n}", conversation_id=id) for n in (1, 2) for id in "ab")))
    assert transcripts(reader) == {"a": ["a1", "a2"], "b": ["b1", "b2"]}


@pytest.mark.parametrize("content", [mem0("Runs"), mem0("Runs")["results"]])
def test_mem0_keeps_its_dates(reader, content):
    bring(reader, content)
    assert [(f.text, f.created_at) for f in reader.facts.list()] == [
        ("Runs", datetime(2024, 7, 20, 8, 30, 36, tzinfo=UTC))
    ]


def test_mem0_graph_relations_become_sentences(reader):
    bring(reader, {"results": [], "relations": [{"source": "zoë", "relationship": "works_at", "target": "acme"}]})
    assert fact_texts(reader) == ["zoë works at acme"]


def test_a_title_in_brackets_is_not_taken_for_the_json(reader):
    assert counts(bring(reader, f"[My export]\n{SAMPLES['claude.json']}", "claude.json")) == (1, 2, 0)


def test_mem0_memories_of_several_users_come_with_a_warning(reader):
    memories = [{"id": name, "memory": f"Is {name}", "user_id": name} for name in ("ann", "ben")]
    assert bring(reader, memories[:1]).warnings == ()
    assert "2 different users" in bring(reader, memories, dry_run=True).warnings[0]


def test_mcp_observations_get_their_subject(reader):
    entity = {"type": "entity", "name": "Zoë", "entityType": "person", "observations": ["Speaks Spanish"]}
    relation = {"type": "relation", "from": "Zoë", "to": "Acme", "relationType": "works_at"}
    bring(reader, json_lines(entity, relation), "memory.json")
    assert fact_texts(reader) == ["Zoë: Speaks Spanish", "Zoë works at Acme"]


def test_markdown_as_people_write_it(reader):
    bring(reader, NOTES, "notes.md")
    assert contents(reader)[1] == [
        ("Uses pnpm, not npm", "Preferences"),
        ("Prefers dark mode and large fonts in the café", "Preferences"),
        ("Allergies: peanuts", "Preferences"),
        ("Allergies: shellfish", "Preferences"),
        (
            "Alice leads the payments team. She joined in 2021 and has been on call for the ledger service since.",
            "Work",
        ),
        ("Deploy with:\n```sh\n# not a heading\n- make deploy\n```", "Work / Deploys"),
        ("Tool: Python; Version: 3.11", "Work / Deploys"),
    ]


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("Likes tea\nand cake\n§\nHas a dog\n", [("Likes tea\nand cake", None), ("Has a dog", None)]),
        ("# Allergies\n- peanuts\n", [("peanuts", "Allergies")]),
        ("# Work\n- codes\n# Home\n- cooks\n", [("codes", "Work"), ("cooks", "Home")]),
        ("Work\n----\n- codes\n\nPets:\n- a dog\n", [("codes", "Work"), ("a dog", "Work / Pets")]),
        ("---\nname: me\n---\n<!-- a\nnote -->\n> Likes tea\n", [("Likes tea", None)]),
        ("[2024-01-02] Moved to Oslo\n", [("[2024-01-02] Moved to Oslo", None)]),
        ("- Uses <!-- in HTML\n- Likes a --> b\n", [("Uses <!-- in HTML", None), ("Likes a --> b", None)]),
        ("likes tea\nhas a dog\n", [("likes tea", None), ("has a dog", None)]),
        (f"{LONG}\n{LONG} too\nHas a dog\n", [(LONG, None), (f"{LONG} too", None), ("Has a dog", None)]),
        ('Log as:\n{"role": "user"}\n\n- Runs\n', [("Log as:", None), ('{"role": "user"}', None), ("Runs", None)]),
        (f"{LONG} or\nGo.\n", [(f"{LONG} or Go.", None)]),
        ("## Git\n**Never force.**\n- Rebase\n", [("Never force.", "Git"), ("Rebase", "Git")]),
        ("## Git\n**Never push to main**\n## Me\n- Zoë\n", [("Never push to main", "Git"), ("Zoë", "Me")]),
    ],
)
def test_other_memory_files(reader, text, facts):
    bring(reader, text, "notes.md")
    assert contents(reader)[1] == facts


def test_a_heading_with_nothing_under_it_is_reported(reader):
    report = bring(reader, "## Work\n### Tools\n- vim\n## Always answer in Swedish\n**Other**\n## Pets\n", "notes.md")
    assert [each.where for each in report.skipped] == ["notes.md, line 5", "notes.md, line 6"]
    assert "nothing under it" in report.skipped[0].reason


def test_long_prose_is_divided_between_sentences(reader):
    prose = " ".join(f"Sentence number {number} is here." for number in range(150))
    bring(reader, prose, "notes.txt")
    assert len(fact_texts(reader)) == 3
    assert " ".join(fact_texts(reader)) == prose


@pytest.mark.parametrize(
    "spelt",
    [
        "2023-03-14T09:26:00Z",
        "2023-03-14 10:26:00+01:00",
        "2023/03/14 09:26",
        "14.03.2023 09:26",
        "3/14/2023 9:26 AM",
        "March 14, 2023 at 9:26am",
        "Tue, 14 Mar 2023 04:26:00 EST",
        "Tue Mar 14 2023 11:26:00 GMT+0200 (Eastern European Time)",
        1678785960,
        1678785960000,
        "1678785960.0",
    ],
)
def test_spellings_of_a_date(reader, spelt):
    bring(reader, [user("Hi", timestamp=spelt)])
    assert reader.conversations.list()[0].messages()[0].timestamp == datetime(2023, 3, 14, 9, 26, tzinfo=UTC)


def test_an_ambiguous_date_is_named_and_never_guessed(reader):
    content = json_lines(user("Hi", timestamp="2024-01-01"), user("Hello", timestamp="01/02/2024"))
    with pytest.raises(InvalidInput, match=r"line 2.*'01/02/2024' is ambiguous.*--dates day-first"):
        bring(reader, content)
    assert transcripts(reader) == {}
    bring(reader, content, dates="day-first")
    assert reader.conversations.list()[0].messages()[1].timestamp.month == 2


@pytest.mark.parametrize("spelt", ["yesterday", "March 14", "9:26", True, 1e300])
def test_what_is_not_a_date_is_reported(reader, spelt):
    report = bring(reader, [user("Hi"), user("Hello", timestamp=spelt)])
    assert counts(report) == (1, 1, 0)
    assert "is not a date" in report.skipped[0].reason


def test_archives_inside_archives_and_unpacked_folders(reader, tmp_path):
    inner = zipped({"x/conversations-000.json": [chatgpt("c1", "One", "Hi")], "x/upload.md": "- An attachment"})
    assert counts(bring(reader, zipped({"Conversations/part.zip": inner, "report.html": "<html>"}))) == (1, 1, 0)
    (tmp_path / "export").mkdir()
    (tmp_path / "export/conversations.json").write_text(json.dumps([chatgpt("c2", "Two", "Hi")]))
    (tmp_path / "export/upload.md").write_text("- An attachment")
    assert counts(import_files(reader, tmp_path / "export")) == (1, 1, 0)
    assert counts(bring(reader, zipped({"notes/memory.md": "- Likes tea", "__MACOSX/._memory.md": "\0"}))) == (0, 0, 1)
