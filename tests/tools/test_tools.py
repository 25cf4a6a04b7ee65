"""Python functions and MCP servers as tools."""

import asyncio
import json
import runpy
import socket
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from pydantic import BaseModel

from keepmind import Agent, InvalidInput
from keepmind.agent import tool
from keepmind.testing import ScriptedModel, call
from tests.support.programs import free_port, require, wait_for
from tests.support.providers import StandIn
from tests.support.turns import events_of, filler, notices, offered, sent

MCP_SERVER = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
EXAMPLE = Path(__file__).parents[2] / "examples" / "device_agent"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Guest(BaseModel):
    name: str


def book(day: date, /, guests: list[Guest], vegan: bool = False) -> dict:
    """Book a table.

    Args:
        day: When to come.
    """
    if not guests:
        raise ValueError("Nobody is coming.")
    return {"weekday": day.strftime("%A"), "first": guests[0].name, "day": day}


async def greet(guest: Guest) -> str:
    return f"Hello {guest.name}"


def test_an_unknown_argument_is_refused_by_name_at_any_depth(local):
    def seat(table: int, guest: Guest | None = None, wishes: dict[str, Guest] | None = None) -> str:
        return "Seated"

    def note(text: str, **labels: str) -> str:
        return ", ".join(labels)

    def ring() -> str:
        return "Rung"

    wrong = {
        "time": call("book", day="2026-03-02", guests=[{"name": "Ada"}], time="19:00"),
        "guests.1.age": call("book", day="2026-03-02", guests=[{"name": "Ada"}, {"name": "Bo", "age": 7}]),
        "title": call("greet", name="Ada", title="Dr"),
        "rank": call("greet", guest={"name": "Ada", "rank": 1}),
        "guest.age, wishes.cake.size": call(
            "seat", table=1, guest={"name": "Bo", "age": 7}, wishes={"cake": {"name": "Bo", "size": 2}}
        ),
        "loud": call("ring", loud=True),
    }
    right = [call("seat", table=1, wishes={"cake": {"name": "Bo"}}), call("note", text="x", colour="red")]
    memory, model = local(), ScriptedModel([*wrong.values(), *right], "Done.")
    agent = Agent(memory, model, tools=[book, greet, seat, note, ring])
    *refused, seated, noted = agent.run(memory.caller("alice").conversations.open(), "A table").tool_calls
    for names, each in zip(wrong, refused, strict=True):
        assert each.is_error and each.result.startswith(f"Unknown arguments: {names}. ")
    assert (seated.result, noted.result) == ("Seated", "colour")


def test_calls_results_errors_and_durations_are_kept(memory, alice, chat):
    model = ScriptedModel(
        [call("book", day="2026-03-02", guests=[{"name": "Ada"}]), call("greet", name="Ada")],
        [call("book", day="soon", guests=[]), call("book", day="2026-03-02", guests=[])],
        "Booked.",
    )
    agent = Agent(memory, model, tools=[book, greet])
    reply = agent.run(chat, "A table, please")

    spec = model.requests[0].tools[-2]
    assert spec.description == "Book a table." and spec.parameters["required"] == ["day", "guests"]
    assert spec.parameters["properties"]["day"]["description"] == "When to come."
    booked, greeted, mistyped, failed = calls = agent.turns.reply(alice, reply.turn.id).tool_calls
    assert calls == reply.tool_calls and all(each.duration >= 0 and each.started_at for each in calls)
    assert json.loads(booked.result) == {"weekday": "Monday", "first": "Ada", "day": "2026-03-02"}
    assert greeted.result == "Hello Ada"
    assert mistyped.is_error and "day" in mistyped.result
    assert (failed.is_error, failed.result) == (True, "ValueError: Nobody is coming.")
    assert "Nobody is coming." in sent(model.requests[-1])


def test_slow_and_huge_results(local):
    async def hang() -> str:
        return await asyncio.Future()

    def dump(lines: int) -> str:
        return "a line of the log\n" * lines

    memory = local(agent={"tool_timeout": 1}, token={"max_tokens_per_request": 4000})
    model = ScriptedModel([call("hang"), call("dump", lines=100_000), call("dump", lines=10_000)], "Done")
    chat = memory.caller("alice").conversations.open()
    reply = Agent(memory, model, tools=[hang, dump]).run(chat, "Go")
    late, too_large, large = reply.tool_calls
    assert "no answer in 1 seconds" in late.result and "the limit is 1 MB" in too_large.result
    assert large.result == chat.messages()[-2].text == dump(10_000)
    assert reply.turn.context.shortened_ids == (chat.messages()[-2].id,) and len(sent(model.requests[-1])) < 20_000


@pytest.mark.parametrize("tools", [[book, book], [lambda: 1], [tool(book, name="remember_fact")]])
def test_a_tool_needs_a_name_of_its_own(local, tools):
    with pytest.raises(InvalidInput):
        Agent(local(), tools=tools)


def test_a_live_result_becomes_a_past_reading(local):
    def temperature() -> str:
        return "21.5 degrees"

    memory, model = local(tools={"live": ["temperature"]}), ScriptedModel(call("temperature"), "Mild.", "Hm")
    agent, chat = Agent(memory, model, tools=[temperature]), memory.caller("alice").conversations.open(name="Heat")
    (reading,) = agent.run(chat, "How warm is it?").tool_calls
    agent.run(chat, "And now?")
    chat.append(filler(10))
    asyncio.run(agent.compact(chat))
    fresh, later = (next(m["content"] for m in r.messages if m["role"] == "tool") for r in model.requests[1:])
    summarised = model.side_requests[0].messages[-1]["content"]
    assert reading.live and "past reading" not in fresh.lower()
    for text in (later, summarised):
        assert "21.5 degrees" in text and "past reading" in text.lower() and f"{reading.started_at:%Y-%m-%d}" in text


def test_an_mcp_server_on_stdio(local):
    servers = {
        "house": {"command": sys.executable, "args": [MCP_SERVER], "env": {"UNIT": "%"}},
        "absent": {"command": "no-such-program"},
    }
    memory = local(tools={"mcp": servers, "live": ["humidity"]})
    model = ScriptedModel(
        [call("humidity", room="hall"), call("humidity", room="moon"), call("house_search_facts")],
        [call("crash"), call("humidity", room="attic")],
        "Done",
    )
    events = events_of(Agent(memory, model), memory.caller("alice").conversations.open(), "Damp?")
    hall, moon, renamed, crashed, attic = events[-1].reply.tool_calls
    assert offered(model.requests[0])[-3:] == ["humidity", "house_search_facts", "crash"]
    assert (hall.result, hall.live, renamed.result) == ("hall: 41%", True, "the server's own")
    assert moon.is_error and "No sensor there." in moon.result
    assert crashed.is_error and attic.result == "attic: 41%"
    assert "mcp_unavailable" in notices(events)


def test_an_mcp_server_on_http(local):
    port = free_port()
    with subprocess.Popen([sys.executable, MCP_SERVER, str(port)]) as server:
        try:
            wait_for(lambda: is_listening(port))
            memory = local(tools={"mcp": {"house": {"url": f"http://127.0.0.1:{port}/mcp"}}})
            with Agent(memory, ScriptedModel(call("humidity", room="hall"), "Done")) as agent:
                reply = agent.run(memory.caller("alice").conversations.open(), "Damp?")
        finally:
            server.kill()
    assert reply.tool_calls[0].result == "hall: 41"


@pytest.fixture
def broker():
    port = free_port()
    with subprocess.Popen([require("mosquitto"), "-p", str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: is_listening(port))
            yield port
        finally:
            process.kill()


def test_the_device_agent_on_a_real_broker(local, broker):
    thermostat = runpy.run_path(str(EXAMPLE / "thermostat.py"))["Thermostat"](broker)
    with StandIn() as provider:
        memory = local(model=provider.settings)
        agent = runpy.run_path(str(EXAMPLE / "agent.py"))["device_agent"](memory, broker)
        chat = memory.caller("owner").conversations.open("heating")
        provider.script(
            [call("read_thermostat"), call("set_thermostat", target=99), call("set_thermostat", target=21)],
            "It was 19, and is warming up.",
            call("read_thermostat"),
            "A little warmer.",
        )
        before, refused, accepted = agent.run(chat, "I am cold").tool_calls
        (after,) = agent.run(chat, "And now?").tool_calls
        agent.close()
    thermostat.close()

    assert refused.is_error and "between 5 and 30" in refused.result
    assert (accepted.result, thermostat.target) == ("The target is now 21 °C.", 21)
    assert [json.loads(each.result)["temperature"] for each in (before, after)] == [19, 19.5]
    results = [message["content"].lower() for message in provider.requests[-1].messages if message["role"] == "tool"]
    assert ["past reading" in result for result in results] == [True, False, False, False]
