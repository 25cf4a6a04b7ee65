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
    exported,
    fact_texts,
    json_lines,
    node,
    transcripts,
    zipped,
)
from tests.support.stores import file_bytes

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
        {"type": "tool_use", "name": "message_compose_v1", "input": {"variants": [{"subject": "Off", "body": "Bye"}]}},
        {"type": "text", "text": "Done."},
    ]
    bring(reader, chat)
    assert reader.recall("gaiters")[0].message.text == (
        "[document: Route]\nTrain to Bonn\n\n[document: bag.md]\nTake gaiters\n\n[edit: route]\nBus\n\n"
        "[draft: Off]\nBye\n\nDone."
    )


@pytest.mark.parametrize("given", ["folder", "files", "archive", "unpacked"])
def test_claudes_split_export(reader, tmp_path, given):
    memory = {
        "project_memories": {"p1": "**State**\n\nHas a roof.", "p2": "**State**\n\nHas no walls."},
        "memory_files": [{"path": "/people/ines.md", "content": "---\nname: ines\n---\n- [stated] Is my sister"}],
    }
    barn = {"uuid": "p1", "name": "Barn", "docs": [{"uuid": "d", "filename": "a.md", "content": "Larch boards"}]}
    design = [
        {"uuid": role, "role": role, "content": {"content": "Glued", "contentBlocks": [{"type": "text", "text": role}]}}
        for role in ("user", "assistant")
    ]
    parts = {
        "conversations-000": {"conversations.json": [claude("c", "Trip", "Hi") | {"project_uuid": "p2"}]},
        "memories-000": {"memories/a1.json": memory},
        "projects-000": {"projects/p1.json": barn, "projects/p2.json": {"uuid": "p2", "name": "Hut"}},
        "projects-001": {},
        "design_chats-000": {"design_chats/d.json": {"uuid": "d", "project": {"name": "Logo"}, "messages": design}},
        "light_metadata-000": {"users.json": [{"uuid": "a1", "full_name": "Zoë"}]},
        "frames-000": {f"artifacts/{ROOT}/versions/1/SKILL.md": "- Not a fact"},
        "not_invented-000": {"a.json": {"b": 1}},
    }
    files = {"manifest-1.json": {"data_files": [{"filename": "memories-000.zip"}]}}
    if given == "unpacked":
        files |= {f"{part}/{name}": content for part in parts for name, content in parts[part].items()}
    else:
        files |= {f"{part}.zip": zipped(members) for part, members in parts.items()}
    folder = folder_of(tmp_path / "export", {"all.zip": zipped(files)} if given == "archive" else files)
    report = import_files(reader, sorted(folder.iterdir()) if given == "files" else folder)
    assert counts(report) == (3, 4, 3)
    assert transcripts(reader)["Logo"] == ["user", "assistant"]
    assert {(fact.text, fact.topic, fact.project) for fact in reader.facts.list()} == {
        ("Has a roof.", "State", "Barn"),
        ("Has no walls.", "State", "Hut"),
        ("Is my sister", "ines", None),
    }
    projects = {chat.name: chat.project for chat in reader.conversations.list()}
    assert projects == {"Trip": "Hut", "Barn: documents": "Barn", "Logo": None}
    assert reader.recall("larch", project="Barn")
    assert counts(import_files(reader, folder)) == (0, 0, 0)


def test_claudes_projects_stay_apart_without_their_names(reader):
    report = bring(reader, [{"project_memories": {"p1": "Is done.", "p2": "Is done."}}])
    assert sorted(fact.project for fact in reader.facts.list()) == ["p1", "p2"]
    assert any("go by their ids" in warning for warning in report.warnings)


def test_what_was_forgotten_of_claudes_memory_files_stays_gone(reader):
    export = {"memory_files": [{"path": "/a.md", "content": "- Rows\n- Swims", "updated_at": "2026-09-01T00:00:00Z"}]}
    bring(reader, export)
    reader.facts.forget(reader.facts.list()[0].id)
    bring(reader, export)
    assert fact_texts(reader) == ["Swims"]


def test_documents_and_waiting_facts_obey_forgetting_export_erasure_and_the_wall(tmp_path, open_memory):
    memory = open_memory(tmp_path / "memory.db", facts={"limit": 1})
    alice, bob = memory.caller("alice"), memory.caller("bob")
    project = {"uuid": "p", "name": "Barn", "docs": [{"uuid": "d", "content": "Keeps quokkas in the barn."}]}
    export = [project, {"conversations_memory": "- Rows\n- Keeps quokkas in the barn\n- Plays oboe"}]
    bring(alice, export)
    assert (bob.recall("quokkas", project="Barn"), list(bob.suggestions.list())) == ([], [])
    assert alice.recall("quokkas", project="Barn")
    alice.forget("Keeps quokkas in the barn")
    bring(bob, exported(alice))
    for caller in (alice, bob):
        assert [each.text for each in caller.suggestions.list()] == ["Plays oboe"]
        assert not caller.recall("quokkas", project="Barn")
        caller.erase()
    assert not any(word in file_bytes(tmp_path / "memory.db") for word in (b"quokkas", b"oboe"))


def test_what_has_no_text_in_chatgpts_export_is_reported_or_marked(reader):
    nodes = [
        node("a", "root", "user", "", content={"content_type": "user_editable_context", "user_profile": "I row"}),
        node("b", "a", "user", "", metadata={"attachments": [{"name": "a.pdf"}]}),
        node("c", "b", "assistant", "", content={"content_type": "not_invented_yet"}),
    ]
    (warning,) = bring(reader, [chatgpt_tree("c", "Trip", nodes)]).warnings
    assert warning.endswith("custom instructions (1); ChatGPT's messages of a kind that is not known (1).")
    assert transcripts(reader) == {"Trip": ["[file]"]}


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
    assert reader.recall("Bonn")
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
        "d": {"parentId": "b", "role": "assistant", "output": [{"type": "message", "content": [{"text": "Hot"}]}]},
    }
    export = [{"id": "w", "chat": {"title": "Lunch", "history": {"messages": messages, "currentId": "d"}}}]
    assert bring(reader, export).formats == ("open-webui",)
    assert transcripts(reader) == {"Lunch": ["Soup?", "Leek", "Hot"]}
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


@pytest.mark.parametrize(("name", "content"), [("manifest.json", {"name": "App"}), ("frames-000.zip", zipped({}))])
def test_an_exports_lesser_parts_alone_are_an_error(reader, tmp_path, name, content):
    for given in (folder_of(tmp_path / "given", {name: content}), tmp_path / "given" / name):
        with pytest.raises(InvalidInput, match=r"could be read|holds no"):
            import_files(reader, given)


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
