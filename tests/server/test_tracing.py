"""Spans: what they say, how they nest, and that they hold nothing that a user typed."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

import keepmind.aio
from keepmind import Agent, InvalidInput
from keepmind.testing import ScriptedModel
from tests.support import protocols  # noqa: F401  It imports the A2A SDK without its warning.
from tests.support.programs import wait_for
from tests.support.providers import Fail, StandIn, call
from tests.support.server import InProcess, new_chat, ok

SENSORS = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "support" / "mcp_server.py")]}


@pytest.fixture(scope="session")
def _provider():
    """Libraries keep the first tracer that they get, so there is one provider."""
    provider, exporter = TracerProvider(ALWAYS_ON, shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


@pytest.fixture
def spans(_provider, monkeypatch):
    provider, exporter = _provider
    exporter.clear()
    # `set_tracer_provider` cannot be undone.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return exporter.get_finished_spans


def tree(spans, parent=None):
    below = sorted((s for s in spans if (s.parent and s.parent.span_id) == parent), key=lambda s: s.start_time)
    return [(s.name, inner) if (inner := tree(spans, s.context.span_id)) else s.name for s in below]


def test_a_turn_has_its_recalls_model_calls_and_tools_below_it(local, provider, spans):
    memory = local(model=provider.settings, agent={"name_conversations": False}, context={"recall": "caller"})
    alice = memory.caller("alice")
    alice.conversations.open().append({"role": "user", "content": "The key is under the heron."})

    def look_up() -> str:
        """Runs in a thread of its own."""
        return alice.briefing("heron").text

    provider.script([call("search_history", query="heron"), call("look_up")], "Under the heron.")
    with Agent(memory, tools=[look_up]) as agent, trace.get_tracer("shop").start_as_current_span("request"):
        reply = agent.run(chat := alice.conversations.open(), "Where is the key?")
    tools = [
        ("execute_tool search_history", ["retrieval"]),
        ("execute_tool look_up", [("search_memory", ["retrieval"])]),
    ]
    steps = ["retrieval", "chat stand-in", *tools, "retrieval", "chat stand-in"]
    assert tree(spans()) == [("request", [("invoke_agent keepmind", steps)])]

    first, second = (each for each in spans() if each.name == "chat stand-in")
    last = {each.name: dict(each.attributes) for each in spans()}
    assert last["invoke_agent keepmind"] == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "keepmind",
        "gen_ai.conversation.id": chat.id,
        "gen_ai.usage.input_tokens": sum(each.attributes["gen_ai.usage.input_tokens"] for each in (first, second)),
        "gen_ai.usage.output_tokens": reply.usage.output_tokens,
        "keepmind.turn.id": reply.turn.id,
        "keepmind.turn.status": "completed",
    }
    assert [each.attributes["gen_ai.response.finish_reasons"] for each in (first, second)] == [
        ("tool_call",),
        ("stop",),
    ]
    assert (first.kind, first.attributes["gen_ai.provider.name"]) == (trace.SpanKind.CLIENT, "openai-compatible")
    assert last["search_memory"]["gen_ai.memory.record.count"] >= 1 and last["retrieval"]["keepmind.hits"] >= 1


def test_awaited_calls_at_the_same_time_keep_their_own_parents(tmp_path, spans):
    async def ask(memory, name):
        with trace.get_tracer("shop").start_as_current_span(name):
            await memory.caller(name).recall("heron", limit=3)
            await memory.caller(name).briefing("heron")

    async def main():
        async with keepmind.aio.Memory(tmp_path / "m.db", {"recall": {"encoder": "none"}}) as memory:
            await asyncio.gather(ask(memory, "a"), ask(memory, "b"))

    asyncio.run(main())
    assert tree(spans()) == [(name, ["retrieval", ("search_memory", ["retrieval"])]) for name in "ab"]
    assert spans()[0].attributes["gen_ai.retrieval.top_k"] == 3


def test_background_learning_is_in_no_turns_trace(local, provider, spans):
    memory = local(model=provider.settings, facts={"learn": "suggest", "learn_delay": 0})
    with Agent(memory) as agent:
        agent.run(memory.caller("alice").conversations.open(), "I live in Porto.")
        wait_for(lambda: {"learn", "name"} <= {each.attributes.get("keepmind.purpose") for each in spans()})
    parents = {each.attributes.get("keepmind.purpose"): each.parent for each in spans()}
    assert parents["learn"] is None and parents["name"] == parents["turn"] is not None


def test_a_failure_is_told_by_its_kind_alone(local, spans):
    def broken(request):
        raise RuntimeError("zebra")

    alice = local().caller("alice")
    with pytest.raises(InvalidInput, match="zebra"):
        alice.recall("heron", role="zebra")
    with Agent(alice.memory, ScriptedModel(broken)) as agent, pytest.raises(RuntimeError):
        agent.run(alice.conversations.open(), "Hello")
    assert [each.attributes["error.type"] for each in spans()] == ["invalid_input", "RuntimeError", "RuntimeError"]
    assert {(s.status.status_code, s.status.description, s.events) for s in spans()} == {
        (trace.StatusCode.ERROR, None, ())
    }


@pytest.mark.parametrize("kind", ["anthropic", "openai", "openai-compatible"])
def test_no_span_of_any_library_holds_what_a_user_typed(tmp_path, spans, kind, monkeypatch):
    from a2a.utils import telemetry

    # As in a program that imported the SDK before keepmind could turn its tracing off.
    monkeypatch.setattr(telemetry, "otel_enabled", True)
    monkeypatch.setattr(telemetry, "trace", trace)
    said = {"role": "user", "content": "zebra"}
    message = {"messageId": "zebra", "contextId": "zebra", "role": "ROLE_USER", "parts": [{"text": "zebra"}]}
    requests = [
        ("conversations/zebra/turns", {"input": "zebra"}),
        ("responses", {"input": "zebra", "instructions": "zebra", "metadata": {"zebra": "zebra"}}),
        ("chat/completions", {"model": "default", "messages": [said], "user": "zebra"}),
        ("a2a", {"jsonrpc": "2.0", "id": "zebra", "method": "SendMessage", "params": {"message": message}}),
        ("mcp", {"jsonrpc": "2.0", "id": "zebra", "method": "tools/call", "params": {"name": "zebra"}}),
        ("recall", {"query": "zebra", "project": "zebra"}),
        ("briefing", {"text": "zebra", "metadata": {"zebra": "zebra"}}),
    ]
    # Starting the MCP server takes a second, and once is enough.
    tools = {"mcp": {"sensors": SENSORS}} if kind == "anthropic" else {}
    with StandIn(kind) as provider:
        settings = {"model": provider.settings | {"retries": 0}, "recall": {"encoder": "none"}, "tools": tools}
        with InProcess(tmp_path / "m.db", settings) as server:
            client = server.client("zebra")
            client.headers.update({"A2A-Version": "1.0", "Accept": "application/json, text/event-stream"})
            client.headers.update({"tracestate": "a=zebra", "baggage": "a=zebra"})
            client.headers["traceparent"] = f"00-{7:032x}-{9:016x}-01"
            provider.script([call("zebra"), call("humidity", room="under zebra"), call("search_facts", query="zebra")])
            reply = ok(client.post(f"{new_chat(client, id='zebra')}/turns", json={"input": "zebra"}))
            assert not tools or "no room under zebra" in reply["tool_calls"][1]["result"]
            for provider.default in ("zebra", Fail(500, "Cannot read zebra")):
                for path, body in requests:
                    client.post(f"/api/{path}", json=body)
    turns = [each for each in spans() if each.name == "invoke_agent keepmind"]
    assert [each.attributes.get("error.type") for each in turns] == [None] * 5 + ["model_error"] * 4
    assert {each.parent.span_id for each in turns} == {9}
    assert {each.context.trace_id for each in spans()} == {7}
    assert [each.name for each in spans() if "zebra" in each.to_json()] == []
    others = {each.name for each in spans() if each.instrumentation_scope.name != "keepmind"}
    assert others <= {"MCP send server/discover", "MCP send initialize", "MCP send tools/list"}


def test_without_a_provider_opentelemetry_is_not_even_imported():
    program = """
import sys, keepmind, keepmind.coding.hook, keepmind.coding.session
with keepmind.Memory(":memory:", {"recall": {"encoder": "none"}}) as memory:
    memory.caller("alice").recall("heron")
    memory.caller("alice").briefing("heron")
print([name for name in sys.modules if name.startswith("opentelemetry")])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "[]\n"
