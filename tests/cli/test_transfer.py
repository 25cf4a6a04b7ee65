"""`edit`, `import`, `export`, `backup` and `index`, as a person runs them."""

import io
import json
import logging
import os
import pty
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from keepmind.cli import main
from tests.support.exports import chatgpt, fact_texts, transcripts, zipped


@pytest.fixture
def owner(tmp_path, open_memory):
    return open_memory(tmp_path / "cli.db").caller("owner")


@pytest.fixture
def here(tmp_path, capsys):
    """As `cli`, but in this process, which spares the program's start."""

    def run(*arguments, input="", env=None):
        variables = {"KEEPMIND_DB": str(tmp_path / "cli.db"), "KEEPMIND_RECALL__ENCODER": "none", **(env or {})}
        with pytest.MonkeyPatch.context() as patch:
            for name, value in variables.items():
                patch.delenv(name, raising=False) if value is None else patch.setenv(name, value)
            patch.chdir(tmp_path)
            patch.setattr(sys, "argv", ["keepmind", *map(str, arguments)])
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input.encode())))
            patch.setattr(logging.getLogger("keepmind"), "handlers", [])
            with pytest.raises(SystemExit) as ended:
                main()
        return subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def edit(here, tmp_path):
    """Runs `keepmind edit` with an editor that is Python code acting on `text`."""

    def run(code, *arguments, input=""):
        script = f"import sys, pathlib\npath = pathlib.Path(sys.argv[1])\ntext = path.read_bytes()\n{code}\n"
        (tmp_path / "editor.py").write_text(script + "path.write_bytes(text)")
        editor = shlex.join([sys.executable, str(tmp_path / "editor.py")])
        return here("edit", *arguments, input=input, env={"EDITOR": editor, "XDG_DATA_HOME": str(tmp_path / "data")})

    return run


def kept_file(result):
    return Path(re.search(r"kept in (\S+\.md)", result.stderr)[1])


def test_edit_saves_the_changes_and_leaves_no_copy(edit, owner, tmp_path):
    fact = owner.facts.add("Uses pnpm")
    assert edit("").stdout == "No changes.\n"
    result = edit("text = text.replace(b'pnpm', b'bun') + b'- Likes tea'")
    assert result.stdout == "~ Uses bun (was: Uses pnpm)\n+ Likes tea\nSaved 2 changes.\n"
    assert owner.facts.get(fact.id).text == "Uses bun"
    edit("text = b'- Likes tea'")
    assert fact_texts(owner) == ["Likes tea"]
    assert "left empty" in edit("text = b''").stderr
    assert fact_texts(owner) == ["Likes tea"]
    assert list((tmp_path / "data").rglob("*.md")) == []


def test_a_refused_edit_is_kept_and_can_be_mended(edit, owner):
    owner.facts.add("Uses pnpm")
    result = edit(r"text += b'- Caf\xe9 owner'")
    assert (result.returncode, fact_texts(owner)) == (2, ["Uses pnpm"])
    assert "line 6, column 6" in result.stderr
    kept = kept_file(result)
    kept.write_bytes(kept.read_bytes().decode("latin-1").encode())
    assert edit("", "--from", kept, "--preview").stdout == "+ Café owner\n1 change, not saved.\n"
    edit("", "--from", kept)
    assert (fact_texts(owner), kept.exists()) == (["Uses pnpm", "Café owner"], False)


def test_a_refused_edit_from_a_pipe_is_kept_too(edit):
    piped = "".join(f"- Fact {number}\n" for number in range(101))
    result = edit("", "--from", "-", input=piped)
    assert (result.returncode, kept_file(result).read_text()) == (5, piped)


def test_a_conflict_or_a_failing_editor_keeps_the_edit(edit, owner):
    fact = owner.facts.add("Uses pnpm")
    meanwhile = f"import keepmind\nkeepmind.Memory().caller('owner').facts.update('{fact.id}', 'Uses bun')"
    result = edit(f"{meanwhile}\ntext = text.replace(b'pnpm', b'yarn')")
    assert (result.returncode, fact_texts(owner)) == (4, ["Uses bun"])
    assert "Uses yarn" in kept_file(result).read_text()
    edit("", "--from", result.stderr.split()[-1])
    assert fact_texts(owner) == ["Uses yarn"]
    result = edit("path.write_bytes(text + b'- Half done'); sys.exit(1)")
    assert "Half done" in kept_file(result).read_text()
    assert fact_texts(owner) == ["Uses yarn"]


def test_import_export_and_backup(cli, here, owner, tmp_path, open_memory):
    (tmp_path / "chats.zip").write_bytes(zipped({"conversations.json": [chatgpt("c1", "Grüße", "Hi", "Hello"), 7]}))
    rehearsed = here("import", "chats.zip", "--dry-run").stdout
    assert rehearsed.startswith("Would import 1 conversation, 2 messages and 0 facts from chatgpt.\nSkipped 1:\n")
    assert transcripts(owner) == {}
    report = json.loads(cli("import", "chats.zip", "-", "--json", input="- Likes tea").stdout)
    assert (report["messages"], report["facts"], len(report["warnings"])) == (2, 1, 1)

    assert here("export", "all.jsonl", "--all-callers").returncode == 0
    assert here("import", "all.jsonl", "--db", "moved.db").returncode == 0
    assert here("backup", "copy.db").returncode == 0
    for name in ("moved.db", "copy.db"):
        arrived = open_memory(tmp_path / name).caller("owner")
        assert (transcripts(arrived), fact_texts(arrived)) == ({"Grüße": ["Hi", "Hello"]}, ["Likes tea"])
    here("export", "read.md")
    assert "## Grüße" in (tmp_path / "read.md").read_text(encoding="utf-8")


def test_a_refused_import_is_one_line(here, tmp_path):
    (tmp_path / "cut.json").write_text('[{"title": "a')
    result = here("import", "cut.json")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "cut.json is truncated" in result.stderr


def test_index_finishes_what_an_import_left(here, tmp_path):
    (tmp_path / "chats.json").write_text(json.dumps([chatgpt("c1", "Dog", "My puppy chews shoes", "Hide them")]))
    with_encoder = {"KEEPMIND_RECALL__ENCODER": None}
    here("import", "chats.json")
    assert here("index", env={"KEEPMIND_RECALL__ENCODER": str(tmp_path)}).returncode == 7
    assert here("index", env=with_encoder).stdout == "Indexed 2 passages.\n"
    assert here("index", env=with_encoder).stdout == "Everything is indexed.\n"


@pytest.mark.parametrize(("answers", "left"), [("y\n", []), ("n\nn\n", ["Uses pnpm"])])
def test_on_a_terminal_edit_asks_before_it_forgets(owner, tmp_path, answers, left):
    owner.facts.add("Uses pnpm")
    variables = {"EDITOR": "echo '# Memory' >", "XDG_DATA_HOME": str(tmp_path), "KEEPMIND_RECALL__ENCODER": "none"}
    screen, terminal = pty.openpty()
    with open(screen, "r+b", buffering=0) as keyboard, open(terminal, "r+b", buffering=0) as device:  # noqa: PTH123
        keyboard.write(answers.encode())
        command = [sys.executable, "-m", "keepmind", "edit", "--db", str(tmp_path / "cli.db")]
        subprocess.run(command, stdin=device, stdout=device, stderr=device, env=os.environ | variables, check=False)
        assert b"Forget 1 fact for good?" in keyboard.read(4096)
    assert fact_texts(owner) == left
