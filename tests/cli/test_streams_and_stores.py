"""Pipes on Windows, and a store that is not there."""

import pytest


def test_a_pipe_is_utf_8_whatever_the_code_page(cli):
    windows = {"PYTHONIOENCODING": "cp1252"}
    cli("remember", "Her name is 美咲")
    document = cli("facts", "--markdown", env=windows).stdout
    assert "美咲" in document
    assert cli("edit", "--from", "-", input=document, env=windows).returncode == 0
    assert "美咲" in cli("facts", env=windows).stdout
    assert "美咲" in cli("import", "美咲.md", env=windows).stderr


@pytest.mark.parametrize("command", ["facts", "recall x", "conversations", "briefing x", "suggestions", "doctor"])
def test_a_command_that_only_reads_makes_no_store(cli, tmp_path, command):
    result = cli(*command.split(), "--db", "mistyped.db")
    assert (result.returncode, "no store at" in result.stderr) == (3, True)
    assert not (tmp_path / "mistyped.db").exists()


def test_before_the_first_write_the_usual_store_reads_as_empty(cli, tmp_path):
    result = cli("facts", "--json")
    assert (result.returncode, result.stdout, "no store at" in result.stderr) == (0, "[]\n", True)
    assert not (tmp_path / "cli.db").exists()
