import pytest

from tests.server.rest_fixtures import *  # noqa: F403
from tests.support import shared


@pytest.fixture
def issuer(request):
    """The one that the shared servers trust."""
    return shared.issuer(request)


@pytest.fixture
def subject(name):
    return f"{name}@corp.example"
