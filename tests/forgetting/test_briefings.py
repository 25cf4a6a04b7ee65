"""Briefings and statements obey withheld sentences."""

import pytest

from tests.support.forgetting import prompt
from tests.support.lives import chatter
from tests.support.stores import user

SAID = "I'm allergic to peanuts. I live in Porto. Which trains go to Bruges?"


@pytest.mark.parametrize("state", ["indexed", "not indexed", "no encoder"])
def test_a_withheld_sentence_leaves_briefings_until_it_is_readmitted(db, open_memory, state):
    memory = open_memory(db, context={"recall": "caller"}, **({} if state == "no encoder" else {"recall": {}}))
    alice = memory.caller("alice")
    chatter(alice)
    chat = alice.conversations.open()
    [said] = chat.append([user(SAID)])

    def quoted(request, kind=None):
        if state == "indexed":
            memory.index()
        briefing = alice.briefing(request)
        found = [
            said.text[slice(*p.span)].strip() for p in briefing.parts if p.id == said.id and kind in (None, p.kind)
        ]
        assert all(text in briefing.text for text in found)
        assert ("peanuts" in briefing.text) == any("peanuts" in text for text in found)
        return " ".join(found)

    assert "I'm allergic to peanuts." in quoted("a satay recipe?", "statement")
    alice.forget("Is allergic to peanuts")
    for request in ("a satay recipe?", "Am I allergic to peanuts?", "trains to Bruges"):
        assert "peanuts" not in quoted(request)
    assert "peanuts" not in prompt(alice.conversations.open(), "Any allergies, for a satay recipe?")
    assert quoted("a satay recipe?", "statement") == "I live in Porto."
    assert "Which trains go to Bruges?" in quoted("trains to Bruges")
    chat.readmit(said.id)
    assert "I'm allergic to peanuts." in quoted("a satay recipe?", "statement")


def test_no_briefing_is_given_while_the_owner_has_shared_memory_off(local):
    memory = local(facts={"scope": "shared"})
    memory.caller("bob").conversations.open().append([user(SAID)])
    memory.caller("owner").disable_memory()
    briefing = memory.caller("bob").briefing("peanuts")
    assert (briefing.text, [notice.code for notice in briefing.notices]) == ("", ["memory_off"])
