"""keepmind in one environment with the agent frameworks, whose MCP adapters hold the MCP SDK at version 1."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import agents
import langgraph.graph
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_mcp_adapters.client import MultiServerMCPClient

from keepmind import Agent, Memory
from keepmind.integrations.langchain import KeepmindMiddleware
from keepmind.integrations.openai_agents import KeepmindSession
from keepmind.integrations.pydantic_ai import KeepmindMemory
from keepmind.testing import ScriptedModel, call

PROGRAM = str(Path(sys.executable).with_name("keepmind"))
SERVED = {"KEEPMIND_DB": "served.db", "KEEPMIND_RECALL__ENCODER": "none", "KEEPMIND_CONFIG": "keepmind.toml"}


async def use_adapters(memory: Memory) -> None:
    alice = memory.caller("alice")
    model, middleware = GenericFakeChatModel(messages=iter(["Hello"])), KeepmindMiddleware(alice, tools=False)
    graph = create_agent(model, middleware=[middleware])
    assert isinstance(graph, langgraph.graph.state.CompiledStateGraph)
    await graph.ainvoke({"messages": "Hi"}, {"configurable": {"thread_id": "langchain"}})
    await pydantic_ai.Agent("test", capabilities=[KeepmindMemory(alice, tools=False)]).run("Hi")
    session = KeepmindSession(alice.conversations.open())
    assert isinstance(session, agents.Session)
    await session.add_items([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}])
    assert [chat.message_count for chat in alice.conversations.list()] == [2, 2, 2]


async def use_mcp_server(url: str, token: str) -> None:
    headers = {"Authorization": f"Bearer {token}"}
    client = MultiServerMCPClient({"memory": {"transport": "streamable_http", "url": url, "headers": headers}})
    tools = {tool.name: tool for tool in await client.get_tools()}
    await tools["remember_fact"].ainvoke({"text": "Drinks green tea"})
    assert "green tea" in (await client.get_resources("memory"))[0].as_string()


async def use_mcp_client(memory: Memory) -> None:
    """keepmind's agent, with another keepmind's tools on stdio and over HTTP. Taken names get a prefix."""
    chat = memory.caller("bob").conversations.open()
    model = ScriptedModel([call("stdio_search_facts"), call("http_search_facts")], "Done.")
    await asyncio.to_thread(Agent(memory, model).run, chat, "What do I drink?")
    results = [message.text for message in chat.messages() if message.role == "tool"]
    assert ['"facts"' in result for result in results] == [True, True], results


async def main() -> None:
    Path("keepmind.toml").touch()
    serve = [PROGRAM, "serve", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True, env=os.environ | SERVED) as server:
        try:
            links = (re.search(r"(http://\S+)/#token=(\S+)", line) for line in server.stdout)
            url, token = next(filter(None, links)).groups()
            await use_mcp_server(f"{url}/api/mcp", token)
            servers = {
                "stdio": {"command": PROGRAM, "args": ["mcp"], "env": SERVED},
                "http": {"url": f"{url}/api/mcp", "headers": {"Authorization": f"Bearer {token}"}},
            }
            with Memory("memory.db", {"recall": {"encoder": "none"}, "tools": {"mcp": servers}}) as memory:
                await use_adapters(memory)
                await use_mcp_client(memory)
        finally:
            server.terminate()
    print("keepmind works beside the frameworks")


if __name__ == "__main__":
    asyncio.run(main())
