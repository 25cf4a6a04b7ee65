"""One server for each database, shared by all tests here. Each test has callers of its own."""

import contextlib
import uuid

import httpx2
import openai
import pytest

from tests.support.providers import StandIn
from tests.support.server import Server


def settings(provider, **more):
    return {
        "model": {**provider.settings, "retries": 0},
        "agent": {"name_conversations": False},
        "tools": {"channels": {"voice": ["search_facts"], "text": ["remember_fact", "search_facts"]}},
        **more,
    }


@pytest.fixture(scope="session")
def shared_provider():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def provider(shared_provider):
    shared_provider.reset()
    yield shared_provider
    shared_provider.release()
    assert not shared_provider.refusals


@pytest.fixture(scope="session")
def start_server(shared_provider):
    with contextlib.ExitStack() as stack:
        yield lambda db, **more: stack.enter_context(Server(db, settings(shared_provider, **more)))


@pytest.fixture(scope="session")
def on_sqlite(start_server, shared_provider, tmp_path_factory):
    models = {"small": {**shared_provider.settings, "name": "openai-compatible:small", "context_window": 4000}}
    return start_server(tmp_path_factory.mktemp("protocols") / "memory.db", models=models)


@pytest.fixture(scope="session")
def on_postgres(start_server, postgres):
    return start_server(postgres.new_database())


@pytest.fixture(scope="session")
def other_node(start_server, on_postgres):
    return start_server(on_postgres.db)


@pytest.fixture(scope="session")
def public(start_server, tmp_path_factory):
    """Chat access, shared facts, a cap, a rate limit and no recall."""
    limits = {"caller_access": "chat", "daily_tokens": {"caller": 100_000}, "rate_limit": 10}
    db = tmp_path_factory.mktemp("public") / "memory.db"
    return start_server(db, server=limits, facts={"scope": "shared"}, context={"recall": "off"})


@pytest.fixture(params=["on_sqlite", "on_postgres"])
def server(request, provider):
    return request.getfixturevalue(request.param)


@pytest.fixture
def ann():
    return f"ann-{uuid.uuid4().hex}"


@pytest.fixture
def ben():
    return f"ben-{uuid.uuid4().hex}"


@pytest.fixture
def openai_for(provider):
    """The official client, with only its address and token changed."""
    with contextlib.ExitStack() as stack:

        def connect(server, name, channel=None, transport=None):
            # Plain HTTP needs no certificates, and loading them is slow.
            http = httpx2.Client(trust_env=False, verify=False, transport=transport, timeout=60)
            client = openai.OpenAI(base_url=server.api, api_key=server.token(name, channel), http_client=http)
            return stack.enter_context(client)

        yield connect


@pytest.fixture
def client(server, ann, openai_for):
    return openai_for(server, ann)


@pytest.fixture
def anyio_backend():
    return "asyncio"
