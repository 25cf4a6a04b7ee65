import json
import os
import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters

from keepmind.agent import MEMORY_GUIDANCE, MEMORY_TOOLS
from tests.support.protocols import mcp_client

pytestmark = pytest.mark.anyio
both_revisions = pytest.mark.parametrize("mode", ["auto", "legacy"])
URI = "keepmind://memory.md"


async def result_of(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return json.loads(result.content[0].text)


async def markdown(client):
    return (await client.read_resource(URI)).contents[0].text


async def offered(client):
    return [tool.name for tool in (await client.list_tools()).tools]


@both_revisions
async def test_the_tools_come_with_hints_and_guidance(on_sqlite, ann, mode):
    async with mcp_client(on_sqlite, ann, mode) as client:
        assert client.protocol_version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
        assert client.instructions == MEMORY_GUIDANCE
        tools = (await client.list_tools()).tools
        assert [resource.uri for resource in (await client.list_resources()).resources] == [URI]
    assert [(tool.name, tool.input_schema) for tool in tools] == [(spec.name, spec.parameters) for spec in MEMORY_TOOLS]
    reading = {tool.name for tool in tools if tool.annotations.read_only_hint}
    assert reading == {"search_facts", "search_history", "list_conversations"}
    assert [tool.name for tool in tools if tool.annotations.destructive_hint is not False] == ["forget_fact"]


@both_revisions
async def test_a_fact_is_saved_updated_and_forgotten_by_its_caller_alone(server, ann, ben, mode):
    async with mcp_client(server, ann, mode) as client, mcp_client(server, ben, mode) as other:
        id = (await result_of(client, "remember_fact", text="Uses pnpm", reason="said so"))["fact"]["id"]
        await result_of(client, "update_fact", id=id, text="Uses bun", reason="switched")
        assert await other.call_tool("forget_fact", {"id": id}) == await other.call_tool(
            "forget_fact", {"id": "fact_0"}
        )
        assert ("Uses bun" in await markdown(client), "Uses bun" in await markdown(other)) == (True, False)
        assert [fact.text for fact in server.memory.caller(ann).facts.list()] == ["Uses bun"]
        await result_of(client, "forget_fact", id=id, reason="asked")
        assert (await result_of(client, "search_facts", query=""))["facts"] == []
        assert "bun" not in await markdown(client)


async def test_history_covers_all_of_the_callers_conversations(server, ann, ben):
    for name, id in ((ann, "first"), (ann, "second"), (ben, "third")):
        server.memory.caller(name).conversations.open(id).append([{"role": "user", "content": "A damaged parcel"}])
    async with mcp_client(server, ann) as client:
        found = await result_of(client, "search_history", query="parcel")
    assert {entry["conversation_id"] for entry in found["messages"]} == {"first", "second"}


async def test_history_takes_filters_and_no_tool_takes_an_unknown_argument(on_sqlite, ann):
    said = [{"role": "user", "content": f"Parcel {day}", "timestamp": f"2026-03-0{day}T12:00:00Z"} for day in (1, 2)]
    on_sqlite.memory.caller(ann).conversations.open().append(said)
    async with mcp_client(on_sqlite, ann) as client:
        found = await result_of(client, "search_history", query="parcel", since="2026-03-02", role="user", around=1)
        refused = await client.call_tool("remember_fact", {"text": "Uses bun", "topic": "Work"})
    assert [(each["text"], "nearby" in each) for each in found["messages"]] == [("Parcel 1", True), ("Parcel 2", False)]
    assert refused.is_error and "Unknown arguments: topic." in refused.content[0].text
    assert not on_sqlite.memory.caller(ann).facts.list()


async def test_history_is_not_offered_when_recall_is_off(public):
    async with mcp_client(public, "owner") as client:
        assert "search_history" not in [*await offered(client), *client.instructions.split()]
        assert (await client.call_tool("search_history", {"query": "parcel"})).is_error


async def test_a_channel_and_memory_being_off_narrow_the_tools(on_sqlite, ann):
    async with mcp_client(on_sqlite, ann, channel="voice") as client:
        assert await offered(client) == ["search_facts"]
        assert (await client.call_tool("remember_fact", {"text": "Uses bun"})).is_error
        on_sqlite.memory.caller(ann).disable_memory()
        assert await offered(client) == []


@both_revisions
async def test_mistakes_are_explained_to_the_model(on_sqlite, ann, mode):
    async with mcp_client(on_sqlite, ann, mode) as client:
        for arguments, cause in (({}, "text: Field required"), ({"text": "x" * 2001}, "the limit is 2,000")):
            result = await client.call_tool("remember_fact", arguments)
            assert (result.is_error, cause in result.content[0].text) == (True, True)
        with pytest.raises(MCPError, match="no such resource"):
            await client.read_resource("keepmind://other")


async def test_any_host_name_may_stand_in_front(on_sqlite, ann):
    headers = {"Host": "memory.example", "Accept": "application/json, text/event-stream"}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert len(on_sqlite.client(ann).post("/api/mcp", json=call, headers=headers).json()["result"]["tools"]) == 6


@both_revisions
async def test_the_command_serves_the_named_caller_on_stdio(tmp_path, open_memory, mode):
    db = tmp_path / "memory.db"
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "keepmind", "mcp", "--db", str(db), "--caller", "alice"],
        env={**os.environ, "KEEPMIND_RECALL__ENCODER": "none"},
    )
    async with Client(command, mode=mode) as client:
        assert client.instructions == MEMORY_GUIDANCE
        await result_of(client, "remember_fact", text="喜欢喝茶", reason="said so")
        assert "喜欢喝茶" in await markdown(client)
    assert [fact.text for fact in open_memory(db).caller("alice").facts.list()] == ["喜欢喝茶"]


async def test_the_command_works_in_a_project(db, open_memory):
    facts = open_memory(db).caller("owner").facts
    facts.add("Uses cargo", project="engine")
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "keepmind", "mcp", "--db", str(db), "--project", "web"],
        env={**os.environ, "KEEPMIND_RECALL__ENCODER": "none"},
    )
    async with Client(command) as client:
        await result_of(client, "remember_fact", text="Uses pnpm")
        await result_of(client, "remember_fact", text="Is left-handed", scope="general")
        assert "cargo" not in f"{await markdown(client)} {await result_of(client, 'search_facts')}"
    assert [fact.project for fact in facts.list()] == ["engine", "web", None]


def test_the_command_ends_quietly_with_its_input_and_refuses_an_unknown_channel(cli):
    ended, refused = cli("mcp"), cli("mcp", "--channel", "unknown")
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")
    assert (refused.returncode, refused.stdout, "channel" in refused.stderr) == (2, "", True)
