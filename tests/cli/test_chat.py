"""`keepmind chat`, as a real process."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.programs import wait_for
from tests.support.providers import Fail, Hang, StandIn, call
from tests.support.turns import transcript


def test_it_works_with_no_model_and_says_so(cli):
    first = cli("chat", input="remember I use pnpm\n")
    assert first.stdout == "Saved: I use pnpm\n" and first.stderr.count("Memory-only mode") == 1
    events = [
        json.loads(line) for line in cli("chat", "-c", "--json", input="what do you remember\n").stdout.splitlines()
    ]
    assert events[-1]["reply"]["text"] == "I remember:\n\n- I use pnpm"
    assert f"--conversation {events[0]['turn']['conversation_id']}" in first.stderr


def test_it_shows_tools_and_the_gauge_and_fails_with_the_model(cli):
    with StandIn() as provider:
        provider.script(call("remember_fact", text="Likes [red]tea"), "Done \x1b[2J", Fail(400))
        result = cli("chat", input="I like tea\nMore\n", env=provider.env)
    assert result.stdout == "Done \\x1b[2J\n" and result.returncode == 7
    for shown in ("remember_fact done in", "Saved: Likes [red]tea", "of 100,000 tokens", "answered 400"):
        assert shown in result.stderr


def test_ctrl_c_stops_the_turn_and_the_chat_goes_on(local, tmp_path):
    pty = pytest.importorskip("pty")
    chat = local().caller("owner").conversations.open("story", "A story")
    command = [sys.executable, "-m", "keepmind", "chat", "--db", tmp_path / "local.db", "--conversation", "story"]
    keyboard, terminal = pty.openpty()
    with StandIn() as provider, (tmp_path / "screen").open("w") as screen:
        provider.script(Hang("Once upon"), "The end")
        env = {**os.environ, **provider.env, "KEEPMIND_RECALL__ENCODER": "none"}
        with subprocess.Popen(command, stdin=terminal, stdout=screen, stderr=screen, env=env) as process:
            try:
                os.write(keyboard, b"Tell a story\n")
                wait_for(lambda: "Once upon" in (tmp_path / "screen").read_text())
                process.send_signal(signal.SIGINT)
                os.write(keyboard, b"Finish it\n/exit\n")
                assert process.wait(60) == 0
            finally:
                process.kill()
                os.close(keyboard)
                os.close(terminal)
    assert "Stopped." in (tmp_path / "screen").read_text()
    assert [text for _, text in transcript(chat)] == ["Tell a story", "Once upon", "Finish it", "The end"]
