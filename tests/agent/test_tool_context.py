"""An agent's own tools learn whom they run for."""

import asyncio

import pytest

from keepmind import Agent
from keepmind.agent import ModelResponse, TurnOptions, tool_context
from keepmind.errors import InvalidInput
from keepmind.testing import ScriptedModel, call


def whoami() -> str:
    """Say who is asking."""
    here = tool_context()
    return f"{here.caller.name} {here.chat and here.chat.id} {here.turn_id} {here.channel}"


def test_a_tool_is_told_its_turn_and_the_model_has_no_say(local):
    memory = local(tools={"channels": {"voice": ["whoami"]}}, agent={"name_conversations": False})
    alice = memory.caller("alice")
    model = ScriptedModel([call("whoami"), call("whoami", caller="bob")], "Done", call("whoami"), "Done")
    agent = Agent(memory, model, [whoami])
    honest, forged = agent.run(
        alice.conversations.open("c"), "Hi", channel="voice", options=TurnOptions("t1")
    ).tool_calls
    assert (honest.result, forged.is_error) == ("alice c t1 voice", True)
    assert model.requests[0].tools[0].parameters["properties"] == {}
    assert agent.run(alice, "Hi", options=TurnOptions("t2", store=False)).tool_calls[0].result == "alice None t2 None"
    with pytest.raises(InvalidInput, match="inside a tool"):
        tool_context()


def test_turns_that_run_at_once_each_see_their_own_caller(local):
    memory, names = local(agent={"name_conversations": False}), ["ann", "ben", "cy"]
    together = asyncio.Barrier(len(names))

    class CallsOnce:
        name, context_window = "calls-once", None

        async def stream(self, request):
            yield ModelResponse(() if request.messages[-1]["role"] == "tool" else (call("note"),))

    async def note() -> str:
        """Leave a note."""
        await together.wait()
        return tool_context().caller.facts.add(f"Talks in {tool_context().chat.id}").id

    async def talk():
        agent = Agent(memory, CallsOnce(), [note])
        await asyncio.gather(*(agent.arun(memory.caller(n).conversations.open(f"{n}'s"), "Hi") for n in names))

    asyncio.run(talk())
    assert [[fact.text for fact in memory.caller(n).facts.list()] for n in names] == [
        [f"Talks in {n}'s"] for n in names
    ]
