"""Tools from the MCP servers in the settings. Connections live on the agent's background loop."""

import asyncio
import json
import re
import sys
import time
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from keepmind.jobs.event_loop import BackgroundLoop
from keepmind.messages.tool_values import ToolSpec
from keepmind.settings import McpServerSettings
from keepmind.tools.functions import Tool, ToolResult

_CONNECT_SECONDS = 30
_RETRY_SECONDS = 30


class McpTools:
    """Connects on first use, and again after a server has gone away."""

    def __init__(self, servers: Mapping[str, McpServerSettings], loop: BackgroundLoop) -> None:
        self._loop = loop
        self._servers = [_Server(name, settings) for name, settings in servers.items()]

    async def tools(self, taken: Collection[str]) -> tuple[list[Tool], list[str]]:
        """The tools, and a sentence for each server that is down. A taken name gets its server's in front."""
        tools: dict[str, Tool] = {}
        problems = []
        listings = await asyncio.gather(*(self._loop.run(server.specs()) for server in self._servers))
        for server, specs in zip(self._servers, listings, strict=True):
            if specs is None:
                problems.append(f"The MCP server {server.name} cannot be reached, so its tools are missing.")
            for spec in specs or ():
                names = (re.sub(r"[^A-Za-z0-9_-]", "_", n)[:64] for n in (spec.name, f"{server.name}_{spec.name}"))
                if name := next((n for n in names if n not in taken and n not in tools), None):
                    tools[name] = Tool(replace(spec, name=name), partial(self._call, server, spec.name))
        return list(tools.values()), problems

    async def _call(self, server: "_Server", name: str, arguments: dict[str, Any]) -> ToolResult:
        return await self._loop.run(server.call(name, arguments))


class _Server:
    def __init__(self, name: str, settings: McpServerSettings) -> None:
        self.name = name
        self._settings = settings
        self._client: Any = None
        self._specs: list[ToolSpec] = []
        self._holder: asyncio.Task[None] | None = None
        self._tried = asyncio.Event()
        self._retry_at = 0.0

    async def specs(self) -> list[ToolSpec] | None:
        return self._specs if await self._connected() else None

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        from mcp.types import CONNECTION_CLOSED

        from keepmind.tools.mcp_sdk import ProtocolError, as_json, error_code, untraced

        if (client := await self._connected()) is None:
            return ToolResult(f"The MCP server {self.name} cannot be reached.", is_error=True)
        try:
            with untraced():
                result = as_json(await client.call_tool(name, arguments))
        except Exception as error:
            refused = isinstance(error, ProtocolError) and error_code(error) != CONNECTION_CLOSED
            if not refused and self._holder and self._client is client:
                self._holder.cancel()
                await asyncio.wait([self._holder])
            return ToolResult(f"The MCP server {self.name} failed: {error}", is_error=True)
        text = "\n".join(_text_of(block) for block in result["content"])
        if not text and result["structuredContent"] is not None:
            text = json.dumps(result["structuredContent"], ensure_ascii=False)
        return ToolResult(text, is_error=bool(result["isError"]))

    async def _connected(self) -> Any:
        # After a fork, the holder belongs to a loop that runs only in the parent.
        held = self._holder and not self._holder.done() and self._holder.get_loop() is asyncio.get_running_loop()
        if not held and time.monotonic() >= self._retry_at:
            self._client, self._tried = None, asyncio.Event()
            self._holder = asyncio.create_task(self._hold())
        await self._tried.wait()
        return self._client

    async def _hold(self) -> None:
        """The SDK wants a connection opened and closed by one task."""
        try:
            async with asyncio.timeout(_CONNECT_SECONDS) as deadline, AsyncExitStack() as stack:
                client = await self._open(stack)
                self._specs = await _list_tools(client)
                deadline.reschedule(None)
                self._client = client
                self._tried.set()
                await asyncio.Future()
        except Exception:  # Reported to each turn as a notice.
            if self._client is None:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
        finally:
            self._client = None
            self._tried.set()

    async def _open(self, stack: AsyncExitStack) -> Any:
        from mcp import StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        from keepmind.tools.mcp_sdk import connect, new_http_client

        settings = self._settings
        if settings.command is not None:
            env = {key: value.get_secret_value() for key, value in settings.env.items()}
            program = StdioServerParameters(command=settings.command, args=settings.args, env=env)
            return await connect(stack, stdio_client(program, sys.__stderr__ or sys.stderr))
        headers = {key: value.get_secret_value() for key, value in settings.headers.items()}
        http = await stack.enter_async_context(new_http_client(headers, _CONNECT_SECONDS))
        return await connect(stack, streamable_http_client(str(settings.url), http_client=http))


async def _list_tools(client: Any) -> list[ToolSpec]:
    from keepmind.tools.mcp_sdk import as_json

    specs: list[ToolSpec] = []
    cursor = None
    while True:
        page = as_json(await client.list_tools(cursor=cursor))
        specs += [ToolSpec(found["name"], found["description"] or "", found["inputSchema"]) for found in page["tools"]]
        if not (cursor := page["nextCursor"]):
            return specs


def _text_of(block: dict[str, Any]) -> str:
    text = block.get("resource", block).get("text")
    return text if isinstance(text, str) else f"[{block['type']} content, not shown]"
