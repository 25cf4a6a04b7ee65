import subprocess
import sys
import threading

import pytest

from keepmind import Agent, ModelError
from keepmind.testing import Pause, ScriptedModel
from tests.support.programs import wait_for
from tests.support.turns import sent


def test_a_taken_name_gets_a_number(agent, model, alice):
    model.title, names = '"Refund for C45653"', []
    for _ in range(3):
        model.script("Yes", "Yes")
        chat = alice.conversations.open()
        agent.run(chat, "Customer C45653 wants a refund")
        names.append(wait_for(lambda chat=chat: chat.name))
        agent.run(chat, "More")
    agent.close()
    assert names == ["Refund for C45653", "Refund for C45653 2", "Refund for C45653 3"]
    assert len(model.side_requests) == 3 and "Leave out personal data" in sent(model.side_requests[0])


def test_the_reply_does_not_wait_and_a_person_s_name_wins(agent, model, chat):
    asked, renamed = threading.Event(), threading.Event()
    model.title = lambda request: asked.set() or (renamed.wait(60) and "The model's name")
    model.script("Hi")
    assert agent.run(chat, "Hello").text == "Hi" and asked.wait(60) and chat.name is None
    chat.rename("Mine")
    renamed.set()
    agent.close()
    assert chat.name == "Mine"


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Title: **Ticket 1234567 for jo@example.com**\nBecause…", "Ticket 1234567 for"),
        ("Order 402-1234567-8901234, call +44 20 7946 0958", "Order 402-1234567-8901234, call"),
        ("Card 4111 1111 1111 1111 \x1bdeclined", "Card declined"),
        (["word " * 99, Pause()], " ".join(["word"] * 16)),
        ("", None),
        (ModelError("Down"), None),
    ],
)
def test_names_are_tidied_and_ready_when_the_memory_closes(local, title, name):
    with local() as memory:
        model = ScriptedModel("Hi", title=[Pause(0.05), title])
        Agent(memory, model).run(memory.caller("alice").conversations.open("one"), "Hello")
    assert local().caller("alice").conversations.get("one").name == name


SCRIPT = """
import os, signal, sys
from keepmind import Agent, Memory
from keepmind.testing import Pause, ScriptedModel

memory = Memory(sys.argv[1], {"recall": {"encoder": "none"}})
agent, chats = Agent(memory, ScriptedModel("a", "b", title=[Pause(0.2), "Named"])), memory.caller("alice").conversations
agent.run(chats.open("before", name="Before"), "Hello")
if os.fork() == 0:
    signal.alarm(60)
    agent.run(chats.open("child", name="Child"), "Hello")
    os._exit(0)
os.wait()
agent.run(chats.open("last"), "Hello")
"""


def test_an_agent_works_after_a_fork_and_names_before_a_script_ends(local, tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "local.db"], check=True)
    chats = local().caller("alice").conversations
    assert chats.get("child").messages()[-1].text == "b" and chats.get("last").name == "Named"
