import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.devices import texts
from tests.support.programs import free_port, wait_for
from tests.support.server import Server


@pytest.fixture
def here(tmp_path, open_memory):
    """The caller that the `cli` fixture works on, with one fact."""
    owner = open_memory(tmp_path / "cli.db").caller("owner")
    owner.facts.add("Likes tea")
    return owner


def test_sync_sets_shows_and_leaves_a_remote(cli, here, tmp_path):
    assert "Storage is local" in cli("sync").stdout
    failed = cli("sync", f"http://127.0.0.1:{free_port()}", "--token", "hunter2")
    assert failed.returncode == 8 and "cannot be reached" in failed.stderr
    with Server(tmp_path / "hub.db") as server:
        token = server.token("alice")
        shown = cli("sync", server.url, env={"KEEPMIND_TOKEN": token})
        assert server.url in shown.stdout and token not in shown.stdout + shown.stderr
        here.facts.add("Owns a bicycle")
        assert json.loads(cli("sync", "--status", "--json").stdout)["waiting"] == 1
        assert "0 changes" in cli("sync").stdout
        assert texts(server.memory.caller("alice")) == ["Likes tea", "Owns a bicycle"]
    assert "Storage is local" in cli("sync", "--local").stdout
    assert len(texts(here)) == 2


def test_a_hub_that_missed_a_forget_is_warned_of_until_that_is_abandoned(cli, here, hub):
    here.sync(hub)
    here.facts.forget(here.facts.list()[0].id)
    shutil.move(hub, f"{hub}.away")
    here.sync_off()
    assert "may still hold 1 fact forgotten here" in cli("sync", "--status").stderr
    assert cli("sync", "--abandon").stderr == "" and here.sync_status().unfinished == ()


def test_memory_off_states_the_count_offers_an_export_and_asks(cli, here, tmp_path):
    assert cli("memory", "off").returncode == 2
    assert cli("memory", "off", input="\n\n").returncode == 1
    assert cli("memory", "off", "--yes", "--export", tmp_path).returncode != 0
    assert texts(here) == ["Likes tea"]
    done = cli("memory", "off", input="copy.jsonl\ny\n")
    assert "erases 1 fact " in done.stderr and "Erased 1 fact." in done.stdout
    assert "Likes tea" in (tmp_path / "copy.jsonl").read_text()
    assert (texts(here), here.memory_enabled) == ([], False)
    assert "Memory is on" in cli("memory", "on").stdout
    assert cli("import", "copy.jsonl").returncode == 0
    assert texts(here) == ["Likes tea"]


@pytest.mark.parametrize(("answer", "left"), [("d", ["Likes tea"]), ("e", [])])
def test_memory_off_in_remote_mode_asks_where(cli, here, hub, open_memory, answer, left):
    here.sync(hub)
    assert "--this-device or --everywhere" in cli("memory", "off", "--yes").stderr
    assert cli("memory", "off", input=f"\n{answer}\n\ny\n").returncode == 0
    assert texts(here) == []
    assert texts(open_memory(hub).caller("owner")) == left


def test_everywhere_counts_and_exports_what_only_the_hub_held(cli, here, hub, open_memory, tmp_path):
    here.sync(hub)
    open_memory(hub).caller("owner").facts.add("From another device")
    assert "Erase 2 facts" in cli("memory", "off", "--everywhere", input="copy.jsonl\ny\n").stderr
    assert "From another device" in (tmp_path / "copy.jsonl").read_text()


def test_commands_say_what_the_hub_has_yet_to_hear(cli, here, hub):
    here.sync(hub)
    assert "keepmind sync" in cli("forget", here.facts.list()[0].id).stderr
    assert "The hub lacks 1 change" in cli("memory", "off", "--this-device", input="n\n").stderr


@pytest.mark.parametrize("command", ["chat", "mcp"])
def test_sync_goes_on_while_a_command_runs(command, here, hub, open_memory):
    here.sync(hub)
    there = open_memory(hub).caller("owner")
    there.facts.add("From the hub")
    with subprocess.Popen(
        [sys.executable, "-m", "keepmind", command, "--db", here.memory.db.location],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"KEEPMIND_RECALL__ENCODER": "none"},
    ) as process:
        wait_for(lambda: "From the hub" in texts(here))
        here.facts.add("From the device")
        wait_for(lambda: "From the device" in texts(there))
    assert process.returncode == 0
