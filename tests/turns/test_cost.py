"""What a turn costs, as counts, and that its first context is right although it is read before the input is stored."""

import asyncio
import sys
import threading
from dataclasses import replace

import pytest

from keepmind import Agent, ModelError
from keepmind.agent import TurnOptions
from keepmind.testing import ScriptedModel, call
from tests.support.programs import wait_for
from tests.support.providers import Fail, Hang, StandIn
from tests.support.server import InProcess, ok
from tests.support.statements import recorded_statements
from tests.support.turns import filler, sent, transcript

UNNAMED = {"agent": {"name_conversations": False}}
ROOMY = {"token": {"max_tokens_per_request": 400_000}, **UNNAMED}


def test_a_turn_with_no_tool_call_takes_at_most_24_statements(db):
    with (
        recorded_statements() as statements,
        StandIn() as provider,
        InProcess(db, {"model": provider.settings, "recall": {"encoder": "none"}, **UNNAMED}) as server,
    ):
        client, alice = server.client("alice"), server.memory.caller("alice")
        alice.facts.add("Lives in Lisbon")
        server.memory.common_facts.add("The shop opens at nine")
        chat, agent = alice.conversations.open("first"), Agent(server.memory)
        chat.append(filler(20))
        agent.run(chat, "The first turn loads the facts")
        for turn in (
            lambda: ok(client.post("/api/conversations/first/turns", json={"input": "Hello"})),
            lambda: client.post("/api/conversations/first/turns", json={"input": "Hello", "stream": True}),
            lambda: ok(client.post("/api/responses", json={"input": "Hello", "conversation": "first"})),
            lambda: agent.run(chat, "Hello"),
        ):
            statements.clear()
            turn()
            assert 10 < len(statements) <= 24, statements
            assert "Lisbon" in provider.requests[-1].text and "opens at nine" in provider.requests[-1].text
        assert transcript(chat)[-8:] == [("user", "Hello"), ("assistant", "OK")] * 4


def calls_on_the_loop(agent, chat):
    """Of functions, which unlike a time is the same on any machine."""
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event in ("call", "c_call")

    async def turn():
        sys.setprofile(note)
        try:
            await agent.arun(chat, "And the shed?")
        finally:
            sys.setprofile(None)

    asyncio.run(turn())
    return count


@pytest.mark.parametrize("provider", ["openai-compatible", "openai", "anthropic", None])
def test_a_long_history_adds_no_work_to_the_event_loop(local, provider):
    with StandIn(provider or "openai") as stand_in:
        memory = local(model=stand_in.settings | {"context_window": 1_000_000}, **ROOMY)
        # It reports no usage, so the turn estimates that from the whole request.
        scripted = ScriptedModel(*["OK"] * 3)
        agent = Agent(memory, None if provider else scripted)
        short, long = (memory.caller("alice").conversations.open() for _ in range(2))
        long.append(filler(750))
        agent.run(short, "The first turn loads the provider's library")
        assert calls_on_the_loop(agent, long) < calls_on_the_loop(agent, short) + 750
        assert len((stand_in if provider else scripted).requests[1].messages) > 1_500
    assert transcript(long)[-1] == ("assistant", "OK")


def test_a_long_turn_streams_fails_and_stops_like_a_short_one(local):
    with StandIn() as provider:
        memory = local(model=provider.settings, **ROOMY)
        agent, chat = Agent(memory), memory.caller("alice").conversations.open()
        chat.append(filler(40))
        provider.script(["Let me see.", call("search_facts")], "Nothing.", Fail(401), Hang("Once upon"))
        assert agent.run(chat, "What do you know?").text == "Let me see.\n\nNothing."
        with pytest.raises(ModelError, match="refused the key"):
            agent.run(chat, "Tell a story")

        async def stop_midway():
            async for event in agent.stream(chat, "Tell a story"):
                if getattr(event, "text", "") == " upon":
                    chat.stop()
            return event.reply

        reply = asyncio.run(stop_midway())
        assert (reply.status, reply.text) == ("stopped", "Once upon")
        wait_for(lambda: "keepmind-side-loop" not in [thread.name for thread in threading.enumerate()], 5)


@pytest.mark.parametrize("asked_for_by", ["the turn", "the provider's SDK"])
def test_a_long_turn_needs_no_new_thread(local, monkeypatch, asked_for_by):
    """A system that is short of memory has none to give."""
    start, side_loops = threading.Thread.start, []

    def start_others(thread):
        side_loops.append(thread.name == "keepmind-side-loop")
        if (thread if asked_for_by == "the turn" else threading.current_thread()).name == "keepmind-side-loop":
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_others)
    with StandIn() as provider:
        memory = local(model=provider.settings, **ROOMY)
        (chat := memory.caller("alice").conversations.open(name="Long")).append(filler(40))
        provider.script("Hello again.")
        assert Agent(memory).run(chat, "Hello").text == "Hello again." and any(side_loops)


class Interrupted(ScriptedModel):
    """Runs `meanwhile` after a turn has read its first context, and before it stores its input."""

    meanwhile = None

    async def real_window(self):
        if self.meanwhile:
            self.meanwhile()


@pytest.mark.parametrize("notes", [0, 3, 60])
def test_the_first_context_is_the_one_that_a_later_reading_gives(db, open_memory, notes):
    settings = {"token": {"max_tokens_per_request": 4_000}, "context": {"overflow": "drop"}, **UNNAMED}
    memory, model, records = open_memory(db, **settings), Interrupted("OK", "OK"), []
    for name in ("alice", "bob"):
        chat = memory.caller(name).conversations.open()
        chat.append([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "The key is in the urn."}])
        chat.append(filler(notes))
        model.meanwhile = (lambda: chat.update(name="Changed")) if name == "bob" else None  # noqa: B023
        turn = Agent(memory, model).run(chat, "Where is the key?", options=TurnOptions(instructions="Rhyme.")).turn
        record = turn.context
        wording = replace(record.wording, quotes=[replace(quote, message_id="") for quote in record.wording.quotes])
        records.append(replace(record, first_message_id=None, excerpt_ids=len(record.excerpt_ids), wording=wording))
    assert model.requests[0].messages == model.requests[1].messages and "in the urn" in sent(model.requests[0])
    assert records[0] == records[1]


@pytest.mark.parametrize("change", ["forget", "forget common", "delete", "clear", "memory off", "append"])
def test_a_change_just_before_the_input_is_stored_reaches_the_model(memory, alice, chat, change):
    (message,) = chat.append([{"role": "user", "content": "My locker code is zebra-4417."}])
    fact, common = alice.facts.add("Is allergic to walnuts"), memory.common_facts.add("The shop opens at nine")
    model = Interrupted("OK")
    model.meanwhile, word = {
        "forget": (lambda: alice.facts.forget(fact.id), "walnuts"),
        "forget common": (lambda: memory.common_facts.forget(common.id), "opens at nine"),
        "delete": (lambda: chat.delete_message(message.id), "zebra"),
        "clear": (chat.clear, "zebra"),
        "memory off": (lambda: chat.update(memory_enabled=False), "walnuts"),
        "append": (lambda: chat.append([{"role": "assistant", "content": "One more thing."}]), "One more thing"),
    }[change]
    assert Agent(memory, model).run(chat, "Hello").status == "completed"
    assert (word in sent(model.requests[0])) == (change == "append")


def test_one_callers_blocked_turns_hold_up_no_others(local):
    """Turns go through their costly parts a few at a time. These ones are stuck in one, and take many places."""
    memory, stuck, let_go = local(), [], asyncio.Event()
    alice, bob = memory.caller("alice"), memory.caller("bob")

    class StuckSummaries(ScriptedModel):
        async def stream(self, request):
            if request.purpose == "summary":
                stuck.append(request)
                await let_go.wait()
            async for item in super().stream(request):
                yield item

    agent = Agent(memory, StuckSummaries(*["OK"] * 7, context_window=4_000))
    chats = [alice.conversations.open(name=f"Long {number}") for number in range(6)]
    for chat in chats:
        chat.append(filler(30))

    async def turns():
        long = asyncio.gather(*(agent.arun(chat, "Hello") for chat in chats))
        await asyncio.to_thread(wait_for, lambda: stuck)
        assert (await agent.arun(bob.conversations.open(name="Short"), "Hello")).status == "completed"
        await asyncio.to_thread(wait_for, lambda: len(stuck) == len(chats))
        let_go.set()
        return [reply.status for reply in await long]

    assert asyncio.run(turns()) == ["completed"] * 6
