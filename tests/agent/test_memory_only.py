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
    assert agent.run(chat, f"forget {tea.id}").text == "Forgotten."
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
