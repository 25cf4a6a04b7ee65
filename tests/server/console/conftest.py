import contextlib
import functools
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.server.console.chromium import chromium
from tests.server.console.driver import Console
from tests.support.providers import StandIn
from tests.support.server import Server

PATIENCE_MS = 45_000


@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def _page_at(browser):
    """One window for each width, because opening a window costs more than most tests do."""

    @functools.cache
    def page_at(width):
        screen = {"viewport": {"width": width, "height": 800}, "is_mobile": width < 800, "has_touch": width < 800}
        context = browser.new_context(**screen, locale="en-US", reduced_motion="reduce")
        context.set_default_timeout(PATIENCE_MS)
        return context.new_page()

    return page_at


def pytest_generate_tests(metafunc):
    """Every test runs at both widths. One that is marked `on_postgres` runs a third time, on that database."""
    if "console" not in metafunc.fixturenames:
        return
    runs = [pytest.param(width, "sqlite", id=str(width)) for width in (1280, 375)]
    if metafunc.definition.get_closest_marker("on_postgres"):
        runs.append(pytest.param(1280, "postgres", id="postgres"))
    metafunc.parametrize(("_width", "_database"), runs)


@pytest.fixture
def _database():
    """For a test that uses a server and no browser."""
    return "sqlite"


@pytest.fixture
def console(_page_at, _width, _database):
    """A test fails on sideways scrolling, a console error or a foreign request."""
    with contextlib.closing(Console(_page_at(_width), _width)) as console:
        yield console
        console.check_conduct()


@pytest.fixture(scope="package")
def _models():
    with StandIn() as default, StandIn() as other:
        yield default, other


@pytest.fixture
def model(_models):
    yield _models[0]
    _models[0].reset()


@pytest.fixture
def other_model(_models):
    yield _models[1]
    _models[1].reset()


@pytest.fixture(scope="package")
def _shared(request, browser, tmp_path_factory, _models):
    """Gives the server of a kind on a database. Each starts when it is first asked for."""
    sensors = {"command": sys.executable, "args": [str(Path(__file__).parents[2] / "support" / "mcp_server.py")]}
    settings = {
        "full": {
            "model": _models[0].settings | {"retries": 0},
            "models": {"small": _models[1].settings},
            "facts": {"limit": 5},
            "token": {"max_tokens_per_request": 6000},
            "tools": {"channels": {"voice": ["search_facts"]}, "mcp": {"sensors": sensors}, "live": ["humidity"]},
            "server": {"wallet": {"enabled": True}},
        },
        "bare": {"facts": {"scope": "shared"}, "server": {"caller_access": "chat"}},
    }

    @functools.cache
    def shared(kind, database):
        if database == "postgres":
            db = request.getfixturevalue("postgres").new_database()
        else:
            db = tmp_path_factory.mktemp("console") / "memory.db"
        return running.enter_context(Server(db, settings[kind]))

    with contextlib.ExitStack() as running:
        yield shared


@pytest.fixture
def _server(_shared, _database):
    return _shared("full", _database)


@pytest.fixture
def _bare_server(_shared, _database):
    return _shared("bare", _database)


def _emptied(server):
    for name in ("owner", "customer"):
        server.memory.caller(name).erase()
    return server


@pytest.fixture
def server(_server, model):
    """It has two models, a voice channel, a live tool and room for five facts."""
    return _emptied(_server)


@pytest.fixture
def bare_owner(_bare_server, open_memory):
    return open_memory(_bare_server.db, facts={"scope": "shared"}).caller("owner")


@pytest.fixture
def bare_server(_bare_server, bare_owner):
    """It has no model, shares its facts, and lets callers other than the owner only chat."""
    bare_owner.disable_memory()
    bare_owner.enable_memory()
    return _emptied(_bare_server)


@pytest.fixture
def owner(server):
    return server.memory.caller("owner")
