"""Turns in conversations that outgrow the window."""

import asyncio

import pytest

from keepmind import Agent, Busy, InvalidInput, LimitExceeded, ModelError
from keepmind.agent import ContextOverflow, Sampling, TurnOptions
from keepmind.context import estimate_tokens
from keepmind.testing import Pause, ScriptedModel, call
from tests.support.llama import llama_server
from tests.support.providers import Fail, StandIn
from tests.support.turns import events_of, filler, notices, running, sent, transcript

SMALL = {"token": {"max_tokens_per_request": 3000}}
RULE = "Never deploy on a Friday; ask Imogen first."


def long_chat(memory, turns=40):
    chat = memory.caller("alice").conversations.open(name="Garden")
    chat.append(filler(turns))
    return chat


def test_a_backlog_larger_than_the_window_is_summarised_in_pieces(db, open_memory):
    memory = open_memory(db, **SMALL)
    chat, model = long_chat(memory, 100), ScriptedModel("Hello")
    model.summary = lambda request: f"Summary number {len(model.side_requests)}."
    before = transcript(chat)
    events = events_of(Agent(memory, model), chat, "Where were we?")

    pieces = model.side_requests
    assert len(pieces) > 2 and "Summary number 1." in sent(pieces[1])
    assert all(sum(estimate_tokens(m["content"]) for m in piece.messages) <= 3000 for piece in pieces)
    started, finished = (event for event in events if event.type.startswith("compaction"))
    assert started.type == "compaction.started" and finished.messages > 150 and finished.usage.input_tokens
    assert finished.summary_id == chat.summaries()[-1].id == events[-1].reply.turn.context.summary_id
    assert f"Summary number {len(pieces)}." in sent(model.requests[0])
    assert all(event.tokens <= event.max_tokens == 3000 for event in events if event.type == "context.usage")
    assert transcript(chat)[:-2] == before


def test_a_pinned_rule_outlasts_three_compactions(local):
    memory, model = local(**SMALL), ScriptedModel("a", "b", "c")
    agent, chat = Agent(memory, model), long_chat(memory, 0)
    chat.caller.facts.add(RULE, pinned=True)
    for number in range(3):
        chat.append(filler(20, start=20 * number))
        assert any(event.type == "compaction.finished" for event in events_of(agent, chat, "Go on"))
    assert RULE in sent(model.requests[-1])


@pytest.mark.parametrize("summary", [ModelError("Down"), "", " \n"])
def test_a_failing_summariser_leaves_history_alone(local, summary):
    memory = local(**SMALL)
    chat, model = long_chat(memory), ScriptedModel(call("search_facts"), "Still here", summary=summary)
    before = transcript(chat)
    events = events_of(Agent(memory, model), chat, "Hello")
    assert events[-1].reply.text == "Still here" and "compaction_failed" in notices(events)
    assert events[-1].reply.turn.context.messages_left_out > 0 and len(model.side_requests) == 1
    assert transcript(chat)[: len(before)] == before and not chat.summaries()


def test_dropping_asks_for_no_summary(local):
    memory, model = local(context={"overflow": "drop"}, **SMALL), ScriptedModel("Hi")
    assert Agent(memory, model).run(long_chat(memory), "Hello").turn.context.messages_left_out > 0
    assert not model.side_requests


def test_the_request_survives_more_tool_rounds_than_fit(local):
    def read(page: int) -> str:
        return f"Page {page}. " + "lorem ipsum dolor " * 150

    memory, request = local(**SMALL), "Read all twelve pages, then answer in Welsh."
    model = ScriptedModel(*(call("read", page=page) for page in range(12)), "Done")
    chat = long_chat(memory, 3)
    assert Agent(memory, model, tools=[read]).run(chat, request).status == "completed"
    assert all(request in sent(each) for each in model.requests) and "Page 11." in sent(model.requests[-1])
    assert [text for role, text in transcript(chat) if role == "tool"] == [read(page) for page in range(12)]


def test_calls_whose_results_cannot_fit_are_not_made_again(local):
    def pay(invoice: int) -> str:
        return "Paid."

    memory, model = local(), ScriptedModel([call("pay", invoice=n) for n in range(20)], "Never", context_window=2048)
    chat = long_chat(memory, 0)
    with pytest.raises(LimitExceeded, match="The tools ran"):
        Agent(memory, model, tools=[pay]).run(chat, "Pay them all")
    assert len(model.requests) == 1 and transcript(chat).count(("tool", "Paid.")) == 20


def test_compacting_on_request(local):
    memory, model = local(), ScriptedModel(Pause())
    agent, chat = Agent(memory, model), long_chat(memory, 10)
    with running(agent, chat, "Hello", until=lambda: model.requests), pytest.raises(Busy):
        asyncio.run(agent.compact(chat))
    model.summary = ""
    with pytest.raises(ModelError):
        asyncio.run(agent.compact(chat))
    model.summary = "Hedges and sheds."
    assert asyncio.run(agent.compact(chat)).summary_id == chat.summaries()[-1].id
    assert "Hedges and sheds." in str(chat.context("Hi").messages) and chat.running_turn() is None
    with pytest.raises(InvalidInput, match="needs a model"):
        asyncio.run(Agent(memory).compact(chat))


@pytest.mark.parametrize("provider", ["openai", "anthropic", "openai-compatible"])
def test_an_overflow_shrinks_the_request(local, provider):
    with StandIn(provider, window=3000) as stand_in:
        memory = local(model=stand_in.settings)
        agent, chat = Agent(memory), long_chat(memory)
        events = events_of(agent, chat, "Hello")
        assert events[-1].reply.text == "OK" and "overflow" in notices(events)
        assert "overflow" not in notices(events_of(agent, chat, "Again"))


def test_a_provider_that_drops_messages_silently_is_reported(local):
    with StandIn("ollama") as ollama:
        memory = local(model=ollama.settings)
        agent, chat = Agent(memory), long_chat(memory)
        assert "truncated_by_provider" not in notices(events_of(agent, chat, "Hello"))
        ollama.reported_tokens = 1000
        assert "truncated_by_provider" in notices(events_of(agent, chat, "Hello"))


def test_a_thrifty_tokenizer_is_not_taken_for_truncation(local):
    with StandIn("ollama") as ollama:
        memory = local(model=ollama.settings)
        chat, said = long_chat(memory, 0), "Посылка пришла повреждённой, и я хотел бы вернуть деньги. " * 200
        ollama.reported_tokens = len(said) // 4
        assert "truncated_by_provider" not in notices(events_of(Agent(memory), chat, said))


def test_what_one_conversation_teaches_does_not_shrink_another(local):
    memory = local(**SMALL)
    model = ScriptedModel(ContextOverflow("Too long"), "Shorter", "Again", "Other")
    agent, chat = Agent(memory, model), long_chat(memory)
    assert agent.run(chat, "Hello").text == "Shorter"
    assert agent.run(chat, "Hello").turn.context.max_tokens < 3000
    assert agent.run(memory.caller("bob").conversations.open(), "Hello").turn.context.max_tokens == 3000


def test_an_old_number_reaches_a_model_with_a_small_window_and_all_tools(local):
    memory, policy = local(), "My home insurance policy number is POL-654245EF."
    model = ScriptedModel(call("search_history", query="policy number"), "Found it", context_window=2048)
    chat, aside = long_chat(memory, 0), "The removal firm scratched the piano and nobody wants to pay. " * 5
    chat.append([{"role": "user", "content": f"{aside}{policy} {aside}"}, *filler(20)])
    Agent(memory, model).run(chat, "What was my insurance policy number again?")
    assert policy in sent(model.requests[0]) and policy in model.requests[1].messages[-1]["content"]


def test_a_conversation_s_own_model_does_everything_with_no_fallback(local):
    with StandIn("openai") as default, StandIn("anthropic") as own:
        memory = local(model=default.settings, models={"own": {**own.settings, "retries": 0}}, **SMALL)
        agent, chat = Agent(memory), memory.caller("alice").conversations.open().update(model="own")
        chat.append(filler(40))
        own.name = own.summary = Fail(500)
        own.script("Fine", Fail(500))
        assert agent.run(chat, "Hello").turn.model == "anthropic:stand-in"
        with pytest.raises(ModelError):
            agent.run(chat, "Again")
        agent.close()
        assert {request.purpose for request in own.all_requests} == {"turn", "summary", "name"}
        assert not default.all_requests


def test_a_conversation_runs_past_the_window_of_a_real_server(local):
    window = 768
    with llama_server(window) as settings:
        # The window is not given, so the first request meets the server's own overflow error.
        memory = local(model=settings, tools={"channels": {"plain": []}})
        agent, chat = Agent(memory), long_chat(memory, 8)
        short = {"channel": "plain", "options": TurnOptions(sampling=Sampling(max_output_tokens=12))}
        before = transcript(chat)
        first = events_of(agent, chat, "What is the capital of France?", **short)
        second = events_of(agent, chat, "Name one colour.", **short)

    assert "overflow" in notices(first) and "overflow" not in notices(second)
    assert any(event.type == "compaction.finished" and event.summary_id for event in first)
    for events in (first, second):
        reply, deltas = events[-1].reply, [event.text for event in events if event.type == "text.delta"]
        assert len(deltas) > 1 and "".join(deltas) == reply.text
        assert reply.usage.output_tokens > 0 and 0 < reply.turn.context.tokens <= window
    assert transcript(chat)[:-4] == before
