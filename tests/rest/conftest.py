import secrets

import pytest

from tests.support.providers import StandIn
from tests.support.server import Server

ORIGIN = "https://shop.example"


@pytest.fixture(scope="session")
def _stand_in():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def provider(_stand_in):
    _stand_in.reset()
    yield _stand_in
    _stand_in.release()


@pytest.fixture(scope="session")
def _servers(_stand_in, tmp_path_factory):
    """One process for each database, started on first use."""
    settings = {
        "model": {**_stand_in.settings, "retries": 0},
        "models": {"small": {**_stand_in.settings, "context_window": 4000}},
        "agent": {"instructions": "Speak like a heron.", "name_conversations": False},
        "tools": {"channels": {"voice": ["search_facts"], "text": ["search_facts", "remember_fact"]}},
        "server": {"cors_origins": [f"{ORIGIN}/"], "wallet": {"enabled": True}},
    }
    started = {}

    def get(kind, request):
        if kind not in started:
            on_sqlite = kind == "sqlite"
            db = (
                tmp_path_factory.mktemp("rest") / "m.db"
                if on_sqlite
                else request.getfixturevalue("postgres").new_database()
            )
            started[kind] = Server(db, settings).__enter__()
        return started[kind]

    yield get
    for each in started.values():
        each.__exit__()


@pytest.fixture(params=["sqlite", "postgres"])
def server(request, _servers, provider):
    server = _servers(request.param, request)
    logged = len(server.log)
    yield server
    assert "Unexpected" not in server.log[logged:]


@pytest.fixture
def any_server(request, _servers, provider):
    """For what does not depend on the database."""
    return _servers("sqlite", request)


@pytest.fixture
def name():
    """A caller that no other test uses."""
    return f"ann-{secrets.token_hex(4)}"


@pytest.fixture
def ann(server, name):
    return server.client(name)


@pytest.fixture
def ben(server, name):
    return server.client(f"ben-{name}")


@pytest.fixture
def owner(server):
    return server.client()
