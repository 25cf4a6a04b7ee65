"""Learning and retention, set while keepmind runs. A second `Memory` on the store stands for another node."""

import pytest

from keepmind import Agent
from keepmind.backend.retention import Retention
from keepmind.testing import ScriptedModel
from tests.support.clock import pass_days
from tests.support.programs import wait_for
from tests.support.server import InProcess, ok, refusal
from tests.support.stores import user
from tests.support.suggestions import proposing, suggested, texts_read

QUIET = {"recall": {"encoder": "none"}, "agent": {"name_conversations": False}}
MOVED = "The boxes are finally unpacked here in Porto."


def test_learning_is_switched_for_an_agent_that_is_already_running(db, open_memory):
    memory = open_memory(db, facts={"learn_delay": 0}, agent=QUIET["agent"])
    model = ScriptedModel(*["OK"] * 3, learn=proposing(("Lives in Porto", "unpacked here in Porto")))
    chat = memory.caller("alice").conversations.open()
    with InProcess(db, QUIET) as server, Agent(memory, model) as agent:
        owner = server.client()
        agent.run(chat, "Before")
        state = ok(owner.put("/api/learning", json={"mode": "suggest"}))
        assert (state["mode"], state["configured"], state["overridden"]) == ("suggest", "off", True)
        assert ok(server.client("ann").get("/api/settings"))["facts"]["learn"] == "suggest"
        agent.run(chat, MOVED)
        assert wait_for(lambda: suggested(chat.caller)) == ["Lives in Porto"]
        assert ok(owner.put("/api/learning", json={"mode": None}))["mode"] == "off"
        agent.run(chat, "After")
    assert texts_read(model) == [[MOVED]]


def test_off_wins_over_the_settings_and_drops_the_turns_that_wait(db, open_memory):
    memory = open_memory(db, facts={"learn": "save", "learn_delay": 3600}, agent=QUIET["agent"])
    model, chat = ScriptedModel(*["OK"] * 3), memory.caller("alice").conversations.open()
    with InProcess(db, QUIET) as server, Agent(memory, model) as agent:
        owner = server.client()
        agent.run(chat, "Waiting")
        ok(owner.put("/api/learning", json={"mode": "off"}))
        agent.run(chat, "While off")
        ok(owner.put("/api/learning", json={"mode": "save"}))
        agent.run(chat, "On again")
    assert texts_read(model) == [["On again"]]


def test_only_the_owner_sets_them_and_learns_the_hosts(tmp_path):
    models = {
        "model": {"name": "anthropic:large"},
        "models": {"own": {"name": "openai-compatible:small", "base_url": "https://me:hunter2@llm.example:8443/v1"}},
    }
    with InProcess(tmp_path / "memory.db", QUIET | models) as server:
        owner, ann = server.client(), server.client("ann")
        assert ok(owner.get("/api/learning"))["recipients"] == [
            {"model": "anthropic:large", "host": "api.anthropic.com"},
            {"model": "openai-compatible:small", "host": "llm.example:8443"},
        ]
        for path, body in (("/api/learning", {"mode": "save"}), ("/api/retention", {"days": 1})):
            refusal(ann.get(path), 403)
            refusal(ann.put(path, json=body), 403)
            refusal(owner.put(path, json={}), 400)
        for days in (-1, 40_000, "30", True):
            refusal(owner.put("/api/retention", json={"days": days}), 400)
            refusal(owner.post("/api/sweep", json={"dry_run": True, "days": days}), 400)
        refusal(owner.post("/api/sweep", json={"days": 1}), 400)


def test_retention_is_tried_first_and_then_holds_for_every_sweep(db, open_memory, monkeypatch):
    other_node = open_memory(db, retention={"days": 5})
    other_node.caller("alice").conversations.open("old").append([user("Where is my order?")])
    with InProcess(db, QUIET | {"server": {"sweep_seconds": 0.1}}) as server:
        owner = server.client()
        pass_days(monkeypatch, 10)
        other_node.caller("alice").conversations.open("new")
        trial = ok(owner.post("/api/sweep", json={"dry_run": True, "days": 7}))
        assert [(each["id"], each["opening"]) for each in trial["listed"]] == [("old", "Where is my order?")]
        assert ok(owner.put("/api/retention", json={"days": 0}))["overridden"]
        assert other_node.sweep().conversations == 0
        ok(owner.put("/api/retention", json={"days": 7}))
        assert ok(owner.get("/api/settings"))["retention"] == {"days": 7}
        wait_for(lambda: [chat.id for chat in other_node.all_conversations()] == ["new"])
        ok(owner.put("/api/retention", json={"days": None}))
        assert (other_node.sweep().days, server.memory.sweep().days) == (5, 0)


def test_a_sweep_that_is_under_way_stops_when_the_days_change(db, open_memory, monkeypatch):
    memory, due = open_memory(db, retention={"days": 5}), Retention._due
    memory.caller("alice").conversations.open("old")
    pass_days(monkeypatch, 10)
    with InProcess(db, QUIET) as server:

        def then_change(policy):
            found = list(due(policy))
            if found:
                ok(server.client().put("/api/retention", json={"days": 0}))
            return iter(found)

        monkeypatch.setattr(Retention, "_due", then_change)
        assert memory.sweep().conversations == 0 and len(memory.all_conversations()) == 1


@pytest.mark.parametrize(
    ("days", "printed", "noted"),
    [
        (None, "Erased 0 expired facts.\n", "retention.days is not set"),
        (0.000001, "Erased 0 expired facts and 1 conversation.\n", "as the owner set in the console"),
    ],
)
def test_the_command_goes_by_it_after_the_server_has_stopped(cli, tmp_path, open_memory, days, printed, noted):
    with InProcess(db := tmp_path / "memory.db", QUIET) as server:
        ok(server.client().put("/api/retention", json={"days": days}))
    open_memory(db).caller("alice").conversations.open("old")
    done = cli("sweep", "--db", db)
    assert done.stdout == printed and noted in done.stderr
