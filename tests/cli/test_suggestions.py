import json

import pytest

from tests.support.exports import fact_texts
from tests.support.providers import StandIn
from tests.support.stores import user
from tests.support.suggestions import id_of, proposing, suggested, wait_as_imported

NUTS, HOME = "I'm allergic to peanuts.", "I live in Lisbon."


def test_listing_accepting_and_dismissing(cli, db, open_memory):
    owner = open_memory(db).caller("owner")
    owner.conversations.open("home").append([user(f"{NUTS} {HOME}")])
    wait_as_imported(owner, "Keeps \x1b[31mbees", "Plays chess")
    listed = cli("suggestions", "--db", db).stdout
    assert NUTS in listed and "an import" in listed and "\x1b" not in listed
    done = cli("suggestions", "accept", id_of(owner, NUTS), "--text", "Is allergic to peanuts", "--db", db)
    assert done.stdout.startswith("Saved fact_") and fact_texts(owner) == ["Is allergic to peanuts"]
    done = cli("suggestions", "dismiss", "--all", "--origin", "import", "--json", "--db", db)
    assert (json.loads(done.stdout), suggested(owner)) == ({"dismissed": 2}, [HOME])


@pytest.mark.parametrize("arguments", [["accept"], ["dismiss", "sug_1", "--text", "x"], ["--all"]])
def test_options_that_do_not_go_together_are_refused(cli, arguments):
    assert cli("suggestions", *arguments).returncode == 2


def test_learn_names_the_provider_before_it_sends_anything(cli, db, open_memory):
    owner = open_memory(db).caller("owner")
    owner.conversations.open("home").append([user(HOME)])
    owner.conversations.open("private").update(memory_enabled=False).append([user(NUTS)])
    assert "needs a model" in cli("learn", "--db", db).stderr
    with StandIn() as provider:
        provider.learn = proposing(("Lives in Lisbon", HOME))
        trial = cli("learn", "--dry-run", "--db", db, env=provider.env)
        assert "1 message" in trial.stderr and provider.all_requests == []
        done = cli("learn", "--mode", "save", "--db", db, env=provider.env)
        assert "will go to the provider openai-compatible at 127.0.0.1:" in done.stderr.splitlines()[0]
        assert "peanuts" not in provider.all_requests[0].text and len(provider.all_requests) == 1
    assert "Lives in Lisbon" in done.stdout and (fact_texts(owner), suggested(owner)) == (["Lives in Lisbon"], [])
