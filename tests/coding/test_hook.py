"""What `keepmind hook` tells an agent, and what it keeps."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from keepmind.transfer import export_text, import_files
from tests.support.coding_agents import git, repository

DECISION = "We keep invoices in the ledger_v2 table, because the old one has no currency column."
QUESTION = "Which table has the invoices?"


def said(caller, id):
    return [(message.role, message.text) for message in caller.conversations.get(id).messages()]


def transcript(path, session, folder, *turns):
    lines = [
        {
            "type": role,
            "uuid": f"{number}-{role}",
            "sessionId": session,
            "cwd": str(turn[2] if turn[2:] else folder),
            "message": {"role": role, "content": text},
        }
        for number, turn in enumerate(turns)
        for role, text in zip(("user", "assistant"), turn, strict=False)
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_a_turn_reaches_the_next_session_and_no_other_caller(hooks, db, memory, shop):
    hooks.db, owner = db, memory.caller("owner")
    owner.facts.add("Prefers tabs")
    owner.facts.add("Uses pnpm", project=str(shop))
    owner.facts.add("Uses cargo", project="/elsewhere")
    opening = hooks.start("one")
    assert ("Prefers tabs" in opening, "Uses pnpm" in opening, "cargo" in opening) == (True, True, False)
    assert hooks.turn("one", DECISION, "Noted.") == ""
    assert said(owner, "one") == [("user", DECISION), ("assistant", "Noted.")]
    assert "ledger_v2" in hooks.prompt("two", QUESTION)

    hooks.env["KEEPMIND_CALLER"] = "bob"
    assert hooks.start("one") + hooks.prompt("one", QUESTION) == ""
    assert said(memory.caller("bob"), "one") == [("user", QUESTION)]


def test_a_project_is_a_repository_with_its_subfolders_and_worktrees(hooks, shop, tmp_path):
    (shop / "src").mkdir()
    git(shop, "worktree", "add", tmp_path / "fix")
    (tmp_path / "plain").mkdir()
    hooks.turn("one", DECISION, folder=shop / "src")
    for folder in (shop, tmp_path / "fix"):
        assert "ledger_v2" in hooks.prompt(folder.name, QUESTION, folder)
    for number, folder in enumerate((repository(tmp_path / "other" / "shop"), tmp_path / "plain", shop.parent)):
        assert hooks.prompt(f"far-{number}", QUESTION, folder) == ""


def test_a_session_that_moves_keeps_the_projects_apart_also_when_imported(hooks, owner, shop, tmp_path):
    blog = repository(tmp_path.resolve() / "blog")
    turns = [("Hello", "Hi.", shop), (DECISION, "Noted.", blog)]
    for turn in turns:
        hooks.turn("one", *turn)
    assert import_files(owner, transcript(tmp_path / "one.jsonl", "one", shop, *turns)).messages == 0
    assert "ledger_v2" not in hooks.prompt("two", QUESTION, shop)
    assert "ledger_v2" in hooks.prompt("three", QUESTION, blog)


def test_what_the_window_holds_is_sent_again_only_once_it_is_emptied(hooks, owner):
    owner.facts.add("Prefers tabs")
    hooks.turn("one", DECISION)
    hooks.start("two")
    first = hooks.turn("two", QUESTION, "Invoices are archived to the coldstore table each year.")
    assert ("ledger_v2" in first, "Prefers tabs" in first) == (True, False)
    assert hooks.turn("two", QUESTION) + hooks.start("two", "resume") == ""

    assert "Prefers tabs" in hooks.start("two", "compact")
    again = hooks.prompt("two", "Which table has the invoices, and where are they archived?")
    assert ("ledger_v2" in again, "coldstore" in again, "Prefers tabs" in again) == (True, True, False)


def test_the_agent_learns_of_facts_that_change_or_go(hooks, owner):
    changing, going = owner.facts.add("Uses pnpm"), owner.facts.add("Lives in Trondheim")
    hooks.start("one")
    owner.facts.update(changing.id, "Uses bun")
    owner.facts.forget(going.id)
    told = hooks.turn("one", "Carry on")
    assert ("Uses bun" in told, f"[{going.id}] These facts were forgotten" in told) == (True, True)
    assert "Trondheim" not in told
    assert hooks.prompt("one", "And now?") == ""


def test_an_answer_is_short_enough_for_the_agent_to_take_whole(hooks, local):
    facts = local(facts={"limit": 0}).caller("owner").facts
    for number in range(150):
        facts.add(f"Правило {number}: перед выпуском обязательно проверить все миграции базы данных")
    hooks.env["KEEPMIND_CODING__BRIEFING_TOKENS"] = "20000"
    opening = hooks.start("one")
    assert (7_000 < len(opening.encode()) <= 10_000, opening.endswith("</keepmind-facts>")) == (True, True)


def test_only_the_words_are_kept_and_secrets_are_masked(hooks, owner, tmp_path):
    key = "sk-proj-" + "a1B2c3D4e5" * 5
    owner.facts.add("Prefers tabs")
    ours = hooks.start("one")
    hooks.turn("one", f"<ide_selection>x = 1</ide_selection>\n{ours}\nDeploy with {key}", f"{ours}\nI used {key}")
    hooks.turn("one", "<task-notification>The build is done</task-notification>", "The build passed.")
    hooks.send("UserPromptSubmit", "one", prompt="Search the code", agent_id="helper")
    hooks.send("PreToolUse", "one")
    assert [text for _, text in said(owner, "one")] == ["Deploy with [secret]", "I used [secret]", "The build passed."]
    assert all(key.encode() not in file.read_bytes() for file in tmp_path.glob("local.db*"))


def test_a_session_that_was_in_an_excluded_folder_is_neither_told_nor_kept(hooks, owner, shop, tmp_path):
    owner.facts.add("Prefers tabs")
    hooks.env["KEEPMIND_CODING__EXCLUDE"] = json.dumps([str(shop.parent)])
    assert hooks.start("one") + hooks.turn("one", DECISION) + hooks.turn("one", DECISION, folder=tmp_path) == ""
    assert not owner.conversations.list()
    assert "Prefers tabs" in hooks.start("two", folder=tmp_path)


def test_with_memory_off_nothing_is_told_or_kept(hooks, owner):
    hooks.turn("one", DECISION)
    owner.disable_memory()
    assert hooks.turn("two", QUESTION) == ""
    assert [chat.id for chat in owner.conversations.list()] == ["one"]


def test_the_reply_that_confirms_a_forget_does_not_bring_it_back(hooks, owner):
    fact = owner.facts.add("The release is codenamed Pangolin")
    hooks.prompt("one", "Drop what you know of its name")
    owner.facts.forget(fact.id)
    hooks.stop("one", "I no longer know that the release is codenamed Pangolin.")
    hooks.turn("one", "Our staging host is otter.internal. Forget that again.")
    owner.forget("The staging host is otter.internal")
    told = hooks.prompt("two", "What is the release codenamed, and what is the staging host?")
    assert ("Pangolin" in told, "otter" in told) == (False, False)
    assert [message.withheld for message in owner.conversations.get("one").messages()] == [False, True, True, False]


def test_a_name_made_from_a_prompt_is_forgotten_with_it(hooks, owner):
    hooks.turn("one", "My locker code is 4471")
    assert owner.conversations.get("one").name == "My locker code is 4471"
    owner.forget("Locker code is 4471")
    assert owner.conversations.get("one").name is None


def test_an_import_adds_only_what_the_hook_did_not_record(hooks, owner, shop, tmp_path):
    turns = [(DECISION, "Noted."), ("My locker code is 4471", "Good."), ("Run the tests", "They pass.")]
    for turn in turns[:2]:
        hooks.turn("one", *turn)
    chat = owner.conversations.get("one")
    chat.delete_message(chat.messages()[2].id)
    assert import_files(owner, transcript(tmp_path / "one.jsonl", "one", shop, *turns)).messages == 2
    assert [text for _, text in said(owner, "one")] == [DECISION, "Noted.", "Good.", "Run the tests", "They pass."]


def test_a_prompt_that_was_missed_is_read_from_the_transcript_once(hooks, owner, shop, tmp_path):
    path = transcript(tmp_path / "one.jsonl", "one", shop, ("Earlier", "Yes."), (DECISION,))
    for _ in range(2):
        hooks.stop("one", "Noted.", transcript_path=str(path))
    assert said(owner, "one") == [("user", DECISION), ("assistant", "Noted.")]


def test_an_export_has_the_turns_and_erasure_leaves_nothing(hooks, owner, tmp_path):
    hooks.turn("session-7391", DECISION)
    assert "ledger_v2" in "".join(export_text(owner))
    owner.erase()
    left = b"".join(file.read_bytes() for file in tmp_path.glob("local.db*"))
    assert (b"ledger_v2" in left, b"session-7391" in left) == (False, False)


def test_several_agents_run_it_at_once(hooks, db, open_memory):
    hooks.db = db
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: hooks.turn(f"s{number}", f"Task {number}", f"Done {number}"), range(4)))
    owner = open_memory(db).caller("owner")
    for number in range(4):
        assert said(owner, f"s{number}") == [("user", f"Task {number}"), ("assistant", f"Done {number}")]


def test_a_repository_configures_nothing(hooks, owner, shop):
    owner.facts.add("Prefers tabs")
    (shop / "keepmind.toml").write_text('caller = "mallory"\n')
    assert "Prefers tabs" in hooks.start("one")


def test_with_the_encoder_it_finds_by_meaning_and_leaves_no_backlog(hooks, local):
    memory = local(recall={})
    assert memory.encoders.get()
    hooks.env = {}
    hooks.turn("one", "Our nightly job keeps crashing because it runs out of RAM.", "I raised the limit to 8 GB.")
    assert memory.backlog.sizes() == {}
    assert "runs out of RAM" in hooks.prompt("two", "Why did the scheduled task die? Was it memory?")


def test_without_the_download_it_matches_keywords_and_fetches_nothing(hooks, tmp_path):
    hooks.env = {"HF_HOME": str(tmp_path / "hub")}
    hooks.turn("one", DECISION)
    assert "ledger_v2" in hooks.prompt("two", QUESTION)
    assert not list(Path(hooks.env["HF_HOME"]).rglob("*.json"))
