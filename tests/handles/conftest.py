"""One server for each database, and the same store open in this process. Each test has callers of its own."""

import contextlib
import uuid

import pytest
from anyio.from_thread import start_blocking_portal

import keepmind
from keepmind import Memory
from tests.support.handles import KINDS, Driven
from tests.support.server import Server

SETTINGS = {
    "timezone": "Asia/Tokyo",
    "recall": {"encoder": "none"},
    "facts": {"limit": 20},
    "context": {"recall": "caller"},
    "models": {"small": {"name": "anthropic:small", "context_window": 4000, "api_key": "sk-heron"}},
    "agent": {"instructions": "Speak like a heron.", "name_conversations": False},
    "tools": {"channels": {"voice": ["search_facts"], "text": ["search_facts", "remember_fact"]}},
}


@contextlib.contextmanager
def deployment(db, **sections):
    """A server whose `local` is its store, opened here with the same settings."""
    with Server(db, SETTINGS | sections) as server, Memory(str(db), SETTINGS | sections) as server.local:
        yield server


@pytest.fixture(scope="package")
def on_sqlite(tmp_path_factory):
    with deployment(tmp_path_factory.mktemp("handles") / "memory.db") as server:
        yield server


@pytest.fixture(scope="package")
def on_postgres(postgres):
    with deployment(postgres.new_database()) as server:
        yield server


@pytest.fixture(scope="package")
def public(tmp_path_factory):
    """Chat access and shared facts."""
    sections = {"server": {"caller_access": "chat"}, "facts": {"scope": "shared"}}
    with deployment(tmp_path_factory.mktemp("public") / "memory.db", **sections) as server:
        yield server


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def server(request):
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture(scope="package")
def second_node(server):
    with Server(server.db, SETTINGS) as node:
        yield node


@pytest.fixture(scope="package")
def portal():
    with start_blocking_portal() as running:
        yield running


@pytest.fixture
def name():
    return f"ann-{uuid.uuid4().hex}"


@pytest.fixture
def connect():
    """`connect(server, name, channel=None, url=None, **options)`, closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda server, name, channel=None, url=None, **options: stack.enter_context(
            keepmind.connect(url or server.url, server.token(name, channel), **options)
        )


@pytest.fixture
def open_handle(server, portal, connect):
    with contextlib.ExitStack() as stack:

        def open(kind, name):
            if kind == "local":
                return server.local.caller(name)
            if kind == "remote":
                return connect(server, name)
            if kind == "aio-local":
                return Driven(keepmind.aio.awaited(server.local).caller(name), portal)
            opening = portal.wrap_async_context_manager(keepmind.aio.connect(server.url, server.token(name)))
            return Driven(stack.enter_context(opening), portal)

        yield open


@pytest.fixture(params=KINDS)
def alice(request, open_handle, name):
    return open_handle(request.param, name)


@pytest.fixture
def anyio_backend():
    return "asyncio"
