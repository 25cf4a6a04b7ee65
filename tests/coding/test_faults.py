"""A hook that fails leaves the agent alone, and `doctor` says what happened."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

EVENT = {"hook_event_name": "UserPromptSubmit", "session_id": "one", "cwd": "/", "prompt": "My pin is quokka"}


@pytest.mark.parametrize(
    ("options", "event", "cause"),
    [
        ([], "", "not JSON"),
        ([], "[]", "not a JSON object"),
        ([], json.dumps(EVENT | {"session_id": None}), "no text in session_id"),
        ([], json.dumps(EVENT | {"prompt": ["quokka"]}), "no text in prompt"),
        ([], json.dumps(EVENT | {"prompt": "quokka " * 200_000}), "limit"),
        (["--colour"], json.dumps(EVENT), "--colour"),
        (["--config", "missing.toml"], json.dumps(EVENT), "missing.toml cannot be read"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_ends_with_status_0_and_is_reported(hooks, options, event, cause):
    done = hooks.home.keepmind("hook", *options, input=event, env=hooks.env)
    assert (done.returncode, done.stdout) == (0, "")
    (fault,) = hooks.faults()
    assert (cause in fault, "quokka" in fault) == (True, False)


def test_a_damaged_store_is_reported_even_though_doctor_cannot_open_it(hooks):
    Path(hooks.db).write_bytes(b"not a database" * 100)
    assert hooks.start("one") == ""
    done = hooks.home.keepmind("doctor", "--db", hooks.db)
    assert (done.returncode, "a hook failed" in done.stderr) == (6, True)


def test_it_gives_up_on_a_store_that_is_held(hooks, owner):
    owner.facts.add("Prefers tabs")
    with contextlib.closing(sqlite3.connect(hooks.db)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert hooks.start("one") == ""
    assert len(hooks.faults()) == 1
    assert "Prefers tabs" in hooks.prompt("one", "Hello")
    assert len(hooks.faults()) == 1
