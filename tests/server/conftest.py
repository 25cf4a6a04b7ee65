"""One server for each database, shared by all tests here. Each test has callers of its own.

The folders that test the REST API replace some of these fixtures with those of tests.server.rest_fixtures.py.
"""

import contextlib
import uuid

import httpx2
import openai
import pytest

from tests.support import shared
from tests.support.server import Server


@pytest.fixture
def provider(request):
    stand_in = shared.stand_in(request)
    stand_in.reset()
    yield stand_in
    stand_in.release()
    assert not stand_in.refusals


@pytest.fixture(scope="session")
def on_sqlite(request):
    return shared.server_on(request, "sqlite")


@pytest.fixture(scope="session")
def on_postgres(request):
    return shared.server_on(request, "postgres")


@pytest.fixture(scope="session")
def other_node(request, on_postgres):
    with Server(on_postgres.db, shared.settings(request)) as server:
        yield server


@pytest.fixture(scope="session")
def public(request, tmp_path_factory):
    """Chat access, shared facts, a cap, a rate limit and no recall."""
    limits = {"caller_access": "chat", "daily_tokens": {"caller": 100_000}, "rate_limit": 10}
    settings = shared.settings(request, server=limits, facts={"scope": "shared"}, context={"recall": "off"})
    with Server(tmp_path_factory.mktemp("public") / "memory.db", settings) as server:
        yield server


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
