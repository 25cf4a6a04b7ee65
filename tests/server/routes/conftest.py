from tests.server.rest_fixtures import *  # noqa: F403
