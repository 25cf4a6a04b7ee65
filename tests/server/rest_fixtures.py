"""Fixtures for tests of the REST API, in which `ann` and `ben` are clients. A folder's conftest.py imports them."""

import secrets

import pytest

from tests.support import shared

__all__ = ["_stand_in", "ann", "any_server", "ben", "name", "owner", "provider", "server"]


@pytest.fixture(scope="session")
def _stand_in(request):
    return shared.stand_in(request)


@pytest.fixture
def provider(_stand_in):
    _stand_in.reset()
    yield _stand_in
    _stand_in.release()


@pytest.fixture(params=["sqlite", "postgres"])
def server(request, provider):
    server = shared.server_on(request, request.param)
    logged = len(server.log)
    yield server
    assert "Unexpected" not in server.log[logged:]


@pytest.fixture
def any_server(request, provider):
    """For what does not depend on the database."""
    return shared.server_on(request, "sqlite")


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
