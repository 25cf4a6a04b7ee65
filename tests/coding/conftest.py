import json

import pytest

from tests.support.coding_agents import ScratchHome, repository


class Hooks:
    """Sends events to the real program, as an agent does. Each call returns the text for the model."""

    def __init__(self, home, db, folder):
        self.home, self.db, self.folder, self.env = home, db, folder, {"KEEPMIND_RECALL__ENCODER": "none"}

    def send(self, name, session, folder=None, **fields):
        folder = folder or self.folder
        event = {"hook_event_name": name, "session_id": session, "cwd": str(folder), "transcript_path": None, **fields}
        done = self.home.keepmind("hook", "--db", self.db, input=json.dumps(event), cwd=folder, env=self.env)
        assert done.returncode == 0
        if not done.stdout:
            return ""
        answer = json.loads(done.stdout)["hookSpecificOutput"]
        assert answer["hookEventName"] == name
        return answer["additionalContext"]

    def start(self, session, source="startup", folder=None):
        return self.send("SessionStart", session, folder, source=source)

    def prompt(self, session, text, folder=None):
        return self.send("UserPromptSubmit", session, folder, prompt=text)

    def stop(self, session, text, folder=None, **fields):
        assert self.send("Stop", session, folder, last_assistant_message=text, **fields) == ""

    def turn(self, session, prompt, reply="Done.", folder=None):
        told = self.prompt(session, prompt, folder)
        self.stop(session, reply, folder)
        return told

    def faults(self):
        checks = json.loads(self.home.keepmind("doctor", "--json", env=self.env).stdout)
        return [check["detail"] for check in checks if check["name"] == "hook" and check["status"] != "ok"]


@pytest.fixture
def home(tmp_path):
    return ScratchHome(tmp_path)


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path.resolve() / "work" / "shop")


@pytest.fixture
def hooks(home, tmp_path, shop):
    """On SQLite. A test that sets `hooks.db = db` runs on both databases."""
    return Hooks(home, str(tmp_path / "local.db"), shop)


@pytest.fixture
def owner(local):
    return local().caller("owner")
