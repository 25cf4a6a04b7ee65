import itertools

import httpx2
import openai
import openresponses_types.types as spec
import pytest
from openai.types.conversations import ConversationItemList

from tests.support.protocols import transcript
from tests.support.providers import call


def said(text, role="user"):
    return {"type": "message", "role": role, "content": text}


def test_items_are_the_conversations_messages(client, server, ann):
    chat = client.conversations.create(items=[said("one")], metadata={"topic": "parcels"})
    added = client.conversations.items.create(chat.id, items=[said("two", "assistant"), said("three", "developer")])
    assert [item.content[0].type for item in added.data] == ["output_text", "input_text"]
    assert transcript(server, ann) == ["one", "two", "three"]
    assert client.conversations.items.retrieve(added.first_id, conversation_id=chat.id) == added.data[0]
    left = client.conversations.items.delete(added.first_id, conversation_id=chat.id)
    assert (left.id, left.object, left.metadata) == (chat.id, "conversation", {"topic": "parcels"})
    assert [item.content[0].text for item in client.conversations.items.list(chat.id)] == ["three", "one"]
    with pytest.raises(openai.NotFoundError):
        client.conversations.items.retrieve(added.first_id, conversation_id=chat.id)


def test_a_list_has_the_newest_twenty_and_at_most_a_hundred(client, server, ann):
    server.memory.caller(ann).conversations.open("a/b").append([said(str(number)) for number in range(25)])
    page = client.conversations.items.list("a/b")
    assert ([item.content[0].text for item in page.data], page.has_more) == ([str(n) for n in range(24, 4, -1)], True)
    with pytest.raises(openai.BadRequestError, match="limit"):
        client.conversations.items.list("a/b", limit=101)
    with pytest.raises(openai.NotFoundError):
        client.conversations.items.list("a/b", after="msg_unknown")


@pytest.mark.parametrize("limit", [1, 2, 4])
def test_pages_may_end_inside_a_message_with_several_calls(on_sqlite, openai_for, ann, limit):
    calls = [{"id": id, "type": "function", "function": {"name": "weather", "arguments": "{}"}} for id in "ab"]
    results = [{"role": "tool", "tool_call_id": id, "content": "sunny"} for id in "ab"]
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": []}
    messages = [
        said("Weather?"),
        reasoning,
        {"role": "assistant", "content": "Looking.", "tool_calls": calls},
        *results,
    ]
    on_sqlite.memory.caller(ann).conversations.open("c").append(messages)
    items = openai_for(on_sqlite, ann).conversations.items
    whole = items.list("c", order="asc")
    ConversationItemList.model_validate(whole.to_dict())
    shapes = [spec.Message, spec.ReasoningBody, spec.Message, *[spec.FunctionCall] * 2, *[spec.FunctionCallOutput] * 2]
    for shape, item in zip(shapes, whole.data, strict=True):
        shape.model_validate(item.to_dict())
    assert list(items.list("c", order="asc", limit=limit)) == whole.data
    assert list(items.list("c", limit=limit)) == whole.data[::-1]


def test_a_providers_own_items_keep_the_id_that_it_knows_them_by(on_sqlite, openai_for, ann):
    conversations = openai_for(on_sqlite, ann).conversations
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    later = [{"role": "user", "content": f"Line {number}"} for number in range(60)]
    chat = conversations.create(items=[thought, later[0], thought]).id
    for order in ("asc", "desc"):
        listed = [item.to_dict() for item in itertools.islice(conversations.items.list(chat, limit=1, order=order), 9)]
        assert (len(listed), listed[0], listed[2]) == (3, thought, thought)
    conversations.items.create(chat, items=later)
    assert conversations.items.retrieve("rs_1", conversation_id=chat).to_dict() == thought
    assert conversations.items.list(chat, after="rs_1", order="asc").data[0].content[0].text == "Line 0"
    for _ in range(2):
        conversations.items.delete("rs_1", conversation_id=chat)
    with pytest.raises(openai.NotFoundError):
        conversations.items.retrieve("rs_1", conversation_id=chat)


def test_a_batch_with_a_bad_item_is_refused_whole(client, server, ann):
    chat = client.conversations.create()
    with pytest.raises(openai.BadRequestError) as refusal:
        client.conversations.items.create(chat.id, items=[said("fine"), {"role": "user"}])
    assert (refusal.value.param, transcript(server, ann)) == ("items[1].content", [])


def test_a_forgotten_fact_is_gone_from_the_tool_items(client, provider, server, ann):
    provider.script(call("remember_fact", text="Keeps bees", reason="said so"), "Saved.")
    client.responses.create(input="Note my hobby", conversation="c")
    assert "Keeps bees" in client.conversations.items.list("c").to_json()
    facts = server.memory.caller(ann).facts
    facts.forget(facts.list()[0].id)
    assert "bees" not in client.conversations.items.list("c").to_json()


@pytest.mark.anyio
async def test_openai_agents_keeps_its_history_here_and_runs_its_tools(server, provider, ann):
    import agents

    agents.set_tracing_disabled(True)

    @agents.function_tool
    def weather(city: str) -> str:
        """Today's weather."""
        return f"Sunny in {city}"

    http = httpx2.AsyncClient(trust_env=False, verify=False, timeout=60)
    async with openai.AsyncOpenAI(base_url=server.api, api_key=server.token(ann), http_client=http) as client:
        model, unstored = agents.OpenAIResponsesModel("default", client), agents.ModelSettings(store=False)
        agent = agents.Agent("helper", instructions="Be brief.", tools=[weather], model=model, model_settings=unstored)
        history = agents.OpenAIConversationsSession(openai_client=client)
        provider.script(call("weather", city="Oslo"), "Sunny.", "As I said.")
        assert (await agents.Runner.run(agent, "Weather?", session=history)).final_output == "Sunny."
        assert (await agents.Runner.run(agent, "Again?", session=history)).final_output == "As I said."
        assert "Sunny in Oslo" in provider.requests[2].text
        assert transcript(server, ann) == ["Weather?", "", "Sunny in Oslo", "Sunny.", "Again?", "As I said."]
        assert (await history.pop_item())["content"][0]["text"] == "As I said."
        kinds = [item["type"] for item in await history.get_items(limit=4)]
        assert kinds == ["function_call", "function_call_output", "message", "message"]
        await history.clear_session()
    assert server.memory.caller(ann).conversations.list() == []
