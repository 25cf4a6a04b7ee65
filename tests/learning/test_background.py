import asyncio
import threading

import pytest

from keepmind import Agent, ModelError
from keepmind.agent import TurnOptions
from keepmind.testing import Pause, ScriptedModel
from tests.support.exports import fact_texts
from tests.support.programs import wait_for
from tests.support.providers import StandIn
from tests.support.stores import python, user
from tests.support.suggestions import asked, proposing, suggested, texts_read

MOVED = "The boxes are finally unpacked here in Porto."
PORTO = proposing(("Lives in Porto", "unpacked here in Porto"))


def learning(mode="save", delay=0, **more):
    return {"facts": {"learn": mode, "learn_delay": delay}, "agent": {"name_conversations": False}, **more}


def test_it_is_off_by_default(memory, alice, chat):
    model = ScriptedModel("Nice.", learn=PORTO)
    with Agent(memory, model) as agent:
        agent.run(chat, MOVED)
    assert (asked(model), fact_texts(alice)) == ([], [])


@pytest.mark.parametrize("mode", ["save", "suggest"])
def test_the_reply_does_not_wait_for_it(db, open_memory, mode):
    alice, replied = open_memory(db, **learning(mode)).caller("alice"), threading.Event()

    class Slow(ScriptedModel):
        async def stream(self, request):
            while request.purpose == "learn" and not replied.is_set():
                await asyncio.sleep(0.01)
            async for item in super().stream(request):
                yield item

    assert Agent(alice.memory, Slow("Nice.", learn=PORTO)).run(alice.conversations.open(), MOVED).text == "Nice."
    replied.set()
    assert wait_for(lambda: (fact_texts if mode == "save" else suggested)(alice)) == ["Lives in Porto"]


def test_turns_are_read_in_batches_and_the_rest_at_closing(db, open_memory):
    memory, model = open_memory(db, **learning(delay=3600)), ScriptedModel(*["OK"] * 12)
    chat = memory.caller("alice").conversations.open()
    with Agent(memory, model) as agent:
        for number in range(12):
            agent.run(chat, f"Step {number}")
            assert number != 9 or wait_for(lambda: asked(model))
    assert list(map(len, texts_read(model))) == [10, 2]


def test_only_turns_that_keepmind_ran_with_memory_and_a_saving_tool_are_read(db, open_memory):
    memory = open_memory(db, **learning(delay=3600, tools={"channels": {"voice": [], "web": ["remember_fact"]}}))
    alice, model = memory.caller("alice"), ScriptedModel(*["OK"] * 6)
    chat, private, later = (alice.conversations.open() for _ in range(3))
    with Agent(memory, model) as agent:
        chat.append([user("recorded")])
        agent.run(chat, "by voice", channel="voice")
        agent.run(chat, "not stored", options=TurnOptions(store=False))
        agent.run(chat, "switched off since", channel="web")
        agent.toolbox.switch("remember_fact", False, channel="web")
        agent.run(private.update(memory_enabled=False), "with memory off")
        private.update(memory_enabled=True)
        agent.run(later, "memory off since")
        later.update(memory_enabled=False)
        agent.run(chat, "an ordinary turn")
    assert texts_read(model) == [["an ordinary turn"]]


def test_each_turn_goes_to_its_own_model_and_to_no_other(db, open_memory):
    with StandIn() as other:
        memory = open_memory(db, **learning(delay=3600, models={"other": other.settings}))
        chat = memory.caller("alice").conversations.open()
        ours, stranger = ScriptedModel("OK"), ScriptedModel(name="stranger")
        with Agent(memory, ours) as agent:
            agent.run(chat, "for ours")
            agent.run(chat, "for the other", options=TurnOptions(model="other"))
            Agent(open_memory(db, **learning()), stranger).close()
        [request] = [each for each in other.all_requests if each.purpose == "learn"]
    assert "for the other" in request.last and "for ours" not in request.last
    assert (texts_read(ours), asked(stranger)) == ([["for ours"]], [])


def test_a_failed_call_is_made_again_and_its_log_quotes_nothing(db, open_memory, caplog):
    alice, answers = open_memory(db, **learning()).caller("alice"), iter([ModelError(f"Refused: {MOVED}"), PORTO])
    Agent(alice.memory, ScriptedModel("Nice.", learn=lambda request: next(answers))).run(
        alice.conversations.open(), MOVED
    )
    assert wait_for(lambda: fact_texts(alice)) == ["Lives in Porto"]
    assert "Learning failed" in caplog.text and "Porto" not in caplog.text


def test_two_nodes_and_a_person_do_not_learn_a_turn_twice(db, open_memory):
    model = ScriptedModel("Nice.", learn=[Pause(0.5), PORTO])
    chat = open_memory(db, **learning()).caller("alice").conversations.open()
    with Agent(chat.caller.memory, model) as first:
        first.run(chat, MOVED)
        with Agent(open_memory(db, **learning()), model) as second:
            asyncio.run(second.learn(second.memory.caller("alice").conversations.get(chat.id)))
    assert (texts_read(model), fact_texts(chat.caller)) == ([[MOVED]], ["Lives in Porto"])


KILLED = """
import sys, time
from keepmind import Agent, Memory
from keepmind.testing import Pause, ScriptedModel

memory = Memory(sys.argv[1], {"recall": {"encoder": "none"}, "facts": {"learn": "save", "learn_delay": 0}})
model = ScriptedModel("Nice.", learn=lambda request: print("learning", flush=True) or Pause())
Agent(memory, model).run(memory.caller("alice").conversations.open(), sys.argv[2])
time.sleep(200)
"""


def test_another_process_goes_on_after_a_kill(db, open_memory):
    with python(KILLED, db, MOVED) as process:
        line = process.stdout.readline()
        process.kill()
    assert line == "learning\n"
    alice = open_memory(db, **learning()).caller("alice")
    Agent(alice.memory, ScriptedModel(learn=PORTO))
    assert wait_for(lambda: fact_texts(alice)) == ["Lives in Porto"]
