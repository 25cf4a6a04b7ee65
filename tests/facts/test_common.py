"""The facts that every caller reads and only the owner writes, and who a shared fact is about."""

import json

import pytest

from keepmind import Agent, Conflict, LimitExceeded, NotFound
from keepmind.agent import Toolbox, Turns
from keepmind.testing import ScriptedModel, call
from tests.support.clock import in_days, pass_days
from tests.support.devices import in_file, texts
from tests.support.exports import bring, exported
from tests.support.stores import user

POLICY = "Refunds need the voucher code ZQ-4471"


@pytest.fixture
def policy(memory):
    return memory.common_facts.add(POLICY, "decided by legal")


@pytest.mark.parametrize("scope", ["caller", "shared"])
def test_every_model_gets_them_beside_the_callers_own(db, open_memory, scope):
    memory = open_memory(db, facts={"scope": scope})
    policy, own = memory.common_facts.add(POLICY), memory.caller("alice").facts.add("Lives in Oslo")
    memory.common_facts.add("Ships by sea", project="freight")
    assert (policy.common, own.common) == (True, False)
    for name in ("alice", "bob"):
        caller = memory.caller(name)
        chat = caller.conversations.open()
        found = Toolbox(memory).call(chat, "search_facts").content
        for seen in (caller.briefing("A refund?").text, repr(chat.context("A refund?").messages), found):
            assert (POLICY in seen, "Oslo" in seen, "by sea" in seen) == (
                True,
                name == "alice" or scope == "shared",
                False,
            )
        assert "Ships by sea" in caller.briefing("A refund?", project="freight").text
        assert POLICY not in texts(caller)
    assert memory.callers() == ["alice", "bob"]


def test_a_turn_that_reads_them_is_stored_whole(memory, alice, chat, policy):
    model = ScriptedModel(call("search_facts", query="refunds"), "You need the code ZQ-4471.")
    Agent(memory, model).run(chat, "Can I get a refund?")
    assert json.loads(chat.messages()[2].text)["facts"] == [
        {"id": policy.id, "revision": 1, "text": POLICY, "common": True}
    ]
    assert not any(message.withheld for message in chat.messages())
    turns = Turns(memory)
    assert turns.context(alice, turns.list(alice)[0].id).facts == (policy,)


@pytest.mark.parametrize("name", ["alice", "owner"])
def test_no_tool_and_no_callers_own_handle_changes_them(memory, policy, name):
    caller = memory.caller(name)
    for tool, more in [("update_fact", {"text": "Refunds are free"}), ("forget_fact", {})]:
        result = Toolbox(memory).call(caller, tool, {"id": policy.id, **more})
        assert (result.is_error, "given to every user by the owner" in result.content) == (True, True)
    Toolbox(memory).call(caller, "remember_fact", {"text": POLICY})
    with pytest.raises(NotFound):
        caller.facts.forget(policy.id)
    caller.facts.apply_markdown(memory.common_facts.markdown().replace("ZQ", "AB"))
    caller.disable_memory(everywhere=True)
    caller.erase()
    assert memory.common_facts.list() == [policy]


def test_a_caller_can_read_them_but_not_who_wrote_them_or_why(alice, policy):
    common = alice.common_facts
    assert common.list() == common.search("refunds") == [common.get(policy.id)] == [policy]
    assert [(event.actor, event.reason) for event in common.events()] == [("another caller", None)]
    for attempt in (
        lambda: common.add("Refunds are free"),
        lambda: common.update(policy.id, "Refunds are free"),
        lambda: common.forget(policy.id),
        lambda: common.apply_markdown(common.markdown() + "- Refunds are free\n"),
    ):
        with pytest.raises(Conflict, match="only the owner"):
            attempt()
    assert common.list() == [policy]


def test_memory_off_hides_them_from_that_callers_model_alone(memory, alice, bob, policy):
    alice.disable_memory()
    memory.caller("owner").disable_memory()
    memory.common_facts.add("Opens at nine")
    assert [len(each.conversations.open().context("Hello").fact_ids) for each in (alice, bob)] == [0, 2]


def test_they_have_history_a_limit_a_memory_md_and_expiry(db, open_memory, monkeypatch):
    memory = open_memory(db, facts={"limit": 1})
    common = memory.common_facts
    fact = common.add("Opens at nine", expires_at=in_days(1))
    memory.caller("owner").facts.add("Has room for this")
    with pytest.raises(LimitExceeded):
        common.add("One too many")
    common.apply_markdown(common.markdown().replace("nine", "ten"))
    assert [event.text for event in common.history(fact.id)] == ["Opens at nine", "Opens at ten"]
    pass_days(monkeypatch, 2)
    assert (memory.caller("alice").briefing("When do you open?").text, memory.sweep().facts) == ("", 1)


def test_forgetting_one_reaches_the_replies_that_repeated_it(memory, chat, policy):
    model = ScriptedModel(
        call("search_facts", query="refunds"), "Refunds need the voucher code ZQ-4471. Anything else?"
    )
    Agent(memory, model).run(chat, "Can I get my money back?")
    assert memory.common_facts.forget(policy.id).withheld == 0
    sent = repr(chat.context("Hello").messages)
    assert ("4471" in sent, "money back" in sent) == (False, True)


def test_they_go_with_the_owners_export_and_come_back_only_as_common(memory, alice, policy, new_db, open_memory):
    memory.common_facts.update(policy.id, pinned=True, metadata={"by": "legal"})
    memory.common_facts.forget(memory.common_facts.add("Was wrong").id)
    assert POLICY not in exported(alice)
    assert f"## Common facts\n\n- [pinned] {POLICY}" in exported(memory, format="markdown")
    for source in (memory, memory.caller("owner")):
        other = open_memory(new_db())
        bring(other.caller("owner"), exported(source))
        assert other.common_facts.list() == memory.common_facts.list()
        assert other.common_facts.events() == memory.common_facts.events()
        assert other.caller("owner").facts.list() == []
    other = open_memory(new_db())
    report = bring(other.caller("bob"), exported(memory.caller("owner")))
    assert "only the owner can import" in report.skipped[0].reason
    assert other.common_facts.list() == other.caller("bob").facts.list() == []


def test_they_never_sync(memory, policy, hub):
    memory.caller("owner").sync(hub)
    assert not in_file(hub, POLICY)


@pytest.mark.parametrize(
    ("said", "given", "saved"),
    [
        ("Remember that I'm vegetarian", "Is vegetarian", "Ann: Is vegetarian"),
        ("No meat for us", "The user is vegetarian", "Ann: The user is vegetarian"),
        ("My birthday is in May", "My birthday is in May", "Ann: My birthday is in May"),
        ("Ich bin Vegetarierin", "Ist Vegetarierin", "Ann: Ist Vegetarierin"),
        ("I plan the annual trip", "Plans the annual trip", "Ann: Plans the annual trip"),
        ("I'm vegetarian", "Ann is vegetarian", "Ann is vegetarian"),
        ("I keep forgetting. The bins go out on Monday.", "Bins go out on Monday", "Bins go out on Monday"),
        ("Remind me that the bins go out on Monday", "Bins go out on Monday", "Bins go out on Monday"),
    ],
)
def test_a_shared_fact_about_its_speaker_says_who(local, said, given, saved):
    home = local(facts={"scope": "shared"}).caller("kitchen")
    assert home.facts.add(given, source=home.conversations.open().append([user(said, name="Ann")])).text == saved


@pytest.mark.parametrize(("scope", "names"), [("shared", ["Ann: ", "Ben: "]), ("caller", [""])])
def test_two_speakers_same_words_are_two_shared_facts(db, open_memory, scope, names):
    memory = open_memory(db, facts={"scope": scope}, agent={"name_conversations": False})
    chat = memory.caller("kitchen").conversations.open()
    for name in ("Ann", "Ben"):
        model = ScriptedModel(call("remember_fact", text="Is vegetarian"), "Noted.")
        Agent(memory, model).run(chat, [user("I'm vegetarian", name=name)])
    assert texts(chat.caller) == [f"{name}Is vegetarian" for name in names]
