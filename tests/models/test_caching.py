"""What a long conversation with excerpts costs under Anthropic's rules for its prompt cache."""

import pytest

from keepmind import Agent
from tests.support.dialects import PromptCache
from tests.support.providers import StandIn, call
from tests.support.stores import assistant, user
from tests.support.turns import filler

PLACES = ("Vigo", "Turku", "Ghent", "Split", "Graz", "Cork")


def long_chat(memory):
    alice = memory.caller("alice")
    alice.conversations.open().append([user(f"The hotel in {place} was booked by my aunt.") for place in PLACES])
    chat = alice.conversations.open()
    chat.append(filler(150))
    return chat


def share_of_the_full_price(bodies):
    """The first request, which fills the cache, is not counted."""
    cache = PromptCache()
    paid, full = zip(*[cache.cost(body) for body in bodies][1:], strict=True)
    return sum(paid) / sum(full)


@pytest.mark.parametrize("calls", [0, 12])
def test_the_agents_history_is_read_from_the_cache(local, calls):
    def ping() -> str:
        """Check the line."""
        return "up"

    with StandIn("anthropic") as provider:
        memory = local(model=provider.settings, context={"recall": "caller"}, agent={"name_conversations": False})
        chat, agent = long_chat(memory), Agent(memory, tools=[ping])
        for place in PLACES:
            provider.script(*[[call("ping") for _ in range(calls)]] * bool(calls), "Your aunt.")
            agent.run(chat, f"Who booked the hotel in {place}?")
    assert all("<keepmind-excerpts>" in request.text for request in provider.requests)
    assert share_of_the_full_price([request.body for request in provider.requests]) < (0.2 if calls else 0.13)


def test_so_is_a_contexts_and_its_breakpoint_is_not_stored(local):
    chat, bodies = long_chat(local(context={"recall": "caller"})), []
    for place in PLACES:
        bodies.append(chat.context(f"Who booked the hotel in {place}?").anthropic)
        chat.append([*bodies[-1]["messages"], assistant("Your aunt.")])
    assert share_of_the_full_price(bodies) < 0.13
    assert chat.message_count == 300 + 2 * len(PLACES) and "cache_control" not in str(chat.messages())
