"""Branches, documents, projects and memories in chat programs' exports, and folders of them."""

import json
from datetime import UTC, datetime

import pytest

from keepmind import InvalidInput
from keepmind.transfer import import_files
from tests.support.exports import (
    as_bytes,
    bring,
    chatgpt,
    chatgpt_tree,
    claude,
    counts,
    fact_texts,
    json_lines,
    node,
    transcripts,
    zipped,
)

ROOT = "00000000-0000-4000-8000-000000000000"


@pytest.fixture
def reader(tmp_path, open_memory):
    return open_memory(tmp_path / "memory.db").caller("alice")


def folder_of(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(as_bytes(content))
    return path


def test_claude_gives_the_branch_of_the_last_message(reader):
    chat = claude("c", "Trip", "To Bern", "Bern it is", "To Bonn", "Bonn it is")
    for message, parent in zip(chat["chat_messages"], [ROOT, "c-0", ROOT, "c-2"], strict=True):
        message["parent_message_uuid"] = parent
    assert "are left out (2)" in bring(reader, chat).warnings[0]
    assert transcripts(reader) == {"Trip": ["To Bonn", "Bonn it is"]}


def test_claudes_documents_can_be_recalled(reader):
    chat = claude("c", "Trip", "Plan it", "")
    chat["chat_messages"][1]["content"] = [
        {"type": "tool_use", "name": "artifacts", "input": {"title": "Route", "content": "Train to Bonn"}},
        {"type": "tool_use", "name": "create_file", "input": {"path": "/out/bag.md", "file_text": "Take gaiters"}},
        {"type": "tool_use", "name": "artifacts", "input": {"id": "route", "old_str": "Train", "new_str": "Bus"}},
        {"type": "text", "text": "Done."},
    ]
    bring(reader, chat)
    assert reader.recall("gaiters")[0].message.text == (
        "[document: Route]\nTrain to Bonn\n\n[document: bag.md]\nTake gaiters\n\n[edit: route]\nBus\n\nDone."
    )


@pytest.mark.parametrize("given", ["folder", "files", "archive"])
def test_claudes_split_export(reader, tmp_path, given):
    memory = {
        "project_memories": {"p1": "**State**\n\nHas a roof.", "p2": "**State**\n\nHas no walls."},
        "memory_files": [{"path": "/people/ines.md", "content": "---\nname: ines\n---\n- [stated] Is my sister"}],
    }
    barn = {"uuid": "p1", "name": "Barn", "docs": [{"uuid": "d", "filename": "a.md", "content": "Larch boards"}]}
    files = {
        "manifest-1.json": {"data_files": [{"filename": "memories-000.zip"}]},
        "conversations-000.zip": zipped({"conversations.json": [claude("c", "Trip", "Hi") | {"project_uuid": "p2"}]}),
        "memories-000.zip": zipped({"memories/a1.json": memory}),
        "projects-000.zip": zipped({"projects/p1.json": barn, "projects/p2.json": {"uuid": "p2", "name": "Hut"}}),
        "light_metadata-000.zip": zipped({"users.json": [{"uuid": "a1", "full_name": "Zoë"}]}),
    }
    folder = folder_of(tmp_path / "export", {"all.zip": zipped(files)} if given == "archive" else files)
    report = import_files(reader, folder if given == "folder" else sorted(folder.iterdir()))
    assert counts(report) == (2, 2, 3)
    assert {(fact.text, fact.topic, fact.project) for fact in reader.facts.list()} == {
        ("Has a roof.", "State", "Barn"),
        ("Has no walls.", "State", "Hut"),
        ("Is my sister", "ines", None),
    }
    projects = {chat.name: chat.project for chat in reader.conversations.list()}
    assert projects == {"Trip": "Hut", "Barn: documents": "Barn"}
    assert reader.recall("larch", project="Barn")
    assert counts(import_files(reader, folder)) == (0, 0, 0)


def test_claudes_projects_stay_apart_without_their_names(reader):
    report = bring(reader, [{"project_memories": {"p1": "Is done.", "p2": "Is done."}}])
    assert sorted(fact.project for fact in reader.facts.list()) == ["p1", "p2"]
    assert any("go by their ids" in warning for warning in report.warnings)


def test_chatgpts_canvases_and_saved_memories(reader):
    canvas = json.dumps({"name": "Route", "type": "document", "content": "Train to Bonn"})
    update = {"content_type": "code", "text": json.dumps({"updates": [{"pattern": "Train", "replacement": "Bus"}]})}
    nodes = [
        node("a", "root", "assistant", canvas, recipient="canmore.create_textdoc"),
        node("b", "a", "assistant", "", recipient="canmore.update_textdoc", content=update),
        node("c", "b", "assistant", "Prefers trains.", recipient="bio"),
        node("d", "c", "assistant", "Forget that the user has a car.", recipient="bio"),
    ]
    export = [chatgpt_tree("c1", "Trip", nodes)]
    assert "to forget" in bring(reader, export).skipped[0].reason
    assert transcripts(reader) == {"Trip": ["[document: Route]\nTrain to Bonn", "[edit: canvas]\nBus"]}
    assert fact_texts(reader) == ["Prefers trains."]
    reader.facts.forget(reader.facts.list()[0].id)
    assert counts(bring(reader, export)) == (0, 0, 0)

    bob = reader.memory.caller("bob")
    bob.disable_memory()
    assert counts(bring(bob, export)) == (1, 2, 0)


def test_gemini_is_grouped_by_gaps_in_time(reader):
    def entry(title, time, html="<p>Yes</p>"):
        return {
            "header": "Gemini Apps",
            "title": title,
            "time": f"2026-02-01T{time}:00Z",
            "safeHtmlItem": [{"html": html}],
        }

    html = "<p>Salt &amp; <b>oil</b></p>\n<ul><li>one</li><li>two</li></ul><pre><code>if a:\n  b</code></pre>"
    entries = [entry("Prompted Rain?", "15:00"), entry("Gave feedback", "09:11"), entry("Prompted\xa0More?", "09:10")]
    entries.append(entry("Prompted Soup?", "09:00", html))
    takeout = {"Takeout/My Activity/Gemini Apps/MyActivity.json": entries[2:], "Takeout/Drive/a.md": "- Not mine"}
    assert counts(bring(reader, zipped(takeout))) == (1, 4, 0)
    report = bring(reader, entries)
    assert (counts(report), report.skipped_count) == ((1, 2, 0), 1)
    assert transcripts(reader) == {
        "Soup?": ["Soup?", "Salt & oil\n\n- one\n- two\n\nif a:\n  b", "More?", "Yes"],
        "Rain?": ["Rain?", "Yes"],
    }


def test_open_webui_gives_the_current_branch(reader):
    thought = '<details type="reasoning" done="true">\n<summary>Thought</summary>Hm</details>\n'
    messages = {
        "a": {"parentId": None, "role": "user", "content": "Soup?", "timestamp": 1678786013},
        "b": {"parentId": "a", "role": "assistant", "content": f"{thought}Leek"},
        "c": {"parentId": "a", "role": "assistant", "content": "Pea"},
    }
    export = [{"id": "w", "chat": {"title": "Lunch", "history": {"messages": messages, "currentId": "b"}}}]
    assert bring(reader, export).formats == ("open-webui",)
    assert transcripts(reader) == {"Lunch": ["Soup?", "Leek"]}
    assert reader.conversations.get("w").messages()[1].timestamp.year == 2023


SHARED = {"id": "1", "conversations": [{"from": "human", "value": "Soup?"}, {"from": "gpt", "value": "Leek"}]}


@pytest.mark.parametrize(
    "content", [SHARED, [SHARED], json_lines(SHARED, SHARED), f"```json\n{json.dumps([SHARED])}\n```\n"]
)
def test_sharegpt_in_every_wrapping(reader, content):
    assert bring(reader, content, "shared.json").formats == ("sharegpt",)
    said = [(each.role, each.text) for each in reader.conversations.get("1").messages()]
    assert said == [("user", "Soup?"), ("assistant", "Leek")]
    assert counts(bring(reader, [SHARED | {"conversations": [{"from": "human", "value": "Other"}]}])) == (1, 1, 0)


def test_mem0_keeps_its_expiry(reader):
    memories = [
        {"id": text, "memory": text, "expiration_date": f"March 4, {year}"} for text, year in [("a", 2020), ("b", 2999)]
    ]
    assert bring(reader, memories).skipped[0].reason == "It has expired."
    assert [(each.text, each.expires_at) for each in reader.facts.list()] == [("b", datetime(2999, 3, 5, tzinfo=UTC))]


def test_a_folder_is_read_whole(reader, tmp_path):
    files = {
        "chatgpt/conversations.json": [chatgpt("c1", "One", "Hi")],
        "chatgpt/upload.md": "- An attachment",
        "claude.zip": zipped({"conversations.json": [claude("c2", "Two", "Hi")]}),
        "shared.json": [SHARED],
        "notes/me.md": "- Runs",
    }
    assert counts(import_files(reader, folder_of(tmp_path / "all", files))) == (3, 4, 1)


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": {"name": "x"}, "b.json": "[{", "c.jsonl": ""},
        {"a.jsonl": json_lines({"role": "nobody", "text": "Hi"}, {"role": "user", "words": "Hi"})},
        {"a.md": "## Only a heading\n"},
        {"MyActivity.json": [{"title": "Searched for soup", "time": "2026-02-01T09:00:00Z"}]},
    ],
)
def test_it_is_an_error_if_nothing_can_be_read(reader, tmp_path, files):
    with pytest.raises(InvalidInput, match=rf"Nothing in .*given could be read.*{min(files)}"):
        import_files(reader, folder_of(tmp_path / "given", files))
