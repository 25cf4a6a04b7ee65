"""Servers that want their reasoning back with a tool call, through `Agent` and through `context`."""

import json

import openai
import pytest

from keepmind import Agent
from keepmind.agent import Toolbox, ToolSpec, TurnOptions
from keepmind.errors import ModelError
from tests.support import dialects
from tests.support.providers import Fail, StandIn, Think, call


@pytest.fixture(params=["Gemini", "DeepSeek", "Kimi", "OpenRouter"])
def provider(request):
    with StandIn(wire=getattr(dialects, request.param)()) as stand_in:
        yield stand_in


@pytest.fixture
def memory(local, provider):
    return local(model={**provider.settings, "retries": 0}, agent={"name_conversations": False})


def thoughts_in(request):
    """The reasoning that can be read in a request."""
    messages = request.body["messages"]
    details = [each["text"] for message in messages for each in message.get("reasoning_details", ()) if "text" in each]
    return details + [message["reasoning_content"] for message in messages if "reasoning_content" in message]


def expected(provider, *thoughts):
    return [] if isinstance(provider.wire, dialects.Gemini) else list(thoughts)


def script_a_search_and_a_save(provider):
    save = call("remember_fact", text="Uses pnpm", reason="said so")
    provider.script([Think("Is it known?"), call("search_facts"), call("list_conversations")])
    provider.script([Think("It is new."), "Saving.", save], "Saved.", "Bye.")


def assert_sent_back_within_the_turn(provider):
    *_, last_round, next_turn = provider.requests
    assert thoughts_in(last_round) == expected(provider, "Is it known?", "It is new.")
    assert not any(word in next_turn.text for word in ("reasoning", "thought_signature"))


def test_the_agent_sends_it_back_after_a_search_and_after_a_save(memory, chat, provider):
    script_a_search_and_a_save(provider)
    agent = Agent(memory)
    assert agent.run(chat, "I use pnpm").text.endswith("Saved.")
    agent.run(chat, "Thanks")
    assert_sent_back_within_the_turn(provider)


def test_a_context_sends_it_back_in_a_loop_of_ones_own(memory, chat, provider):
    script_a_search_and_a_save(provider)
    toolbox = Toolbox(memory)

    def ask(client):
        with client.chat.completions.stream(model="m", messages=chat.context().messages) as stream:
            message = stream.get_final_completion().choices[0].message
        chat.append([message])
        return message.tool_calls

    with openai.OpenAI(base_url=provider.url, api_key="none") as client:
        for text in ("I use pnpm", "Thanks"):
            chat.append({"role": "user", "content": text})
            while calls := ask(client):
                for each in calls:
                    result = toolbox.call(chat, each.function.name, each.function.arguments)
                    chat.append({"role": "tool", "tool_call_id": each.id, "content": result.content})
    *_, last_round, _ = provider.requests
    assert "".join(thoughts_in(last_round)) == "".join(expected(provider, "Is it known?", "It is new."))
    assert not any(word in provider.requests[-1].text for word in ("reasoning", "thought_signature"))


def test_it_outlives_a_client_tool_a_failure_and_the_agent(memory, chat, provider):
    options = TurnOptions(client_tools=[ToolSpec("weather")])
    provider.script([Think("First look."), call("search_facts")], Fail(500), [Think("Then ask."), call("weather")])
    with pytest.raises(ModelError):
        Agent(memory).run(chat, "Is it dry?", options=options)
    (pending,) = Agent(memory).run(chat, "Is it dry?", options=options).pending_calls
    result = {"role": "tool", "tool_call_id": pending.id, "content": "Dry"}
    assert Agent(memory).run(chat, [result], options=options).status == "completed"
    assert thoughts_in(provider.requests[-1]) == expected(provider, "First look.", "Then ask.")


@pytest.mark.parametrize("by_the_model", [True, False])
def test_after_a_forget_the_turn_goes_on_without_the_text_of_its_reasoning(memory, alice, chat, provider, by_the_model):
    fact = alice.facts.add("Is allergic to peanuts")

    def tidy_up() -> str:
        """Tidy up."""
        alice.facts.forget(fact.id)
        return "Done"

    forget = call("forget_fact", id=fact.id) if by_the_model else call("tidy_up")
    provider.script([Think("Groundnuts harm her."), call("list_conversations")])
    provider.script([Think("She is allergic to peanuts."), forget], "Forgotten.")
    assert Agent(memory, tools=[tidy_up]).run(chat, "Drop what you know of my health").status == "completed"
    assert "nuts" not in provider.requests[-1].text and len(provider.requests) == 3


def test_a_clients_own_history_is_still_accepted_once_it_is_masked(memory, alice, chat, provider):
    fact, history = alice.facts.add("Is allergic to peanuts"), [{"role": "user", "content": "Drop my allergy"}]
    provider.script([Think("She is allergic to peanuts."), call("forget_fact", id=fact.id)], "Forgotten.")
    with openai.OpenAI(base_url=provider.url, api_key="none") as client:
        for _ in range(2):
            with client.chat.completions.stream(model="m", messages=chat.record(history).history) as stream:
                history.append(stream.get_final_completion().choices[0].message)
            chat.record(history)
            for each in history[-1].tool_calls or ():
                result = Toolbox(memory).call(chat, each.function.name, each.function.arguments)
                history.append({"role": "tool", "tool_call_id": each.id, "content": result.content})
    assert history[-1].content == "Forgotten." and "nuts" not in provider.requests[-1].text


def test_a_call_that_was_shortened_to_fit_is_still_accepted(local, provider):
    memory = local(model={**provider.settings, "context_window": 4000}, agent={"name_conversations": False})

    def publish(text: str) -> str:
        """Publish a text."""
        return "Published"

    provider.script([Think("A long one."), call("publish", text="word " * 4000)], "Done.")
    assert Agent(memory, tools=[publish]).run(memory.caller("alice").conversations.open(), "Write").text == "Done."
    assert "shortened" in json.dumps(provider.requests[-1].body["messages"][-2])
