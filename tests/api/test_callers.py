import pytest

from keepmind import InvalidInput, NotFound
from tests.support.stores import user


def view(caller):
    chats = caller.conversations.list()
    return (
        [(chat.id, chat.name, list(chat.messages()), chat.archives()) for chat in chats],
        caller.facts.list(),
        caller.facts.search("Carol"),
        list(caller.facts.events()),
        caller.facts.markdown(),
        [(hit.message, hit.score) for hit in caller.recall("Carol")],
    )


def describe_carol(caller, job):
    chat = caller.conversations.open("123", name="about Carol")
    chat.append([user(f"Carol used to be a {job}")])
    archive = chat.clear()
    message = chat.append([user(f"Carol is a {job}"), user("Carol, Carol"), user("and so on")])[0]
    return chat, archive, message, caller.facts.add(f"Carol is a {job}")


def test_two_callers_with_one_id_and_one_subject_see_only_their_own(alice, bob):
    describe_carol(alice, "pilot")
    alone = view(alice)
    describe_carol(bob, "baker")
    assert view(alice) == alone
    assert "baker" in repr(view(bob))
    assert "pilot" not in repr(view(bob))


def test_another_callers_id_is_like_an_unused_one(alice, bob):
    _, archive, message, fact = describe_carol(alice, "pilot")
    alice.conversations.open("secret")
    chat = bob.conversations.open("123")
    attempts = [
        (bob.conversations.get, "secret"),
        (bob.facts.get, fact.id),
        (bob.facts.history, fact.id),
        (bob.facts.forget, fact.id),
        (lambda id: bob.facts.update(id, "x"), fact.id),
        (lambda id: bob.facts.add("x", source=id), message.id),
        (lambda id: bob.conversations.list(after=id), "secret"),
        (chat.restore, archive.id),
        (chat.messages, message.id),
        (chat.delete_message, message.id),
    ]
    for attempt, id in attempts:
        with pytest.raises(NotFound) as taken:
            attempt(id)
        with pytest.raises(NotFound) as unused:
            attempt("unused")
        assert str(taken.value).replace(id, "unused") == str(unused.value)


def test_erasing_a_caller_with_250_facts_leaves_none_and_spares_the_others(db, open_memory):
    memory = open_memory(db, facts={"limit": 0})
    alice, bob = memory.caller("alice"), memory.caller("bob")
    empty = view(alice)
    for caller in (alice, bob):
        describe_carol(caller, "pilot")
    for number in range(249):
        alice.facts.add(f"Owns bicycle {number}")
    view(alice)
    before = view(bob)
    alice.erase()
    assert (view(alice)[:4], view(alice)[5], view(bob), memory.callers()) == (empty[:4], [], before, ["bob"])
    alice.conversations.open().append([user("Carol is back")])
    assert [hit.excerpt for hit in alice.recall("Carol")] == ["Carol is back"]


def test_the_star_is_no_caller(memory):
    with pytest.raises(InvalidInput, match="reserved"):
        memory.caller("*")
