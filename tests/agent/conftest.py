import pytest

from keepmind import Agent
from keepmind.testing import ScriptedModel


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
