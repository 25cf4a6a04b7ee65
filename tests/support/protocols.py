"""The official A2A and MCP clients, connected to a test's server."""

import contextlib
import os
import uuid

os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"

import httpx
import httpx2
from a2a import types as a2a
from a2a.client import A2ACardResolver, ClientConfig, create_client
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

__all__ = ["a2a", "a2a_client", "mcp_client", "message", "reply_of", "send", "transcript"]


@contextlib.asynccontextmanager
async def a2a_client(server, name, version="1.0", *, channel=None, **config):
    headers = server.headers(name, channel)
    async with httpx.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http:
        card = await A2ACardResolver(http, server.url).get_agent_card()
        (interface,) = [each for each in card.supported_interfaces if each.protocol_version == version]
        assert interface.url == f"{server.api}/a2a"
        one_version = a2a.AgentCard()
        one_version.CopyFrom(card)
        del one_version.supported_interfaces[:]
        one_version.supported_interfaces.append(interface)
        yield await create_client(one_version, ClientConfig(httpx_client=http, **{"streaming": False, **config}))


def message(text, context=None, **fields):
    defaults = {"message_id": uuid.uuid4().hex, "role": a2a.Role.ROLE_USER, "parts": [a2a.Part(text=text)]}
    return a2a.SendMessageRequest(message=a2a.Message(context_id=context, **(defaults | fields)))


async def send(client, text, context=None, **fields):
    (event,) = [event async for event in client.send_message(message(text, context, **fields))]
    return event.task


def reply_of(task):
    return "".join(part.text for artifact in task.artifacts for part in artifact.parts)


@contextlib.asynccontextmanager
async def mcp_client(server, name, mode="auto", channel=None):
    headers = server.headers(name, channel)
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{server.api}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


def transcript(server, name, conversation=None):
    """The texts of a conversation, or of all of a caller's."""
    conversations = server.memory.caller(name).conversations
    chats = conversations.list() if conversation is None else [conversations.get(conversation)]
    return [each.text for chat in chats for each in chat.messages(limit=1000)]
