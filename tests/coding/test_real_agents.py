"""The real Claude Code and the real Codex share one memory. What counts is the request that the model gets."""

import json

import pytest

from keepmind import Memory
from tests.support.coding_agents import repository


@pytest.fixture(autouse=True)
def _installed(home):
    with Memory(":memory:") as memory:
        assert memory.encoders.get()
    for agent in ("claude-code", "codex"):
        assert home.keepmind("install", agent, "--yes").returncode == 0


@pytest.mark.parametrize(("first", "second"), [("claude-code", "codex"), ("codex", "claude-code")])
def test_what_is_said_to_one_reaches_the_other_in_that_repository_alone(home, shop, tmp_path, first, second):
    (shop / "src").mkdir()
    home.ask(first, shop, "We keep invoices in the ledger_v2 table.", "I moved the invoices' index to shard_nine.")
    (here,) = home.ask(second, shop / "src", "Which table has the invoices?")
    assert (here.count("ledger_v2"), here.count("shard_nine")) == (1, 1)
    (elsewhere,) = home.ask(second, repository(tmp_path / "other" / "shop"), "Which table has the invoices?")
    assert ("ledger_v2" in elsewhere, "shard_nine" in elsewhere) == (False, False)

    for agent in (first, second):
        report = json.loads(home.keepmind("install", agent, "--yes", "--json").stdout)["import"]
        assert (report["messages"], report["already_there"] > 0) == (0, True)


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_resumed_session_is_not_sent_a_fact_again(home, shop, agent):
    home.keepmind("remember", "Signs commits with a Yubikey")
    home.ask(agent, shop, "Hello")
    resume = ["resume", "--last"] if agent == "codex" else ["--continue"]
    (request,) = home.ask(agent, shop, "How do I sign commits?", options=resume)
    assert request.count("Yubikey") == 1


def test_the_tools_save_to_the_project_and_forget_for_both(home, shop, tmp_path):
    saving = ["mcp__keepmind__remember_fact", {"text": "The release is codenamed Pangolin", "reason": "said so"}]
    home.ask("claude-code", shop, "Remember that the release is codenamed Pangolin", saving, "Saved.")
    (fact,) = json.loads(home.keepmind("facts", "--json").stdout)
    assert fact["project"] == str(shop)
    assert "Pangolin" not in home.ask("codex", repository(tmp_path / "blog"), "What is the release called?")[0]
    assert fact["id"] in home.ask("codex", shop, "Hello")[0]

    forgetting = ["mcp__keepmind__forget_fact", {"id": fact["id"], "reason": "asked to"}]
    home.ask("claude-code", shop, "Forget the release's name", forgetting, "I forgot that it is codenamed Pangolin.")
    assert "Pangolin" not in home.ask("codex", shop, "What is the release codenamed?")[0]


def test_in_an_excluded_folder_the_model_gets_no_memory_and_no_tools(home, shop, tmp_path):
    (home.path / ".config/keepmind/keepmind.toml").write_text(f"[coding]\nexclude = [{json.dumps(str(shop))}]\n")
    home.keepmind("remember", "Signs commits with a Yubikey")
    for folder, is_offered in ((shop, False), (repository(tmp_path / "blog"), True)):
        request = home.ask("claude-code", folder, "Hello")[0]
        assert ("Yubikey" in request, "remember_fact" in request) == (is_offered, is_offered)
