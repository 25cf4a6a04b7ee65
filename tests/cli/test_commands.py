import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from keepmind.cli.health import examine
from keepmind.cli.invocation import Invocation
from keepmind.cli.output import print_table
from tests.support.stores import assistant, output_of, python, user

HEAVY = """
import sys
from keepmind.cli import main
sys.argv = ["keepmind", "--help"]
try:
    main()
finally:
    print("loaded:", *({"numpy", "sqlalchemy", "pydantic", "onnxruntime", "fastapi", "httpx2"} & sys.modules.keys()))
"""


def test_help_loads_nothing_heavy():
    shown = output_of(python(HEAVY))
    assert "remember" in shown
    assert shown.endswith("loaded:")


def test_a_fact_from_remember_to_forget(cli):
    fact = json.loads(cli("remember", "Uses pnpm", "--topic", "Tools", "--reason", "said so", "--json").stdout)
    assert f"It resembles {fact['id']}" in cli("remember", "Uses pnpm at work").stdout
    cli("remember", "Uses bun", "--replace", fact["id"])
    rows = [line.split() for line in cli("facts").stdout.splitlines()]
    assert (rows[0], rows[1][0], rows[1][-3:]) == (
        ["ID", "UPDATED", "TOPIC", "FACT"],
        fact["id"],
        ["Tools", "Uses", "bun"],
    )
    assert "Uses pnpm (why: said so)" in cli("facts", "--history", fact["id"]).stdout
    assert json.loads(cli("--caller", "other", "--json", "facts").stdout) == []
    assert cli("forget", fact["id"]).stdout == f"Forgot {fact['id']}: Uses bun\n"
    assert [each["text"] for each in json.loads(cli("facts", "--json").stdout)] == ["Uses pnpm at work"]


def test_recall_and_conversations_on_either_database(cli, db, memory):
    hostile = "parcel [bold red]x[/] \x1b]0;title\x07\x1b[2J"
    memory.caller("owner").conversations.open("t-1", name="[link=x]delivery").append(
        [user(hostile), assistant("Sorry")]
    )
    recalled = cli("recall", "parcel", "--explain", "--db", db)
    assert r"parcel [bold red]x[/] \x1b]0;title\x07\x1b[2J" in recalled.stdout
    assert ("keywords +" in recalled.stdout, "recall.encoder is none" in recalled.stderr) == (True, True)
    assert json.loads(cli("recall", "parcel", "--json", "--db", db).stdout)[0]["message"]["content"] == hostile
    assert "[link=x]delivery" in cli("conversations", "--db", db).stdout
    transcript = cli("conversations", "t-1", "--db", db).stdout
    assert ("Sorry" in transcript, "\x1b" in transcript) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "env", "status", "cause"),
    [
        (["forget", "fact_none"], {}, 3, "no fact"),
        (["remember", ""], {}, 2, "empty"),
        (["remember", "x" * 2001], {}, 5, "2,000"),
        (["remember"], {}, 2, "Missing argument"),
        (["nonsense"], {}, 2, "No such command"),
        (["--db", "x.db"], {}, 2, "A command is missing"),
        (["facts", "--zzz"], {}, 2, "--zzz. See keepmind facts --help."),
        (["facts"], {"KEEPMIND_SERVER_CALLER_ACCESS": "chat"}, 2, "Write KEEPMIND_SERVER__CALLER_ACCESS,"),
        (["facts"], {"KEEPMIND_SERVER_DAILY_TOKENS_TOTAL": "9"}, 2, "Write KEEPMIND_SERVER__DAILY_TOKENS__TOTAL,"),
        (["sync", "memory.example.com", "--token", "eyJa.b.c"], {}, 2, "not a remote"),
        (["facts", "--config", "none.toml"], {}, 2, "none.toml"),
        (["facts"], {"KEEPMIND_FACTS__LIMT": "3"}, 2, "facts.limt"),
        (["doctor", "--db", "notes.txt"], {}, 6, "not a keepmind database"),
    ],
)
def test_an_error_is_one_line_and_an_exit_code(cli, tmp_path, arguments, env, status, cause):
    (tmp_path / "notes.txt").write_text("Dear diary\n" * 100)
    result = cli(*arguments, env=env)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert cause in result.stderr


def test_settings_come_from_the_file_and_variables_win(cli, tmp_path):
    (tmp_path / "keepmind.toml").write_text("[facts]\nlimit = 1\n")
    in_folder = {"KEEPMIND_CONFIG": None}
    cli("remember", "Uses pnpm", env=in_folder)
    assert (
        json.loads(cli("remember", "Drinks tea", "--json", env=in_folder).stderr)["error"]["code"] == "limit_exceeded"
    )
    assert cli("remember", "Drinks tea", env={**in_folder, "KEEPMIND_FACTS__LIMIT": "2"}).returncode == 0


def test_doctor_reports_and_vacuums(cli, tmp_path, open_memory):
    with open_memory(tmp_path / "cli.db") as memory:
        memory.caller("gone").conversations.open().append([user("word " * 200)] * 500)
        memory.caller("gone").erase()
        memory.caller("owner").facts.add("Uses pnpm")
    before = (tmp_path / "cli.db").stat().st_size
    (tmp_path / "cli.db").chmod(0o644)
    result = cli("doctor", "--json", "--vacuum", env={"KEEPMIND_RECALL__ENCODER": "./nowhere"})
    statuses = {check["name"]: check["status"] for check in json.loads(result.stdout)}
    assert (result.returncode, statuses["store"], statuses["privacy"], statuses["encoder"]) == (
        0,
        "ok",
        "warning",
        "warning",
    )
    assert (tmp_path / "cli.db").stat().st_size < before / 2
    assert "Uses pnpm" in cli("facts").stdout


def test_variables_that_only_resemble_settings_are_left_alone(monkeypatch, open_memory, tmp_path):
    for name in ("SERVER_PORT", "TOKEN", "FACTS_LIMIT", "FACTS__LIMIT"):
        monkeypatch.setenv(f"KEEPMIND_{name}", "7")
    assert open_memory(tmp_path / "m.db").settings.facts.limit == 7


@pytest.mark.parametrize(
    ("settings", "name", "status", "cause"),
    [
        ({}, "model", "ok", "memory-only"),
        ({"model": {"name": "llama3.2"}}, "model", "failed", "ollama:NAME"),
        ({"models": {"own": {"name": "openai-compatible:x"}}}, "model", "failed", "models.own.base_url"),
        ({"models": {"own": {"name": "anthropic:x"}}}, "models.own", "warning", "ANTHROPIC_API_KEY"),
        ({"tools": {"mcp": {"files": {"command": "./nowhere"}}}}, "tools.mcp.files", "warning", "./nowhere"),
        ({"tools": {"disabled": ["forget_facts"]}}, "tools", "warning", "Did you mean forget_fact?"),
        ({"server": {"wallet": {"enabled": True}}}, "wallet", "failed", "extra"),
    ],
)
def test_doctor_finds_what_chat_or_serve_would_refuse(
    open_memory, tmp_path, monkeypatch, settings, name, status, cause
):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.setitem(sys.modules, "eth_account", None)
    checks = {check.name: check for check in examine(open_memory(tmp_path / "m.db", **settings).caller("a"), None)}
    assert checks[name].status == status
    assert cause in checks[name].detail


def test_doctor_fails_on_a_setting_as_invalid_input(cli):
    assert cli("doctor", env={"KEEPMIND_MODEL__NAME": "llama3.2"}).returncode == 2


@pytest.mark.parametrize("command", ["backup", "export"])
@pytest.mark.parametrize("store", [[], ["--db", "sqlite:///typo.db"]])
def test_a_store_that_is_not_there_does_not_replace_a_good_copy(cli, tmp_path, command, store):
    (tmp_path / "copy").write_text("yesterday's")
    result = cli(command, "copy", *store)
    assert (result.returncode, "There is no store" in result.stderr) == (3, True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("copy", "yesterday's")]


def test_a_suggested_command_reaches_the_same_store_and_caller(cli, tmp_path, open_memory):
    def suggested(result):
        return shlex.split(result.stderr.rpartition(": keepmind ")[2])

    where = ("--db", "my store.db", "--caller", "alice")
    cli(*suggested(cli("chat", "--conversation", "a b", *where, input="hello\n")), input="again\n")
    alice = open_memory(tmp_path / "my store.db").caller("alice")
    assert [m.text for m in alice.conversations.get("a b").messages() if m.role == "user"] == ["hello", "again"]

    editor = {"VISUAL": "sh -c 'echo - Uses vim >> \"$0\"'", "XDG_DATA_HOME": str(tmp_path)}
    cli(*suggested(cli("edit", "--preview", *where, env=editor)), env=editor)
    assert [fact.text for fact in alice.facts.list()] == ["Uses vim"]

    alice.disable_memory()
    cli(*suggested(cli("facts", *where)))
    assert alice.memory_enabled
    assert Invocation("postgresql://me:secret@host/name").command("sync") == "keepmind sync --db URL"


@pytest.mark.parametrize(
    ("given", "serves"),
    [
        ("", True),
        ("--port 0", True),
        ("--no-link", True),
        ("--config examples/device.toml", True),
        ("--db facts --json --workers=2", True),
        ("--db", True),
        ("facts", False),
        ("--db x.db --caller=a facts", False),
        ("--help", False),
    ],
)
def test_the_start_script_serves_unless_a_command_is_named(tmp_path, given, serves):
    for name, code in (("scripts/environment", ""), (".venv/bin/keepmind", 'echo "$@"')):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{code}\n")
        (tmp_path / name).chmod(0o755)
    start = shutil.copy(Path(__file__).parents[2] / "scripts" / "start", tmp_path / "scripts")
    ran = subprocess.run([start, *given.split()], capture_output=True, text=True, check=True)
    assert ran.stdout.split() == ["serve"] * serves + given.split()


def test_a_long_id_does_not_push_the_text_off_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_table(("SCORE", "CONVERSATION", "EXCERPT"), [("1.25", "x" * 72, "The parcel is damaged")], wrapped="EXCERPT")
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("1.25", "x" * 72, "The parcel is damaged"))


def test_a_time_is_read_in_the_zone_that_it_is_shown_in(cli, tmp_path, open_memory):
    chat = open_memory(tmp_path / "cli.db").caller("owner").conversations.open()
    chat.append([user("a walrus", timestamp="2026-03-01T20:00:00Z")])
    shown = cli("recall", "walrus", "--since", "2026-03-02", "--until", "2026-03-02 05:00", env={"TZ": "JST-9"})
    assert "2026-03-02 05:00" in shown.stdout


def test_a_search_lists_every_matching_fact_and_a_preview_forgets_none(cli, tmp_path, open_memory):
    owner = open_memory(tmp_path / "cli.db").caller("owner")
    owner.conversations.open().append([user("My word is zebraquartz")])
    saved = [owner.facts.add(f"Word {name}") for name in ("zebraquartz", *range(11))]
    assert "user: My word is zebraquartz" in cli("forget", saved[0].id, "--with-sources", "--preview").stdout
    assert len(json.loads(cli("facts", "word", "--json").stdout)) == 12
