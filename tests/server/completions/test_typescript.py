"""The example of docs/chat-completions.md, through the stock `openai` package from npm."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import NPM_PACKAGES, require
from tests.support.providers import call

PAGE = Path(__file__).parents[3] / "docs" / "chat-completions.md"
PACKAGES = NPM_PACKAGES / "node_modules"


def test_the_example_runs(on_sqlite, provider, ann, tmp_path):
    if not (PACKAGES / "openai").exists():
        pytest.skip("needs the openai package from npm: .ci/install-npm-packages")
    (example,) = re.findall(r"```typescript\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "chat.mts").write_text(example, encoding="utf-8")
    (tmp_path / "node_modules").symlink_to(PACKAGES)
    provider.script(call("remember_fact", text="Uses pnpm", reason="said so"), "Saved.", "Welcome.", "With pnpm add.")
    variables = {"URL": on_sqlite.url, "TOKEN": on_sqlite.token(ann)}
    command = [require("node"), "--import", "tsx", "chat.mts"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (0, "Saved.\nWelcome.\nWith pnpm add."), done.stderr
    assert "Uses pnpm" in provider.requests[-1].text
    assert sorted(chat.message_count for chat in on_sqlite.memory.caller(ann).conversations.list()) == [2, 6]
