"""The stand-in and the servers that the REST and protocol tests share. A process costs seconds, so each starts once."""

import pytest

from tests.support.issuer import Issuer
from tests.support.providers import StandIn
from tests.support.server import Server

_STARTED = pytest.StashKey[dict]()


def stand_in(request):
    return _once(request, "stand-in", StandIn)


def issuer(request):
    return _once(request, "issuer", Issuer)


def settings(request, **more):
    model = stand_in(request).settings
    return {
        "model": {**model, "retries": 0},
        "models": {"small": {**model, "name": "openai-compatible:small", "context_window": 4000}},
        "agent": {"instructions": "Speak like a heron.", "name_conversations": False},
        "tools": {"channels": {"voice": ["search_facts"], "text": ["search_facts", "remember_fact"]}},
        "server": {
            "cors_origins": ["https://shop.example/"],
            "wallet": {"enabled": True},
            "oidc": issuer(request).settings,
        },
        **more,
    }


def server_on(request, database):
    """`database` is "sqlite" or "postgres"."""

    def make():
        if database == "postgres":
            return Server(request.getfixturevalue("postgres").new_database(), settings(request))
        return Server(request.getfixturevalue("tmp_path_factory").mktemp("shared") / "m.db", settings(request))

    return _once(request, database, make)


def _once(request, name, make):
    """A fixture that two folders import would be made for each of them."""
    started = request.session.stash.setdefault(_STARTED, {})
    if name not in started:
        started[name] = made = make().__enter__()
        request.session.addfinalizer(lambda: made.__exit__(None, None, None))
    return started[name]
