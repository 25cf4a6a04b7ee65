"""What Connect gives to copy is taken from the page and run, against a server that is mounted under a prefix."""

import contextlib
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from keepmind import Memory
from keepmind.server import Tokens, create_app
from tests.server.console.driver import Console
from tests.server.console.test_connect import issue
from tests.server.console.test_sign_in import served
from tests.support.coding_agents import ScratchHome
from tests.support.programs import NPM_PACKAGES, require
from tests.support.providers import KEY, StandIn

CALLER, FACT = "O'Neil & $sons", "Keeps bees"
MODEL_OF = {
    "Python": None,
    "A base URL": "openai-compatible",
    "LangChain": "openai-compatible",
    "openai-agents": "openai",
    "pydantic-ai": "openai",
    "OpenAI SDK": "openai-compatible",
    "Anthropic SDK": "anthropic",
}
AGENTS = {"Claude Code": "claude", "Codex": "codex"}
# One process for all, because the imports cost seconds. In this one, the frameworks would leave sockets open.
RUN_EACH = """
import json, os, sys
for code, variables in json.load(sys.stdin):
    os.environ.update(variables)
    exec(code, {})
    print("-----")
"""
USE_MCP = """
import asyncio, httpx2, json, os
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

async def main(url, headers, **_):
    http = httpx2.AsyncClient(headers=headers)
    async with http, Client(streamable_http_client(url, http_client=http)) as mcp:
        print((await mcp.call_tool("search_facts", {"query": "bees"})).content[0].text)

asyncio.run(main(**json.loads(os.environ["SERVER"])))
"""


@pytest.fixture(scope="module")
def copied(_page_at, tmp_path_factory):
    """The running server, its models, and in `ways` the texts of each way's steps."""
    with contextlib.ExitStack() as stack:
        models = {kind: stack.enter_context(StandIn(kind)) for kind in filter(None, set(MODEL_OF.values()))}
        settings = {
            "model": models["openai-compatible"].settings,
            "recall": {"encoder": "none"},
            "agent": {"name_conversations": False},
            "server": {"rate_limit": 0, "public_url": "https://memory.example/km/"},
        }
        memory = stack.enter_context(Memory(tmp_path_factory.mktemp("a store") / "it's.db", settings))
        memory.caller(CALLER).facts.add(FACT)
        app = create_app(memory)
        outer = Starlette(routes=[Mount("/tools/memory", app)], lifespan=lambda _: app.router.lifespan_context(app))
        url = f"{stack.enter_context(served(outer))}/tools/memory"

        with contextlib.closing(Console(_page_at(1280), 1280)) as console:
            console.sign_in(SimpleNamespace(url=url, token=lambda name: Tokens(memory).issue(name, owner=True)))
            console.open("connect")
            issue(console, CALLER)
            chooser, ways = console.main.get_by_label("Way in"), {}
            for way in chooser.locator("option").all_text_contents():
                chooser.select_option(way)
                ways[way] = console.main.locator("pre").all_text_contents()[1:]
            chooser.select_option("A base URL")
            console.main.get_by_label("Address").select_option(index=1)
            assert console.main.locator("pre").nth(1).text_content() == "https://memory.example/km/api"
        assert ways.keys() == {*MODEL_OF, "MCP", *AGENTS}
        yield SimpleNamespace(ways=ways, models=models, caller=memory.caller(CALLER), url=url)


def shell(lines, env, *, before=(), **options):
    done = subprocess.run(
        [*before, "sh", "-ec", lines], env=env, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_each(programs, token_line="true"):
    """What each of the (code, variables) printed."""
    env = os.environ | {"PYTHON": sys.executable, "RUN_EACH": RUN_EACH, "NO_PROXY": "127.0.0.1"}
    env["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
    return shell(f'{token_line}\n"$PYTHON" -c "$RUN_EACH"', env, input=json.dumps(programs)).split("-----\n")[:-1]


def over_mcp(server):
    return USE_MCP, {"SERVER": json.dumps(server)}


def test_each_program_and_the_mcp_settings_reach_the_callers_memory(copied):
    programs = []
    for way, kind in MODEL_OF.items():
        model = copied.models[kind or "openai"]
        if kind:
            model.script(lambda request, way=way: f"{way} was told: {FACT in request.text}")
        variables = {f"{provider}_BASE_URL": model.url for provider in ("OPENAI", "ANTHROPIC")}
        programs.append((copied.ways[way][-1], variables | {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}))
    (token_line,) = {copied.ways[way][-2] for way in MODEL_OF}
    programs.append(over_mcp(json.loads(copied.ways["MCP"][0])["mcpServers"]["keepmind"]))

    plain, *replies, found = run_each(programs, token_line)
    assert FACT in plain and plain.endswith(f"Connected as {CALLER}\n") and FACT in found
    assert replies == [f"{way} was told: True\n" for way, kind in MODEL_OF.items() if kind]
    kept = {f"{message.text}\n" for chat in copied.caller.conversations.list() for message in chat.messages()}
    assert kept >= set(replies)
    assert copied.ways["A base URL"][0] == f"{copied.url}/api"


@pytest.fixture
def home(tmp_path):
    home = ScratchHome(tmp_path)
    folders = [Path(sys.executable).parent, NPM_PACKAGES / "node_modules" / ".bin", home.env["PATH"]]
    home.env |= {"PATH": os.pathsep.join(map(str, folders)), "KEEPMIND_RECALL__ENCODER": "none"}
    return home


@pytest.mark.parametrize(("way", "hooks"), [("Claude Code", ".claude/settings.json"), ("Codex", ".codex/hooks.json")])
def test_the_install_command_gives_a_coding_agent_the_callers_memory(copied, home, way, hooks):
    shell(copied.ways[way][0], home.env, input="y\n", cwd=home.path)
    (group,) = json.loads((home.path / hooks).read_text())["hooks"]["SessionStart"]
    event = {"hook_event_name": "SessionStart", "session_id": way[:5], "cwd": str(home.path), "source": "startup"}
    assert FACT in shell(group["hooks"][0]["command"], home.env, input=json.dumps(event), cwd=home.path)


def test_the_real_agents_take_the_mcp_command(copied, home):
    for way, program in AGENTS.items():
        if not (NPM_PACKAGES / "node_modules" / ".bin" / program).exists():
            pytest.skip(f"needs {way}: .ci/install-npm-packages")
        # With no network, since they only have a file to write.
        offline = [require("unshare"), "--map-root-user", "--net"]
        shell("\n".join(copied.ways[way][1:]), home.env, before=offline, cwd=home.path, input="")
    claude = json.loads((home.path / ".claude.json").read_text())["mcpServers"]["keepmind"]
    codex = tomllib.loads((home.path / ".codex" / "config.toml").read_text())["mcp_servers"]["keepmind"]
    token = shell(f"{copied.ways['Codex'][1]}\nprintenv {codex['bearer_token_env_var']}", home.env).strip()
    # The first test shows that these settings work.
    working = json.loads(copied.ways["MCP"][0])["mcpServers"]["keepmind"]
    assert claude == working == {"type": "http", "url": codex["url"], "headers": {"Authorization": f"Bearer {token}"}}
