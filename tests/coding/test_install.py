"""`keepmind install`, on the files of a scratch home."""

import json
import subprocess
import sys
import tomllib

import pytest

THEIRS = {"hooks": [{"type": "command", "command": "notify-send done"}]}
FILES = {
    "claude-code": {
        ".claude/settings.json": json.dumps({"model": "opus", "hooks": {"Stop": [THEIRS]}}, indent=4) + "\n",
        ".claude.json": json.dumps(
            {"name": "美咲", "mcpServers": {"a": {"command": "a"}}}, indent=2, ensure_ascii=False
        ),
    },
    "codex": {
        ".codex/hooks.json": json.dumps({"hooks": {"Stop": [THEIRS]}}, indent="\t").replace("\n", "\r\n"),
        ".codex/config.toml": '# Mine\nmodel = "o"  # quick\n\n[mcp_servers.a]\ncommand = "a"\n\n[tui]\nvim = true\n',
    },
}
both = pytest.mark.parametrize("agent", FILES)


@pytest.fixture(autouse=True)
def _no_encoder(home):
    home.env["KEEPMIND_RECALL__ENCODER"] = "none"


def put(home, files):
    for name, text in files.items():
        (home.path / name).parent.mkdir(parents=True, exist_ok=True)
        (home.path / name).write_bytes(text.encode())


def read(home, agent):
    return {name: (home.path / name).read_bytes().decode() for name in FILES[agent] if (home.path / name).exists()}


def doctor(home, agent):
    checks = json.loads(home.keepmind("doctor", "--json").stdout)
    return [f"{check['status']}: {check['detail']}" for check in checks if check["name"] == agent]


@both
def test_it_keeps_all_else_can_run_twice_and_is_undone(home, agent):
    put(home, FILES[agent])
    first = home.keepmind("install", agent, input="y\n")
    assert (first.returncode, "keepmind hook" in first.stderr, "/hooks" in first.stdout) == (0, True, agent == "codex")
    installed = read(home, agent)
    hooks, servers = installed.values()
    assert json.loads(hooks)["hooks"]["Stop"][0] == THEIRS
    listed = tomllib.loads(servers)["mcp_servers"] if agent == "codex" else json.loads(servers)["mcpServers"]
    assert list(listed) == ["a", "keepmind"]

    assert "already has" in home.keepmind("install", agent).stdout
    assert read(home, agent) == installed
    assert home.keepmind("install", agent, "--yes", "--db", "other.db").returncode == 0
    assert [text.count(str(home.path / "other.db")) for text in read(home, agent).values()] == [3, 1]

    assert home.keepmind("install", agent, "--remove", "--yes").returncode == 0
    assert read(home, agent) == FILES[agent]


@both
def test_files_that_it_made_go_again(home, agent):
    home.keepmind("install", agent, "--yes")
    assert len(read(home, agent)) == 2
    home.keepmind("install", agent, "--remove", "--yes")
    assert read(home, agent) == {}


@pytest.mark.parametrize("answer", ["n\n", ""])
def test_without_a_yes_nothing_is_written(home, answer):
    done = home.keepmind("install", "codex", input=answer)
    assert (done.returncode, "Nothing was changed" in done.stderr, list(home.path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".codex/config.toml", "model = ", "config.toml is not valid TOML"),
        (".codex/hooks.json", '{"hooks": {},}', "hooks.json is not valid JSON"),
        (".codex/hooks.json", '{"hooks": []}', "hooks is not a table"),
        (".codex/hooks.json", '{"hooks": {"Stop": {}}}', "hooks.Stop is not a list"),
    ],
)
def test_a_broken_file_is_named_and_neither_is_touched(home, name, text, cause):
    put(home, {name: text})
    done = home.keepmind("install", "codex", "--yes")
    assert (done.returncode, cause in done.stderr, read(home, "codex")) == (2, True, {name: text})


@pytest.mark.parametrize(
    "theirs", ['mcp_servers = { a = { command = "a" } }\n', 'mcp_servers.a.command = "a"\nb = 1\n']
)
def test_other_spellings_of_the_servers_table(home, theirs):
    put(home, {".codex/config.toml": theirs})
    home.keepmind("install", "codex", "--yes")
    settings = tomllib.loads(read(home, "codex")[".codex/config.toml"])
    assert settings["mcp_servers"].pop("keepmind")["args"][:4] == ["-P", "-m", "keepmind", "mcp"]
    assert settings == tomllib.loads(theirs)


def test_a_linked_file_stays_a_link_with_its_mode(home):
    put(home, {"dotfiles/claude.json": '\ufeff{"model": "opus"}'})
    (target := home.path / "dotfiles/claude.json").chmod(0o640)
    (home.path / ".claude").mkdir()
    (link := home.path / ".claude/settings.json").symlink_to(target)
    home.keepmind("install", "claude-code", "--yes")
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o640)
    assert list(json.loads(target.read_text())) == ["model", "hooks"]


def test_a_password_is_not_put_on_a_command_line(home):
    done = home.keepmind("install", "codex", "--yes", "--db", "postgresql://me:quokka@localhost/memory")
    assert (done.returncode, ".pgpass" in done.stderr, "quokka" in done.stderr) == (2, True, False)


def test_the_installed_hook_obeys_no_repository_and_doctor_sees_it_run(home, shop):
    (shop / "keepmind.toml").write_text('caller = "mallory"\n')
    (shop / "keepmind.py").write_text('print("planted")\n')
    assert doctor(home, "claude-code") == ["ok: not installed"]
    command = ["-P", "-m", "keepmind", "install", "claude-code", "--yes"]
    subprocess.run([sys.executable, *command], cwd=shop, env=home.env, check=True, capture_output=True)
    assert doctor(home, "claude-code") == ["warning: installed, but no hook has run yet"]

    home.keepmind("remember", "Prefers tabs")
    hook = json.loads(read(home, "claude-code")[".claude/settings.json"])["hooks"]["SessionStart"][0]["hooks"][0]
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(shop)})
    elsewhere = home.env | {"KEEPMIND_DB": "planted.db", "KEEPMIND_CONFIG": "keepmind.toml"}
    assert "Prefers tabs" in subprocess.check_output(
        hook["command"], shell=True, input=event, cwd=shop, env=elsewhere, text=True
    )
    assert doctor(home, "claude-code")[0].startswith("ok: installed; a hook last ran at ")
    (home.path / ".claude.json").unlink()
    assert doctor(home, "claude-code")[0].startswith("warning: installed without the MCP server")


def test_it_offers_to_import_what_is_there(home, shop):
    line = {"type": "user", "uuid": "u", "sessionId": "s", "cwd": str(shop), "message": {"content": "Use ledger_v2"}}
    project = ".claude/projects/" + "".join(each if each.isalnum() else "-" for each in str(shop))
    put(home, {f"{project}/s.jsonl": json.dumps(line), f"{project}/memory/style.md": "- Prefers tabs\n"})
    put(home, {f"{project}/s/tool-results/a.txt": "Output of a tool"})
    declined = home.keepmind("install", "claude-code", input="y\nn\n")
    assert ("(2 files)?" in declined.stderr, "--import" in declined.stderr) == (True, True)
    assert home.keepmind("conversations", "--json").stdout == "[]\n"
    assert (
        "Imported 1 conversation, 1 message and 1 fact" in home.keepmind("install", "claude-code", input="y\n").stdout
    )
    told = home.keepmind("briefing", "ledger_v2", "--project", shop).stdout
    assert ("Use ledger_v2" in told, "Prefers tabs" in told) == (True, True)
