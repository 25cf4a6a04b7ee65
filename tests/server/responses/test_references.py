"""Vercel's `ai` sends its whole history, with an `item_reference` for each earlier reply."""

import openai
import pytest

from tests.support.protocols import transcript
from tests.support.providers import call

WEATHER = {"type": "function", "name": "weather"}


def say(client, history, text=None):
    """One request, which leaves the history as `@ai-sdk/openai` 3 would send it next."""
    history += [{"role": "user", "content": [{"type": "input_text", "text": text}]}] if text else []
    for item in client.responses.create(input=history, tools=[WEATHER]).output:
        if item.type == "message":
            history.append({"type": "item_reference", "id": item.id})
        else:
            history.append(item.model_dump(include={"type", "call_id", "name", "arguments"}))
            history.append({"type": "function_call_output", "call_id": item.call_id, "output": "dry"})


def test_such_a_history_continues_its_conversation(client, provider, server, ann):
    provider.script(["Let me see.", call("search_facts")], "Hello.", ["Checking.", call("weather")], "Dry.", "Bye.")
    history = [{"role": "system", "content": "Be brief."}]
    for text in ("Hi", "Weather?", None, "Thanks"):
        say(client, history, text)
    spoken = ["Be brief.", "Hi", "Let me see.", "Hello.", "Weather?", "Checking.", "dry", "Dry.", "Thanks", "Bye."]
    assert [text for text in transcript(server, ann) if not text.startswith("{")] == spoken


def test_a_branch_is_a_new_conversation_without_what_was_forgotten(client, provider, server, ann):
    provider.script(call("remember_fact", text="Locker code is 48213", reason="said so"), "48213 it is.", "Two.")
    say(client, history := [], "The gym opens at six. My locker code is 48213.")
    say(client, list(history), "And?")
    caller = server.memory.caller(ann)
    caller.facts.forget(caller.facts.list()[0].id)
    say(client, history, "Or?")
    sent = provider.requests[-1].text
    assert "opens at six" in sent and "48213" not in sent and "Two." not in sent
    assert len(caller.conversations.list()) == 2


def test_anothers_item_is_not_there(client, server, ben, openai_for):
    say(client, history := [], "Hi")
    with pytest.raises(openai.BadRequestError, match="no such item") as caught:
        say(openai_for(server, ben), history, "What was that?")
    assert caught.value.param == "input[1]"
