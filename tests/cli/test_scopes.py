"""Projects, metadata, expiry and common facts on the command line."""

import json

import pytest

from tests.support.stores import user


@pytest.fixture
def run(cli, db):
    def run(*arguments, status=0, **options):
        done = cli(*arguments, "--db", db, **options)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def test_projects(run, memory):
    owner = memory.caller("owner")
    owner.facts.add("Builds use cargo", project="engine")
    owner.conversations.open("rust", project="engine").append([user("The build needs cargo")])
    run("chat", "--project", "web", "--conversation", "site", input="Remember that the build needs vite\n")
    id = json.loads(run("remember", "Builds use pnpm", "--project", "web", "--json"))["id"]
    listed = run("facts")
    assert all(word in listed for word in ("PROJECT", "cargo", "1 of 100 facts in engine", "2 of 100 facts in web"))
    for command in (["facts"], ["recall", "build"], ["briefing", "How do I build?"]):
        shown = run(*command, "--project", "web")
        assert ("vite" in shown, "cargo" in shown) == (True, False), command
    assert [each["id"] for each in json.loads(run("conversations", "--project", "web", "--json"))] == ["site"]
    run("remember", "Builds use pnpm", "--replace", id, "--general")
    assert owner.facts.get(id).project is None
    run("import", "-", "--project", "notes", input="- Writes in Markdown\n")
    assert owner.facts.list()[-1].project == "notes"
    assert "project is empty" in run("remember", "Lost", "--project", "", status=2)


def test_metadata_expiry_and_sweep(run, memory):
    facts = memory.caller("owner").facts
    facts.add("Lives in Oslo")
    assert "It expires 2999-01-01" in run("remember", "Is in Rome", "--expires", "2999-01-01", "--metadata", "trip=7")
    [fact] = json.loads(run("facts", "--metadata", "trip=7", "--json"))
    assert (fact["text"], fact["metadata"]) == ("Is in Rome", {"trip": 7})
    assert "expired already" in run("remember", "Is in Rome", "--replace", fact["id"], "--expires", "2020-01-01")
    assert run("sweep") == "Erased 1 expired fact.\nretention.days is not set, so no conversation goes.\n"
    assert [each.text for each in facts.list()] == ["Lives in Oslo"]


def test_common_facts(run, memory):
    id = json.loads(run("remember", "Refunds take 30 days", "--common", "--json"))["id"]
    assert "30 days" in run("briefing", "A refund?", "--caller", "ann")
    document = run("facts", "--common", "--markdown", "--caller", "ann")
    assert "only the owner" in run("forget", id, "--common", "--caller", "ann", status=4)
    run("edit", "--common", "--from", "-", input=document.replace("30 days", "14 days"))
    assert ([fact.text for fact in memory.common_facts.list()], memory.caller("owner").facts.list()) == (
        ["Refunds take 14 days"],
        [],
    )
    run("forget", id, "--common")
    assert memory.common_facts.list() == []
