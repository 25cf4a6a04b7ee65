import json

import pytest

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
