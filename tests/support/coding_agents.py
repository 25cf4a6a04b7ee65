"""The real Claude Code and Codex, with a scratch home and a stand-in model, where only loopback can be reached.

    home = ScratchHome(tmp_path)
    requests = home.ask("codex", repository, "Which database do we use?")

Each turn runs this module as a program in a network namespace of its own. It starts the stand-in there.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from keepmind.testing import call
from tests.support.programs import NPM_PACKAGES, require
from tests.support.providers import KEY, StandIn

_ROOT = Path(__file__).parents[2]
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1


class ScratchHome:
    """A home folder, and the few variables that programs get in it. The encoder's download is the machine's."""

    def __init__(self, folder):
        self.path = folder / "home of a person"
        self.path.mkdir()
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        self.env |= {"HOME": str(self.path), "TMPDIR": str(folder)}
        self.env["HF_HOME"] = os.environ.get("HF_HOME") or str(cache / "huggingface")
        self.env |= {name: value for name, value in os.environ.items() if name.startswith(("HF_HUB_", "SSL_CERT_"))}

    def keepmind(self, *arguments, input="", cwd=None, env=None):
        return subprocess.run(
            [sys.executable, "-m", "keepmind", *map(str, arguments)],
            input=input,
            env=self.env | (env or {}),
            cwd=cwd or self.path,
            capture_output=True,
            text=True,
            check=False,
        )

    def ask(self, agent, folder, prompt, *steps, options=()):
        """Run one turn, and return the text of each request that the model got. A step is a reply or a tool call."""
        program = NPM_PACKAGES / "node_modules" / ".bin" / {"claude-code": "claude", "codex": "codex"}[agent]
        if not program.exists():
            pytest.skip(f"needs {agent}: .ci/install-npm-packages")
        require("node")
        order = {"agent": agent, "command": [str(program), *options], "prompt": prompt, "steps": steps}
        done = subprocess.run(
            [require("unshare"), "--map-root-user", "--net", sys.executable, "-m", __name__],
            input=json.dumps(order | {"folder": str(folder)}),
            env=self.env,
            cwd=_ROOT,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


def repository(folder):
    """Make a git repository with one commit."""
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "Begin")
    return folder


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


def _claude_code(command, prompt, url):
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    # Or on a busy machine the first request would go out before the MCP server is up.
    variables |= {"MCP_CONNECTION_NONBLOCKING": "false", "MCP_CONNECT_TIMEOUT_MS": "60000"}
    return [*command, "--model=claude-sonnet-4-5", "--allowedTools=mcp__keepmind", "-p", prompt], variables


def _codex(command, prompt, url):
    settings = [
        'model_provider="stand-in"',
        'model="stand-in"',
        f'model_providers.stand-in={{name="stand-in", base_url="{url}", wire_api="responses"}}',
        "analytics.enabled=false",
        "check_for_update_on_startup=false",
    ]
    options = [word for setting in settings for word in ("-c", setting)]
    return [command[0], "exec", *options, "--dangerously-bypass-hook-trust", *command[1:], prompt], {}


def _turn(agent, command, prompt, steps, folder):
    with socket.socket() as probe:
        fcntl.ioctl(probe, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    with StandIn("openai" if agent == "codex" else "anthropic") as model:
        model.script(*(step if isinstance(step, str) else call(step[0], **step[1]) for step in steps))
        command, variables = (_codex if agent == "codex" else _claude_code)(command, prompt, model.url)
        subprocess.run(
            command,
            env=os.environ | variables,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            timeout=120,
            check=True,
        )
        return [request.text for request in model.requests]


if __name__ == "__main__":
    print(json.dumps(_turn(**json.load(sys.stdin))))
