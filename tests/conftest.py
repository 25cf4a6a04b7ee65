import contextlib
import gc
import itertools
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from keepmind import Agent, Memory
from keepmind.testing import ScriptedModel
from tests.support.postgres import PostgresServer

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# The frameworks that the tests import make each collection slow.
gc.set_threshold(50_000)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skips count as failures: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    """No test sees the settings, the store or the coding agents of whoever runs it."""
    home = tmp_path_factory.mktemp("home")
    (home / "empty.toml").touch()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("KEEPMIND_")]:
            patch.delenv(name)
        # Or each process that a test starts would compile the whole package again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("KEEPMIND_CONFIG", str(home / "empty.toml"))
        patch.setenv("KEEPMIND_DB", str(home / "memory.db"))
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_STATE_HOME"):
            patch.setenv(name, str(home / name.lower()))
        yield


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def new_db(request, tmp_path):
    """Makes the path or URL of an empty store. Tests that use it run on both databases."""
    if request.param == "postgres":
        (server := request.getfixturevalue("postgres")).drop_passing()
        return server.new_passing_database
    numbers = itertools.count()
    return lambda: str(tmp_path / f"memory-{next(numbers)}.db")


@pytest.fixture
def db(new_db):
    return new_db()


@pytest.fixture
def open_memory():
    """`open_memory(db, facts={"limit": 3})`: closed after the test, with no encoder unless `recall={}` asks for it."""
    with contextlib.ExitStack() as stack:
        yield lambda db, **sections: stack.enter_context(Memory(db, {"recall": {"encoder": "none"}, **sections}))


@pytest.fixture
def memory(db, open_memory):
    return open_memory(db)


@pytest.fixture
def alice(memory):
    return memory.caller("alice")


@pytest.fixture
def bob(memory):
    return memory.caller("bob")


@pytest.fixture
def model():
    return ScriptedModel()


@pytest.fixture
def agent(memory, model):
    return Agent(memory, model)


@pytest.fixture
def chat(alice):
    return alice.conversations.open("first")


@pytest.fixture
def local(tmp_path, open_memory):
    """Opens one SQLite store with the given settings, for tests whose subject is not storage."""
    return lambda **sections: open_memory(str(tmp_path / "local.db"), **sections)


@pytest.fixture
def hub(tmp_path):
    """A remote that is a database file."""
    return str(tmp_path / "hub.db")


@pytest.fixture
def cli(tmp_path):
    """Runs the real program in the test's folder, on `cli.db` there, with no encoder."""

    def run(*arguments, input=None, env=None):
        variables = {"KEEPMIND_DB": str(tmp_path / "cli.db"), "KEEPMIND_RECALL__ENCODER": "none", **(env or {})}
        return subprocess.run(
            [sys.executable, "-m", "keepmind", *map(str, arguments)],
            input=input or "",
            env={name: value for name, value in (os.environ | variables).items() if value is not None},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )

    return run
