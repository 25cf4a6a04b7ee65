"""The real frameworks on stand-in model servers. What counts is what the model was sent."""

import asyncio
import contextlib
import json

import agents
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call

import keepmind
from keepmind import InvalidInput, aio
from keepmind.integrations.langchain import KeepmindMiddleware
from keepmind.integrations.openai_agents import KeepmindSession, memory_tools
from keepmind.messages.withheld import MARKER
from tests.support.frameworks import FRAMEWORKS, INSTRUCTIONS, agents_model, langchain_model
from tests.support.providers import Fail, StandIn, call
from tests.support.server import Server

PAIRS = [
    (framework, provider)
    for framework in FRAMEWORKS
    for provider in ("openai-compatible", "openai", "anthropic")
    if (framework, provider) != ("openai-agents", "anthropic")
]
each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)


@pytest.fixture
def memory(local):
    return local()


@pytest.fixture
def start(memory):
    with contextlib.ExitStack() as stack:

        def started(framework, provider="openai-compatible", callers=memory.caller, **options):
            model = stack.enter_context(StandIn(provider))
            return stack.enter_context(FRAMEWORKS[framework](model, callers, **options)), model

        yield started


def said(caller, id="thread-7"):
    return [message.text for message in caller.conversations.get(id).messages() if message.role != "tool"]


@each_framework
@pytest.mark.parametrize("mode", ["sync", "async", "stream"])
def test_turns_are_recorded_once_and_the_briefing_is_not(start, alice, framework, mode):
    alice.facts.add("Is vegetarian")
    alice.conversations.open("earlier").append([{"role": "user", "content": "The hike starts at Lake Bled."}])
    agent, model = start(framework)
    model.script("At the lake.", "OK", call("order", dish="soup"), "OK")
    replies = [agent.say(text, mode=mode) for text in ("Where does the hike start?", "ok", "ok")]
    assert replies == ["At the lake.", "OK", "OK"]
    assert said(alice) == ["Where does the hike start?", "At the lake.", "ok", "OK", "ok", "", "OK"]
    first, *_, last = model.requests
    assert first.messages[0]["content"].startswith(INSTRUCTIONS)
    assert [first.text.count(each) for each in ("Is vegetarian", "Lake Bled", "Where does the hike")] == [1, 1, 1]
    assert (last.text.count("Is vegetarian"), last.last, len(last.messages)) == (1, "Ordered soup.", 8)
    assert {"order", "remember_fact", "search_history"} <= set(first.tools)
    assert "Is vegetarian" not in repr(agent.histories)


@pytest.mark.parametrize(("framework", "provider"), PAIRS)
def test_a_fact_that_the_model_saves_and_forgets_is_never_sent_again(start, alice, framework, provider):
    agent, model = start(framework, provider)
    model.script(call("remember_fact", text="Is allergic to peanuts", reason="said so"), "No peanuts, then. Booked.")
    agent.say("I am allergic to peanuts. Book a table.")
    (fact,) = alice.facts.list()
    assert json.loads(model.requests[-1].last)["status"] == "saved"
    model.script(call("forget_fact", id=fact.id), "Forgotten.")
    agent.say("Forget my peanut allergy.")
    agent.say("What is for lunch?")
    assert not alice.facts.list()
    for request in model.requests[-2:]:
        assert "peanut" not in request.text
        assert f"{MARKER} Book a table." in request.text
    assert (len(said(alice)), alice.conversations.get("thread-7").archives()) == (8, [])


@each_framework
@pytest.mark.parametrize("with_sources", [False, True])
def test_the_frameworks_copy_does_not_bring_back_what_a_person_forgot(start, alice, framework, with_sources):
    agent, model = start(framework)
    agent.say("Hello")
    agent.say("My locker code is 48213.")
    alice.forget("My locker code is 48213", with_sources=with_sources)
    for _ in range(2):
        agent.say("What is my locker code?")
        assert "48213" not in model.requests[-1].text
    assert len(said(alice)) == 8 - with_sources


@each_framework
def test_one_agent_serves_many_callers_at_once(start, memory, framework):
    names = ["ann", "ben", "cem"]
    agent, model = start(framework)

    def save(request):
        return "Saved." if request.messages[-1]["role"] == "tool" else call("remember_fact", text=request.last)

    async def together():
        await asyncio.gather(*(agent.run(f"Owns {name}-boat", name, f"thread-{name}") for name in names))

    model.default = save
    agent.loop.run_until_complete(together())
    assert [[fact.text for fact in memory.caller(name).facts.list()] for name in names] == [
        [f"Owns {name}-boat"] for name in names
    ]
    assert [sum(f"{name}-boat" in request.text for name in names) for request in model.requests] == [1] * 6


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("adapters") / "memory.db", {"recall": {"encoder": "none"}}) as running:
        yield running


@each_framework
@pytest.mark.parametrize("kind", ["remote", "aio-local", "aio-remote"])
def test_any_kind_of_handle_will_do(start, alice, server, framework, kind):
    with keepmind.connect(server.url, server.token(f"{framework}-{kind}")) as remote:
        caller = alice if kind == "aio-local" else remote
        agent, model = start(framework, callers=lambda _: caller if kind == "remote" else aio.awaited(caller))
        model.script(call("remember_fact", text="Is allergic to peanuts"), "Booked.")
        agent.say("I am allergic to peanuts. Book a table.", mode="sync")
        assert "Is allergic to peanuts" in model.requests[-1].messages[0]["content"]
        caller.facts.forget(caller.facts.list()[0].id)
        agent.say("Lunch?", mode="sync")
        assert "peanut" not in model.requests[-1].text
        assert len(said(caller)) == 5


@each_framework
@pytest.mark.parametrize("off", ["record", "briefing", "tools"])
def test_each_part_can_be_switched_off(start, alice, framework, off):
    alice.facts.add("Is vegetarian")
    agent, model = start(framework, **{off: False})
    agent.say("Dinner?")
    (request,) = model.requests
    parts = {"record": said(alice), "briefing": "vegetarian" in request.text, "tools": "remember_fact" in request.text}
    assert [part for part, is_on in parts.items() if not is_on] == [off]


@each_framework
def test_the_briefing_obeys_its_reach_and_the_memory_switches(start, alice, framework):
    alice.facts.add("Is vegetarian")
    alice.conversations.open("earlier").append([{"role": "user", "content": "The hike starts at Lake Bled."}])
    alice.conversations.open("private").update(memory_enabled=False)
    agent, model = start(framework, recall="conversation")

    def sent(thread):
        agent.say("Where does the hike start?", thread=thread)
        return [word for word in ("vegetarian", "Bled", "remember_fact") if word in model.requests[-1].text]

    assert (sent("one"), sent("private")) == (["vegetarian", "remember_fact"], [])
    alice.disable_memory()
    assert sent("two") == []


@each_framework
def test_a_project_sees_its_own_facts_and_the_general_ones(start, alice, framework):
    for text, project in [("Uses bun", "shop"), ("Uses cargo", "engine"), ("Uses vim", None)]:
        alice.facts.add(text, project=project)
    agent, model = start(framework, project="shop")
    agent.say("Which tools do I use?")
    assert [f"Uses {tool}" in model.requests[0].text for tool in ("bun", "cargo", "vim")] == [True, False, True]


@each_framework
def test_a_wrong_call_is_a_result_that_the_model_can_read(start, framework):
    agent, model = start(framework)
    model.script(call("remember_fact", words="Is tall"), "Sorry.")
    assert agent.say("I am tall.") == "Sorry."
    assert "words" in json.loads(model.requests[-1].last)["error"]


@each_framework
def test_a_request_is_kept_when_the_model_fails(start, alice, framework):
    agent, model = start(framework)
    model.script(Fail(400))
    with pytest.raises(Exception, match="failed on purpose"):
        agent.say("Hello")
    assert said(alice) == ["Hello"]


@each_framework
def test_what_is_no_handle_or_no_option_is_refused(start, framework):
    with pytest.raises(InvalidInput, match="recall must be"):
        start(framework, recall="everyone")[0].say("Hello")
    with pytest.raises(InvalidInput, match="Give a conversation"):
        KeepmindSession("thread-7")


def test_langchain_without_a_checkpointer_or_tools_and_beside_a_trimming_middleware(alice):
    @wrap_model_call
    def newest_only(request, handler):
        return handler(request.override(messages=request.messages[-1:]))

    with StandIn() as model:
        agent = create_agent(langchain_model(model), middleware=[newest_only, KeepmindMiddleware(alice)])
        for _ in range(2):
            agent.invoke({"messages": "ok"}, {"configurable": {"thread_id": 7}})
        history = agent.invoke({"messages": "Hi"})["messages"]
        agent.invoke({"messages": [*history, ("user", "Bye")]})
        assert len(model.requests[-1].messages) == 2
        agent = create_agent(langchain_model(model), middleware=[KeepmindMiddleware(alice)])
        model.script(call("remember_fact", text="Is tall"))
        agent.invoke({"messages": "I am tall."})
    assert (said(alice, "7"), said(alice, history[0].id)) == (["ok", "OK"] * 2, ["Hi", "OK", "Bye", "OK"])
    assert [fact.text for fact in alice.facts.list()] == ["Is tall"]


def test_a_session_alone_briefs_and_its_tools_end_with_its_run(alice, chat):
    alice.facts.add("Is vegetarian")

    async def runs(model):
        agent = agents.Agent(name="Helper", model=agents_model(model), tools=memory_tools())
        session = KeepmindSession(chat)
        for _ in range(2):
            await agents.Runner.run(agent, "Dinner?", session=session)
        await agents.Runner.run(agent, "Dinner?")
        assert [item["role"] for item in await session.get_items()] == ["user", "assistant"] * 2
        assert (await session.pop_item())["content"][0]["text"] == "OK"
        assert await session.get_items(1) == [{"role": "user", "content": "Dinner?"}]
        await session.clear_session()
        assert (await session.get_items(), await session.pop_item()) == ([], None)

    with StandIn("openai") as model:
        asyncio.run(runs(model))
    assert [(each.text.count("vegetarian"), bool(each.tools)) for each in model.requests] == [(1, True)] * 2 + [
        (0, False)
    ]


@pytest.mark.parametrize("store", ["append", "record"])
def test_a_context_that_goes_through_openai_agents_is_not_stored_again(chat, store):
    async def turns(model):
        agent = agents.Agent(name="Helper", model=agents_model(model))
        for turn in range(8):
            result = await agents.Runner.run(agent, chat.context(f"Question {turn // 2}").responses["input"])
            getattr(chat, store)(result.to_input_list())

    with StandIn("openai") as model:
        asyncio.run(turns(model))
    assert chat.message_count == 16


@pytest.mark.parametrize("store", ["append", "record"])
def test_a_context_that_goes_through_langgraph_is_not_stored_again(alice, chat, store):
    with StandIn() as model:
        agent = create_agent(langchain_model(model))
        for turn in range(8):
            if turn == 4:
                alice.facts.add("Is vegetarian")
            getattr(chat, store)(agent.invoke({"messages": chat.context(f"Question {turn // 2}").messages})["messages"])
    assert chat.message_count == 16
