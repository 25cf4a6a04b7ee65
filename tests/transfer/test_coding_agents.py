"""The transcripts of Claude Code, Codex and Cursor."""

import json
import re
import subprocess
import uuid
from datetime import UTC, datetime

import pytest

from keepmind import InvalidInput, Settings
from keepmind.transfer import import_files
from keepmind.transfer.readers import jsonstream
from tests.support.exports import bring, counts, fact_texts, json_lines, transcripts, upload
from tests.support.stores import assistant, file_bytes, user

SESSION = "0b9f6c1e-52aa-4c0d-9d3e-7f1a2b3c4d5e"
KEY = "ghp_" + "Zq8Lm2Xv" * 4


def text(words):
    return {"type": "text", "text": words}


def line(role, content, reply=None, **more):
    return {"type": role, "message": {"role": role, "content": content, "id": reply}, **more}


def claude_code(*lines, cwd="/work/shop", session=SESSION):
    common = {"sessionId": session, "cwd": str(cwd), "timestamp": "2026-05-04T09:00:00.000Z"}
    return json_lines({"type": "not-invented-yet"}, *(common | {"uuid": f"u{n}"} | x for n, x in enumerate(lines)))


def turns(*said):
    return [line(("user", "assistant")[n % 2], [text(words)]) for n, words in enumerate(said)]


def codex(*said, cwd="/work/shop", shapes=("old",)):
    lines = [("session_meta", {"id": SESSION, "cwd": str(cwd)})]
    for n, words in enumerate(said):
        who = ("User", "Agent")[n % 2]
        item = {"type": f"{who}Message", "content": [{"type": ("text", "Text")[n % 2], "text": words}]}
        events = {"old": {"type": f"{who.lower()}_message", "message": words}}
        events["new"] = {"type": "item_completed", "item": item}
        lines += [("response_item", {"type": "message", "role": "user", "content": [text(f"<context> {words}")]})]
        lines += [*(("event_msg", events[shape]) for shape in shapes), ("event_msg", {"type": "token_count"})]
    return json_lines(*({"timestamp": "2026-05-04T09:00:00Z", "type": kind, "payload": x} for kind, x in lines))


def cursor(*said):
    return json_lines(
        *({"role": ("user", "assistant")[n % 2], "message": {"content": [text(x)]}} for n, x in enumerate(said))
    )


def said_in(caller):
    return [message.text for message in caller.conversations.get(SESSION).messages()]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


def repository(path):
    (path / "src").mkdir(parents=True)
    git(path, "init")
    git(path, "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "--allow-empty", "-m", "Start")
    return path


def git(path, *arguments):
    subprocess.run(["git", "-C", path, *arguments], check=True, capture_output=True)


def test_claude_code_gives_only_prompts_and_replies(alice):
    flags = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
    starts = ("<command-name>/clear", "<local-command-stdout>", "<bash-input>ls", "[Request interrupted by user]")
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "And the docs"}
    content = claude_code(
        {"type": "summary", "summary": "Another file's name"},
        *(line("user", "Not said", **{flag: True}) for flag in flags),
        *(line("user", start) for start in starts),
        line("user", "This session is being continued from a previous conversation. Summary: …"),
        line("user", "Another agent's words", origin={"kind": "peer"}),
        {"type": "attachment", "attachment": queued | {"origin": {"kind": "peer"}}},
        {"type": "attachment", "attachment": {"type": "hook_additional_context", "content": ["A hook's words"]}},
        line("user", [text("<ide_opened_file>cart.py</ide_opened_file>"), text("Fix the cart")]),
        line("assistant", [{"type": "thinking", "thinking": "Hm"}], "m1"),
        line("assistant", [text("Looking.")], "m1"),
        line("assistant", [{"type": "tool_use", "name": "Read", "input": {}}], "m1"),
        line("user", [{"type": "tool_result", "content": "def cart"}]),
        line("assistant", [text("It rounds twice.")], "m1"),
        {"type": "attachment", "attachment": queued},
        line("assistant", [text("Fixed.")], "m2"),
    )
    report = bring(alice, content)
    assert (report.formats, report.skipped) == (("claude-code",), ())
    assert report.warnings == (
        "Left out: slash and shell commands (2); coding agents' tool calls and their output (1).",
    )
    assert transcripts(alice) == {
        "Fix the cart": ["Fix the cart", "Looking.\n\nIt rounds twice.", "And the docs", "Fixed."]
    }
    again = bring(alice, content)
    assert (counts(again), again.already_there) == ((0, 0, 0), 4)


def test_the_persons_title_wins_over_the_agents(alice):
    titles = [{"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "Its"}]
    bring(alice, claude_code(*turns("Hi"), *titles))
    bring(alice, claude_code(*turns("Hi"), titles[1], session="other"))
    assert sorted(transcripts(alice)) == ["Its", "Mine"]


@pytest.mark.parametrize("shapes", [["old"], ["new"], ["new", "old"]])
def test_codex_gives_each_text_once(alice, shapes):
    prompt = "# Context from my IDE setup:\n## My request for Codex:\nno\n## My request for Codex:\nFix it\n"
    bring(alice, codex(prompt, "Done", shapes=shapes))
    assert counts(bring(alice, codex(prompt, "Done", "Fix it", "Done", shapes=shapes))) == (0, 2, 0)
    assert said_in(alice) == ["Fix it", "Done"] * 2


@pytest.mark.parametrize("wrapped", [False, True])
def test_early_codex_has_no_events_and_is_masked_and_excluded_all_the_same(tmp_path, open_memory, wrapped):
    def transcript(cwd):
        context = [f"<environment_context>\n<cwd>{cwd}</cwd>\n</environment_context>", "# AGENTS.md instructions for /"]
        said = [("user", context), ("user", [f"Use {KEY}"]), ("developer", ["A hook's words"]), ("assistant", ["Done"])]
        head = {"id": SESSION, "timestamp": "2025-08-01T09:00:00Z", "instructions": None}
        items = [{"type": "message", "role": role, "content": list(map(text, words))} for role, words in said]
        if not wrapped:
            return json_lines(head, {"record_type": "state"}, *items)
        lines = [("session_meta", head), *(("response_item", item) for item in items)]
        return json_lines(*({"timestamp": head["timestamp"], "type": kind, "payload": x} for kind, x in lines))

    alice = open_memory(tmp_path / "memory.db", coding={"exclude": ["/client"]}).caller("alice")
    assert counts(bring(alice, transcript("/client"))) == (0, 0, 0)
    bring(alice, transcript("/shop"))
    chat = alice.conversations.get(SESSION)
    assert (said_in(alice), chat.project, chat.messages()[1].timestamp.year) == (
        ["Use [secret]", "Done"],
        "/shop",
        2025,
    )


def test_codex_shows_a_plan_as_a_reply(alice):
    plan = {"type": "event_msg", "payload": {"type": "item_completed", "item": {"type": "Plan", "text": "1. Test"}}}
    bring(alice, codex("Plan it") + json_lines(plan))
    assert said_in(alice) == ["Plan it", "1. Test"]


def test_cursors_own_prompts_are_left_out_and_its_times_are_kept(alice):
    stamp = "<timestamp>Monday, May 4, 2026, 8:51 PM (UTC+8)</timestamp>\n"
    notice = "<user_query>Briefly inform the user about the task result.</user_query>"
    bring(alice, cursor(f"{stamp}<user_query>Fix it</user_query>", "Done", notice, "Built", "<user_info>x</user_info>"))
    assert transcripts(alice) == {"Fix it": ["Fix it", "Done", "Built"]}
    times = {each.timestamp for each in alice.conversations.list()[0].messages()}
    assert times == {datetime(2026, 5, 4, 12, 51, tzinfo=UTC)}


@pytest.mark.parametrize("name", [f"{SESSION}.jsonl", "copy.jsonl"])
def test_cursor_grows_without_ids(alice, name):
    prompt = "<attached_files>cart.py</attached_files>\n<user_query>\nFix it\n</user_query>"
    assert bring(alice, cursor(prompt, "Done"), name).formats == ("cursor",)
    assert counts(bring(alice, cursor(prompt, "Done", "Thanks"), name)) == (0, 1, 0)
    assert transcripts(alice) == {"Fix it": ["Fix it", "Done", "Thanks"]}


@pytest.mark.parametrize("transcript", [lambda *said: claude_code(*turns(*said)), codex, cursor])
def test_keys_and_our_own_text_are_never_stored(tmp_path, open_memory, transcript):
    memory = open_memory(tmp_path / "memory.db")
    memory.caller("bob").facts.add("Uses pnpm")
    briefing, alice = memory.caller("bob").briefing("pnpm").text, memory.caller("alice")
    bring(alice, transcript(f"{briefing}\nUse {KEY}", f"I used {KEY}."))
    assert transcripts(alice) == {"Use [secret]": ["Use [secret]", "I used [secret]."]}
    assert KEY[:12].encode() not in file_bytes(tmp_path / "memory.db")


def test_forgetting_reaches_a_name_that_was_made_from_a_prompt(alice):
    bring(alice, codex("I am allergic to peanuts", "Noted"))
    alice.forget("I am allergic to peanuts")
    assert "peanuts" not in (alice.conversations.get(SESSION).name or "")


def test_a_name_goes_with_the_prompt_that_it_quotes(alice):
    bring(alice, codex("My  salary is low. " * 9, "Noted", "Thanks"))
    chat = alice.conversations.get(SESSION)
    chat.delete_message(chat.messages()[2].id)
    assert alice.conversations.get(SESSION).name.startswith("My salary")
    chat.delete_message(chat.messages()[0].id)
    assert alice.conversations.get(SESSION).name is None


def test_a_line_that_is_too_large_or_deep_costs_only_itself(alice, monkeypatch):
    monkeypatch.setattr(jsonstream, "ENTRY_CHARS", 1024**2)
    outputs = ("x" * 3 * 1024**2, json.loads("[" * 70 + "]" * 70))
    results = [line("user", [{"type": "tool_result", "content": output}]) for output in outputs]
    report = bring(alice, claude_code(*turns("Hi"), *results, line("assistant", "Hello")))
    assert said_in(alice) == ["Hi", "Hello"]
    assert [each.where for each in report.skipped] == ["upload, line 3", "upload, line 4"]


def test_a_first_line_may_be_cut_too(alice):
    assert "not whole yet" in bring(alice, codex()[:30], f"rollout-{SESSION}.jsonl").skipped[0].reason


def test_a_last_line_may_be_cut_anywhere(tmp_path, open_memory):
    alice = open_memory(tmp_path / "memory.db").caller("alice")
    last = json.dumps(line("assistant", "Grüße", sessionId=SESSION, isMeta=False), ensure_ascii=False).encode()
    for size in range(1, len(last)):
        assert bring(alice, claude_code(*turns("Hi")).encode() + last[:size], dry_run=True).messages == 1


def test_a_reply_that_was_half_written_is_finished(alice):
    lines = [*turns("Hi"), line("assistant", "One", "m1"), line("assistant", "Two", "m1")]
    bring(alice, claude_code(*lines[:2]))
    bring(alice, claude_code(*lines))
    assert said_in(alice) == ["Hi", "One", "Two"]


def test_the_project_is_the_repository(alice, tmp_path):
    shop, namesake = repository(tmp_path / "a/shop"), repository(tmp_path / "b/shop")
    git(shop, "worktree", "add", tmp_path / "fix")
    long = tmp_path / ("x" * 200) / ("y" * 200)
    folders = [shop, shop / "src", shop / "deleted", tmp_path / "fix", namesake, tmp_path / "plain", "C:\\shop", long]
    for n, folder in enumerate(folders):
        write(tmp_path / f"logs/{n}.jsonl", claude_code(*turns("Hi"), cwd=folder, session=f"s{n}"))
    import_files(alice, tmp_path / "logs")
    projects = [alice.conversations.get(f"s{n}").project for n in range(len(folders))]
    assert projects[:-1] == [*[str(shop)] * 4, str(namesake), str(tmp_path / "plain"), "C:\\shop"]
    assert len(projects[-1]) == 256

    bring(alice, codex("Hi", cwd=shop / "src"))
    assert alice.conversations.get(SESSION).project == str(shop / "src"), "an upload does not probe the disk"


def test_an_agents_whole_folder_with_one_repository_excluded(tmp_path, open_memory):
    shop, client = repository(tmp_path / "my.shop"), repository(tmp_path / "client")
    git(client, "worktree", "add", tmp_path / "fix")
    alice = open_memory(tmp_path / "memory.db", coding={"exclude": [str(client)]}).caller("alice")
    for n, folder in enumerate([shop, client / "src", tmp_path / "fix"]):
        name, word = re.sub(r"\W", "-", str(folder)), "Quokka" if n else "Cart"
        kept = tmp_path / ".claude/projects" / name
        wandering = line("user", "Quokka", cwd=str(client))
        write(kept / f"{n}.jsonl", claude_code(*turns(word), wandering, cwd=folder, session=f"s{n}"))
        write(kept / "memory/note.md", f"{word} is slow.")
        write(kept / f"{SESSION}/tool-results/1.txt", "Quokka")
        write(kept / "empty.jsonl", "")
        write(tmp_path / f".cursor/projects/{name[1:]}/agent-transcripts/{n}/{n}.jsonl", cursor(word))
        write(tmp_path / f".cursor/projects/{name[1:]}/terminals/1.txt", "Quokka")
    write(tmp_path / ".claude/plugins/README.md", "Quokka")
    report = import_files(alice, [tmp_path / ".claude", tmp_path / ".cursor/projects"])
    assert counts(report) == (2, 2, 1)
    assert {each.project for each in (*alice.conversations.list(), *alice.facts.list())} == {str(shop)}
    assert sum("coding.exclude" in each.reason for each in report.skipped) == 7
    assert b"Quokka" not in file_bytes(tmp_path / "memory.db")


def test_what_a_session_said_in_another_repository_stays_there(alice, tmp_path):
    shop, blog = repository(tmp_path / "shop"), repository(tmp_path / "blog")
    lines = [line("user", folder.name, cwd=str(folder)) for folder in (shop, blog, shop / "src")]
    write(tmp_path / "s.jsonl", claude_code(*lines))
    import_files(alice, tmp_path / "s.jsonl")
    said = {chat.project: [each.text for each in chat.messages()] for chat in alice.conversations.list()}
    assert said == {str(shop): ["shop", "src"], str(blog): ["blog"]}


def test_what_was_forgotten_of_an_agents_note_stays_gone_while_the_note_is_unchanged(alice, tmp_path):
    write(note := tmp_path / "projects/-gone-shop/memory/note.md", "- The cart is slow\n- Uses vim\n")
    import_files(alice, tmp_path / "projects")
    alice.facts.forget(alice.facts.list()[0].id)
    assert "forgotten since" in import_files(alice, tmp_path / "projects").skipped[0].reason
    write(note, "- Uses vim\n- Uses bun\n")
    import_files(alice, tmp_path / "projects")
    assert fact_texts(alice) == ["Uses vim", "Uses bun"]


def test_notes_join_the_transcripts_of_a_folder_that_is_gone(alice, tmp_path):
    write(tmp_path / "projects/-gone-shop/memory/note.md", "The cart is slow.")
    write(tmp_path / "projects/-gone-shop/s.jsonl", claude_code(*turns("Hi"), cwd="/gone/shop"))
    import_files(alice, tmp_path / "projects")
    assert alice.facts.list()[0].project == alice.conversations.get(SESSION).project == "/gone/shop"


def test_an_excluded_folder_needs_its_whole_path():
    with pytest.raises(InvalidInput, match=r"coding\.exclude.*whole path"):
        Settings(coding={"exclude": ["client"]})


@pytest.mark.parametrize("content", ["", json_lines({"type": "summary", "summary": "Cart", "leafUuid": "u1"})])
def test_a_session_in_which_nothing_was_said_is_no_error(alice, content):
    assert counts(bring(alice, content, "s.jsonl")) == (0, 0, 0)


@pytest.mark.parametrize("transcript", [lambda *said: claude_code(*turns(*said)), codex])
def test_turns_that_a_hook_recorded_are_not_doubled(alice, transcript):
    said = ["go", "One", "go", "Two\n\nlines", "go", "Three", "go", "Four"]
    chat = alice.conversations.open(SESSION)
    chat.append([user("go"), assistant("One")])
    rehearsed, report = bring(alice, transcript(*said[:4]), dry_run=True), bring(alice, transcript(*said[:4]))
    assert (counts(rehearsed), counts(report), report.already_there) == ((0, 2, 0), (0, 2, 0), 2)
    chat.append([user("go"), assistant("Three\n")])
    assert counts(bring(alice, transcript(*said))) == (0, 2, 0)
    assert counts(bring(alice, transcript(*said))) == (0, 0, 0)
    assert [words.strip() for words in said_in(alice)] == said


@pytest.mark.parametrize("erased", [[0], [1, 2], [3], [0, 1, 2, 3]])
def test_what_was_erased_from_a_hooks_turns_stays_gone(alice, erased):
    chat = alice.conversations.open(SESSION)
    stored = chat.append([user("a"), assistant("b"), user("c"), assistant("d")])
    for at in erased:
        chat.delete_message(stored[at].id)
    assert "erased since" in bring(alice, codex(*"abcdef")).skipped[0].reason
    bring(alice, codex(*"abcdefgh"))
    assert said_in(alice) == [words for at, words in enumerate("abcdefgh") if at not in erased]


def test_repeated_words_are_told_apart_by_their_time(alice):
    alice.conversations.open(SESSION).append([user("go") | {"timestamp": "2026-05-04T10:00:01Z"}])
    bring(alice, claude_code(*turns("go", "One"), line("user", "go", timestamp="2026-05-04T10:00:00Z")))
    assert sorted(each.timestamp.hour for each in alice.conversations.get(SESSION).messages()) == [9, 9, 10]


@pytest.mark.parametrize("with_sources", [None, False, True])
def test_remarks_that_no_hook_recorded_come_in_unless_something_was_forgotten(alice, with_sources):
    said = ["I am allergic to peanuts", "As you are allergic to peanuts, I will look.", "Here is a soup."]
    alice.conversations.open(SESSION).append([user(said[0]), assistant(said[2])])
    if with_sources is not None:
        alice.forget(said[0], with_sources=with_sources)
    before = said_in(alice)
    lines = [*turns(*said[:2]), line("assistant", said[2]), *turns("Thanks"), {"type": "ai-title", "aiTitle": "Nuts"}]
    for _ in range(2):
        bring(alice, claude_code(*lines))
    assert said_in(alice) == [*before, *([said[1]] if with_sources is None else []), "Thanks"]
    assert alice.conversations.get(SESSION).name == ("Nuts" if with_sources is None else None)


def parent_and_fork():
    lines = [each | {"uuid": str(uuid.UUID(int=n))} for n, each in enumerate(turns(*"abcdef"))]
    return upload(claude_code(*lines[:4])), upload(claude_code(*lines[:2], lines[4], session="fork"))


@pytest.mark.parametrize("at_once", [True, False])
def test_a_fork_does_not_double_its_history(alice, at_once):
    files = parent_and_fork()
    for given in [files, files] if at_once else [*files, files]:
        import_files(alice, given)
    assert sorted(words for said in transcripts(alice).values() for words in said) == [*"abcde"]


def test_a_fork_does_not_bring_back_what_was_erased_from_its_parent(alice):
    chat = alice.conversations.open(SESSION)
    chat.delete_message(chat.append([user("a"), assistant("b"), user("c"), assistant("d")])[0].id)
    report = import_files(alice, reversed(parent_and_fork()))
    assert transcripts(alice) == {None: [*"bcd"], "e": ["e"]}
    assert "It is a fork" in report.skipped[0].reason


def test_a_recorded_session_that_was_deleted_stays_gone(alice):
    chat = alice.conversations.open(SESSION)
    chat.record([user("a"), assistant("b")])
    chat.delete()
    assert "deleted since" in bring(alice, codex("a", "b")).skipped[0].reason
    assert transcripts(alice) == {}
