import pytest

from keepmind import Agent
from tests.support.turns import events_of, notices


def test_remember_list_and_forget_go_through_the_tools(memory, alice, chat):
    agent = Agent(memory)
    events = events_of(agent, chat, "Remember that I use pnpm")
    saved = events[-1].reply
    assert agent.memory_only and notices(events) == ["memory_only"] and saved.turn.model == "memory-only"
    assert (saved.text, saved.tool_calls[0].name) == ("Saved: I use pnpm", "remember_fact")
    assert saved.memory_changes[0].actor == "alice"
    agent.run(chat, "please remember: I use vim")
    assert agent.run(chat, "What do you remember?").text == "I remember:\n\n- I use pnpm\n- I use vim"

    assert [change.kind for change in agent.run(chat, "forget pnpm").memory_changes] == ["deleted"]
    assert [fact.text for fact in alice.facts.list()] == ["I use vim"]
    assert "pnpm" not in agent.run(chat, "do I use pnpm or what?").text


def test_only_a_clear_match_is_forgotten(local):
    memory = local()
    agent, chat = Agent(memory), memory.caller("alice").conversations.open()
    tea, _ = chat.caller.facts.add("Likes green tea"), chat.caller.facts.add("Likes green cars")
    for said in ("forget green", "forget black tea", "forget", "forget it", "Don’t forget the tea"):
        assert "deleted" not in [change.kind for change in agent.run(chat, said).memory_changes]
    assert tea.id in agent.run(chat, "forget green").text
    assert agent.run(chat, f"forget {tea.id}").text.startswith("Forgotten.\n\n- Likes green tea\n")
    assert [fact.text for fact in chat.caller.facts.list()] == ["Likes green cars", "the tea"]


def test_other_questions_get_what_recall_found(local):
    memory = local()
    agent, chat = Agent(memory), memory.caller("alice").conversations.open()
    chat.append([{"role": "user", "content": "My policy is POL-654245EF.", "timestamp": "2026-03-02"}])
    for _ in range(2):
        assert (
            agent.run(chat, "Which policy?").text
            == "From earlier messages:\n\n- 2026-03-02: My policy is POL-654245EF."
        )
    assert "I found nothing" in agent.run(chat, "Tell a joke").text


def test_refusals_are_told(local):
    memory = local(facts={"limit": 1}, tools={"disabled": ["forget_fact"]})
    agent, chat = Agent(memory), memory.caller("alice").conversations.open()
    agent.run(chat, "remember apples")
    assert "the limit is 1" in agent.run(chat, "remember pears").text
    assert "forget_fact is off" in agent.run(chat, "forget apples").text


@pytest.fixture
def talk(local):
    """Says one thing in a conversation that knows three facts, and gives the reply."""
    memory = local()
    agent, chat = Agent(memory), memory.caller("alice").conversations.open()
    for text in ("Likes it hot", "I put chilli on everything", "I'm vegetarian"):
        chat.caller.facts.add(text)
    return lambda said: agent.run(chat, said)


def test_natural_ways_to_ask_for_a_save(talk):
    for said, saved in {
        "Can you remember that my dog is called Rex?": "my dog is called Rex",
        "Hi! Please remember my name is Sam.": "my name is Sam.",
        "I want you to remember I live in Leeds, please": "I live in Leeds",
        "Remember this: the bins go out on Monday": "the bins go out on Monday",
        "Remember Bob?": None,
        "Can you remember my name?": None,
        "Remember that time in Paris?": None,
    }.items():
        assert [change.text for change in talk(said).memory_changes] == ([saved] if saved else [])


def test_natural_ways_to_ask_for_the_list(talk):
    for said in ("What do you remember so far?", "Tell me what you know about me.", "Could you list my memories"):
        assert talk(said).text.startswith("I remember:")
    assert talk("What do you know about chilli?").text == "From saved facts:\n\n- I put chilli on everything"


def test_natural_ways_to_ask_for_forgetting(talk):
    for said in ("Forget it.", "forget everything", "Oh, forget about it", "Forget that I don't like it hot"):
        assert not talk(said).memory_changes
    for said, gone in {
        "Could you forget that I am vegetarian?": "I'm vegetarian",
        "Forget I like it hot, please": "Likes it hot",
        "Forget what I said about chilli": "I put chilli on everything",
    }.items():
        assert [change.previous_text for change in talk(said).memory_changes] == [gone]
