"""In a project a model gets the general things and that project's. A person can see everything."""

import json

import pytest

from keepmind import Agent, Conflict, InvalidInput, LimitExceeded
from keepmind.agent import Toolbox
from keepmind.testing import ScriptedModel, call
from tests.support.devices import sync_all
from tests.support.exports import bring, chatgpt, exported, mem0
from tests.support.stores import file_bytes, user

WORDS = {None: "British", "web": "pnpm", "engine": "cargo"}


@pytest.fixture
def memory(db, open_memory):
    return open_memory(db, context={"recall": "caller"}, agent={"name_conversations": False})


@pytest.fixture
def facts(alice):
    """For each project a fact and a conversation, each with that project's word."""
    for project, word in WORDS.items():
        chat = alice.conversations.open(f"about {word}", name=f"{word} build", project=project)
        chat.append([user(f"I always build with {word} here.", timestamp="2026-03-02T08:00:00Z")])
    return {project: alice.facts.add(f"Builds use {word}", project=project) for project, word in WORDS.items()}


def words_in(value):
    return {word for word in WORDS.values() if word in repr(value)}


def placed(caller):
    return {(fact.project, fact.text) for fact in caller.facts.list()}


def tool(memory, target, name, **arguments):
    return json.loads(Toolbox(memory).call(target, name, arguments).content)


@pytest.mark.parametrize("project", [None, "web", "engine", "another"])
def test_a_model_never_gets_another_projects(memory, alice, facts, project):
    chat, expected = alice.conversations.open(project=project), {"British", WORDS.get(project, "British")}
    briefing, context = alice.briefing("How do I build?", project=project), chat.context("How do I build?")
    assert words_in(briefing.text) == words_in(context.messages) == expected
    assert words_in(chat.briefing("How do I build?").text) == expected
    assert len(context.fact_ids) == len(context.excerpt_ids) == len(expected)
    for name, arguments in [
        ("search_facts", {}),
        ("search_facts", {"query": "builds"}),
        ("search_history", {"query": "build"}),
        ("search_history", {"since": "2026-03-02"}),
        ("list_conversations", {}),
        ("list_conversations", {"query": "always"}),
    ]:
        assert words_in(tool(memory, chat, name, **arguments)) == expected, name
        assert words_in(Toolbox(memory, project=project).call(alice, name, arguments).content) == expected, name


def test_facts_that_do_not_all_fit_are_chosen_within_the_project(alice, facts):
    for number in range(30):
        alice.facts.add(f"Owns the kettle numbered {number}", project="web")
    context = alice.conversations.open(project="web").context("What about cargo or pnpm?", max_tokens=500, recall="off")
    assert context.facts_left_out
    assert (facts["web"].id in context.fact_ids, facts["engine"].id in context.fact_ids) == (True, False)


def test_a_person_sees_everything_or_what_holds_in_one_project(alice, bob, facts):
    everything = set(WORDS.values())
    assert words_in(alice.facts.list()) == words_in(alice.facts.search("builds")) == everything
    assert words_in([hit.excerpt for hit in alice.recall("build")]) == everything
    assert words_in(alice.facts.list(project="web")) == {"British", "pnpm"}
    assert words_in(alice.facts.search("builds", project="web")) == {"British", "pnpm"}
    assert words_in([hit.excerpt for hit in alice.recall("build", project="web")]) == {"British", "pnpm"}
    assert alice.recall("build", conversation="about cargo", project="web") == []
    assert [chat.id for chat in alice.conversations.list(project="web")] == ["about pnpm"]
    assert (bob.facts.list(project="web"), bob.briefing("build", project="web").text) == ([], "")


def test_the_model_chooses_where_a_fact_is_saved(memory, alice):
    model = ScriptedModel(
        [call("remember_fact", text="Uses pnpm"), call("remember_fact", text="Is left-handed", scope="general")],
        "Done.",
    )
    Agent(memory, model).run(alice.conversations.open(project="web"), "Remember both")
    tool(memory, alice.conversations.open(), "remember_fact", text="Lives in Oslo")
    assert placed(alice) == {("web", "Uses pnpm"), (None, "Is left-handed"), (None, "Lives in Oslo")}
    offered = [Toolbox(memory).specs(alice.conversations.open(project=each))[0] for each in ("web", None)]
    assert ["scope" in spec.parameters["properties"] for spec in offered] == [True, False]


def test_to_a_tool_another_projects_fact_is_an_unused_id(memory, alice, facts):
    chat, other = alice.conversations.open(project="web"), facts["engine"].id
    for name, more in [("update_fact", {"text": "Changed"}), ("forget_fact", {})]:
        assert tool(memory, chat, name, id=other, **more) == tool(memory, chat, name, id="fact_0", **more)
    assert "cargo" not in repr(tool(memory, chat, "search_facts", query=other))
    assert "cargo" not in repr(tool(memory, chat, "remember_fact", text="Builds use make"))
    assert other not in repr(tool(memory, chat, "forget_fact", text="Builds use cargo"))
    tool(memory, chat, "forget_fact", text="I always build with cargo here.")
    assert alice.facts.get(other) == facts["engine"]
    assert not alice.conversations.get("about cargo").messages()[0].withheld


def test_earlier_tool_results_follow_a_move(memory, alice, facts):
    chat = alice.conversations.open(project="web")
    model = ScriptedModel([call("search_facts", query="builds"), call("search_history", query="build")], "Found.")
    Agent(memory, model).run(chat, "Look it up")
    assert words_in(chat.context("And?", recall="off").messages) == {"British", "pnpm"}
    stale = alice.conversations.get(chat.id)
    assert chat.update(project="engine").project == "engine"
    assert words_in(chat.context("And?", recall="off").messages) == {"British", "cargo"}
    assert words_in(tool(memory, stale, "search_facts")) == {"British", "cargo"}
    alice.conversations.get("about British").update(project="web")
    assert words_in([hit.excerpt for hit in alice.recall("build", project="engine")]) == {"cargo"}


def test_opening_never_moves_a_conversation_out_of_its_project(alice):
    alice.conversations.open("thread")
    assert alice.conversations.open("thread", project="web").project == "web"
    assert alice.conversations.open("thread").project == "web"
    with pytest.raises(Conflict, match="belongs to the project 'web'"):
        alice.conversations.open("thread", project="engine")
    assert alice.conversations.get("thread").update(project=None).project is None


def test_the_limit_counts_each_project_apart(db, open_memory):
    facts = open_memory(db, facts={"limit": 1}).caller("alice").facts
    general, _ = facts.add("One"), facts.add("Two", project="web")
    for attempt in (
        lambda: facts.add("Three", project="web"),
        lambda: facts.update(general.id, project="web"),
        lambda: facts.apply_markdown(facts.markdown() + "- Three\n"),
        lambda: facts.apply_markdown(facts.markdown().replace("- One", "# [project] web\n- One")),
    ):
        with pytest.raises(LimitExceeded, match="The project 'web' holds 1 facts"):
            attempt()
    facts.update(general.id, project="engine")
    assert [fact.project for fact in facts.list()] == ["engine", "web"]
    assert facts.add("Three").project is None


def test_equal_texts_are_joined_only_within_one_project(alice, new_db, open_memory, hub):
    ids = [alice.facts.add("Uses pnpm", project=project).id for project in (None, "web", "engine", "web")]
    assert (len(set(ids)), ids[1]) == (3, ids[3])
    phone = open_memory(new_db()).caller("alice")
    phone.facts.add("Uses pnpm", project="web")
    phone.facts.add("Uses pnpm", project="site")
    sync_all(hub, alice, phone)
    assert phone.facts.list() == alice.facts.list()
    assert [fact.project for fact in phone.facts.list()] == [None, "web", "engine", "site"]
    alice.facts.update(ids[2], project="web")
    assert alice.facts.get(ids[2]) == alice.facts.get(ids[1])


def test_a_move_and_an_edit_on_two_devices_both_hold(alice, new_db, open_memory, hub):
    fact, phone = alice.facts.add("Uses pnpm"), open_memory(new_db()).caller("alice")
    sync_all(hub, alice, phone)
    alice.facts.update(fact.id, project="web")
    phone.facts.update(fact.id, "Uses bun")
    sync_all(hub, alice, phone)
    assert placed(alice) == placed(phone) == {("web", "Uses bun")}
    assert not phone.facts.get(fact.id).conflicts


def test_history_carries_the_project(alice):
    fact = alice.facts.add("Uses pnpm", project="web")
    alice.facts.update(fact.id, project=None)
    assert [event.project for event in alice.facts.history(fact.id)] == ["web", None]
    assert alice.facts.list(as_of=fact.created_at)[0].project == "web"


def test_forgetting_in_one_project_leaves_the_same_words_in_another(alice):
    chats = [alice.conversations.open(project=project) for project in ("web", "site")]
    for chat in chats:
        chat.append([user("We deploy with flyctl on Fridays.")])
    web, _ = (alice.facts.add("Deploys with flyctl on Fridays", project=chat.project) for chat in chats)
    assert [each.message.conversation_id for each in alice.facts.preview_forget(web.id).possible] == [chats[1].id]
    alice.facts.forget(web.id)
    assert [chat.messages()[0].withheld for chat in chats] == [True, False]


def test_an_update_in_one_project_supersedes_nothing_in_another(alice):
    for project in ("web", "site"):
        alice.conversations.open(project, project=project).append([user("The installer is pnpm")])
    alice.facts.update(alice.facts.add("Installer is pnpm", project="web").id, "Installer is bun")
    assert {hit.conversation_id: bool(hit.superseded_by) for hit in alice.recall("pnpm")} == {
        "web": True,
        "site": False,
    }


def test_a_forgotten_facts_project_and_metadata_leave_the_file(local, tmp_path):
    facts = local().caller("alice").facts
    fact = facts.add("One part; another", project="zebraquartz", metadata={"case": "yakgranite"})
    rest = facts.get(facts.forget(fact.id, remainder="One part").remainder_id)
    assert (rest.project, rest.metadata) == (fact.project, fact.metadata)
    facts.forget(rest.id)
    assert not any(word in file_bytes(tmp_path / "local.db") for word in (b"zebraquartz", b"yakgranite"))


@pytest.mark.parametrize(
    "project", ["web", "/home/ann/my repo", "C:\\src\\app #", "<!-- 網站 -->", "[project] x", "Memory"]
)
def test_memory_md_carries_any_project(alice, bob, project):
    alice.facts.add("Uses pnpm", topic="[project] no")
    alice.facts.add("Uses pnpm", topic="Tools", project=project, metadata={"a": 1}, expires_at="2999-01-01")
    before, document = alice.facts.list(), alice.facts.markdown()
    edit = alice.facts.apply_markdown(document)
    assert (edit.events, edit.notes) == ((), ())
    bring(bob, document, "memory.md")
    assert [(f.project, f.topic) for f in bob.facts.list()] == [(None, "[project] no"), (project, "Tools")]
    alice.facts.apply_markdown(document.replace("pnpm", "bun"))
    after = alice.facts.list()
    assert [(f.id, f.project, f.metadata, f.expires_at) for f in after] == [
        (f.id, f.project, f.metadata, f.expires_at) for f in before
    ]


def test_memory_md_moves_facts_between_projects(alice):
    fact = alice.facts.add("Uses pnpm", project="web")
    stale = alice.facts.markdown()
    [moved] = alice.facts.apply_markdown(stale.replace("[project] web", "[project] site"))
    assert (moved.fact_id, moved.project) == (fact.id, "site")
    alice.facts.apply_markdown(stale.replace("pnpm", "bun"))
    assert placed(alice) == {("site", "Uses bun")}
    with pytest.raises(Conflict, match="moved to the project 'site'"):
        alice.facts.apply_markdown(stale.replace("[project] web", "[project] engine"))
    top = alice.facts.markdown().partition("# [project]")[0]
    assert [(each.kind, each.project) for each in alice.facts.apply_markdown(top + "- Uses bun")] == [("updated", None)]
    with pytest.raises(InvalidInput, match="line 2: Its project's name is empty"):
        alice.facts.apply_markdown("# [project]\n- Lost")


def test_an_export_carries_projects_and_an_import_can_name_one(alice, bob, facts):
    bring(bob, exported(alice))
    assert bob.facts.list() == alice.facts.list()
    bring(bob, mem0("Builds use pnpm"), project="site")
    bring(bob, [chatgpt("c1", "Site", "Hello", "Hi")], project="site")
    assert placed(bob) - placed(alice) == {("site", "Builds use pnpm")}
    projects = {chat.name: chat.project for chat in bob.conversations.list()}
    assert projects == {"Site": "site"} | {f"{word} build": project for project, word in WORDS.items()}
    readable = exported(alice, format="markdown")
    assert ("- Builds use pnpm (project web)" in readable, "in the project engine." in readable) == (True, True)


def test_an_import_counts_each_project_apart(alice, facts, new_db, open_memory):
    small = open_memory(new_db(), facts={"limit": 1})
    assert bring(small.caller("ann"), exported(alice)).facts == 3
    assert bring(small.caller("ben"), alice.facts.markdown(), "memory.md").facts == 3
    assert bring(small.caller("ben"), mem0("Another"), project="web").facts == 0
    assert [(each.text, each.project) for each in small.caller("ben").suggestions.list()] == [("Another", "web")]
    small.caller("cy").facts.add("Another", project="web")
    with pytest.raises(LimitExceeded, match="in the project 'web'"):
        bring(small.caller("cy"), exported(alice))


@pytest.mark.parametrize("project", ["", " ", "two\nlines", 7, ["web"], "x" * 257])
def test_a_bad_project_is_refused(local, project):
    alice = local().caller("alice")
    for attempt in (
        lambda: alice.facts.add("A fact", project=project),
        lambda: alice.facts.list(project=project),
        lambda: alice.conversations.open(project=project),
        lambda: alice.conversations.create(project=project),
        lambda: alice.conversations.list(project=project),
        lambda: alice.recall("anything", project=project),
        lambda: alice.briefing("anything", project=project),
    ):
        with pytest.raises((InvalidInput, LimitExceeded)) as refused:
            attempt()
        assert refused.value.param == "project"
    assert alice.facts.list() == list(alice.conversations.list()) == []
