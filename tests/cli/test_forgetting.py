import json

import pytest

from tests.support.forgetting import withheld
from tests.support.stores import user

TOLD, NEAR = "I live in Lisbon.", "My sister's wedding is in Lisbon in June."


@pytest.fixture
def chat(tmp_path, open_memory):
    chat = open_memory(tmp_path / "cli.db").caller("owner").conversations.open("home")
    chat.append([user(f"The shed needs paint. {TOLD}"), user(f"{NEAR} I need a suit.")])
    return chat


def test_a_preview_a_choice_and_an_undo(cli, chat):
    (told, near), id = chat.messages(), chat.caller.facts.add("Lives in Lisbon").id
    rows = cli("forget", id, "--preview").stdout.splitlines()[1:]
    assert [row.split()[:2] for row in rows] == [["told", told.id], ["possible", near.id]]
    assert rows[0].endswith(f"user: {TOLD}") and withheld(chat) == []
    assert [each["id"] for each in json.loads(cli("forget", id, "--preview", "--json").stdout)] == [told.id]
    assert json.loads(cli("forget", id, "--preview", "--possible", "--json").stdout)["possible"][0]["sentences"] == [
        NEAR
    ]

    assert "1 message" in cli("forget", id, "--also", near.id, "--keep", told.id).stdout
    assert withheld(chat) == [NEAR]
    assert f"{near.id} is withheld from models in part: {NEAR}" in cli("conversations", "home").stdout
    assert cli("readmit", "home", near.id).stdout.startswith("Readmitted")
    assert (withheld(chat), chat.caller.facts.list()) == ([], [])


def test_a_text_is_forgotten_and_the_fact_that_says_it_is_named(cli, chat):
    fact = chat.caller.facts.add("Lives in Lisbon")
    done = cli("forget", "--text", "I live in Lisbon")
    assert withheld(chat) == [TOLD] and fact.id in done.stderr
    assert cli("forget", "--text", "Keeps bees").stdout.startswith("No message was taken.")


@pytest.mark.parametrize("arguments", [[], ["fact_1", "--text", "x"], ["fact_1", "--preview", "--also", "msg_1"]])
def test_options_that_do_not_go_together_are_refused(cli, arguments):
    assert cli("forget", *arguments).returncode == 2
