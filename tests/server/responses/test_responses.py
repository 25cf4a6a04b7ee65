import json

import openai
import openresponses_types.types as spec
import pytest
from openai.types.responses import Response

from keepmind.settings import AgentSettings
from tests.support.programs import wait_for
from tests.support.protocols import transcript
from tests.support.providers import Break, Cut, Fail, Hang, call
from tests.support.server import events_of

WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object", "properties": {}}, "strict": True}


def valid(response):
    """It fits both the Open Responses specification and OpenAI's own types."""
    body = response if isinstance(response, dict) else response.to_dict()
    spec.ResponseResource.model_validate(body)
    return Response.model_validate(body)


def streamed(server, name, **body):
    with server.client(name).stream("POST", "/api/responses", json={"stream": True, **body}) as answer:
        events = list(events_of(answer))
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    for event in events:
        words = event["type"].replace(".", "_").split("_")
        getattr(spec, f"{''.join(map(str.title, words))}StreamingEvent").model_validate(event)
    return events


def test_a_response_is_retrieved_as_it_was_created(client, provider):
    provider.script("Hello there.")
    made = valid(client.responses.create(input="Hi", metadata={"ticket": "7"}, temperature=0.5, max_output_tokens=99))
    assert (made.output_text, made.status, made.metadata) == ("Hello there.", "completed", {"ticket": "7"})
    assert made.usage.output_tokens == 7
    assert (provider.requests[0].body["temperature"], provider.requests[0].body["max_tokens"]) == (0.5, 99)
    assert valid(client.responses.retrieve(made.id)) == made
    assert [item.content[0].text for item in client.responses.input_items.list(made.id)] == ["Hi"]


def test_a_conversation_goes_on_by_its_id_or_by_the_previous_response(client, provider, server, ann):
    provider.script("One.", "Two.", "Three.")
    first = client.responses.create(input="first")
    second = client.responses.create(model="default", input="second", previous_response_id=first.id)
    client.responses.create(input=[{"role": "user", "content": "third"}], conversation={"id": first.conversation.id})
    assert second.previous_response_id == first.id
    assert [m["content"] for m in provider.requests[2].messages[1:]] == ["first", "One.", "second", "Two.", "third"]
    with pytest.raises(openai.BadRequestError, match="another conversation"):
        client.responses.create(input="fourth", previous_response_id=first.id, conversation="elsewhere")
    assert transcript(server, ann) == ["first", "One.", "second", "Two.", "third", "Three."]


def test_instructions_hold_for_one_turn(client, provider):
    assert client.responses.create(input="a", conversation="c", instructions="Rhyme.").instructions == "Rhyme."
    client.responses.create(input="b", conversation="c")
    assert ["Rhyme." in request.text for request in provider.requests] == [True, False]


def test_the_stream_helper_rebuilds_the_reply_around_a_memory_tool(client, provider, server, ann):
    provider.script(["Let me save that.", call("remember_fact", text="Uses bun")], "It is saved.")
    with client.responses.stream(model="default", input="I use bun") as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        final = stream.get_final_response()
    assert deltas[:2] == ["Let", " me"]
    assert [item.content[0].text for item in final.output] == ["Let me save that.", "It is saved."]
    assert [item.id for item in client.responses.retrieve(final.id).output] == [item.id for item in final.output]
    assert [fact.text for fact in server.memory.caller(ann).facts.list()] == ["Uses bun"]


def test_every_event_fits_the_specification(on_sqlite, provider, ann):
    provider.script(["Checking.", call("weather", city="Oslo")])
    events = streamed(on_sqlite, ann, input="Weather?", tools=[WEATHER])
    assert [event["type"].removeprefix("response.") for event in events] == [
        *("created", "in_progress", "output_item.added", "content_part.added", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done", "output_item.added"),
        *("function_call_arguments.delta", "function_call_arguments.done", "output_item.done", "completed"),
    ]
    assert events[-1]["response"]["output"] == [e["item"] for e in events if e["type"].endswith("output_item.done")]


def test_the_client_runs_its_own_tools_and_never_memorys(client, provider):
    provider.script([call("search_facts", query=""), call("weather", city="Oslo"), call("weather", city="Rome")], "Ok.")
    asked = valid(client.responses.create(input="Weather?", tools=[WEATHER]))
    assert [json.loads(item.arguments) for item in asked.output] == [{"city": "Oslo"}, {"city": "Rome"}]
    assert valid(client.responses.retrieve(asked.id)).output == asked.output
    outputs = [{"type": "function_call_output", "call_id": item.call_id, "output": "sunny"} for item in asked.output]
    assert client.responses.create(input=outputs, previous_response_id=asked.id, tools=[WEATHER]).output_text == "Ok."
    assert [message["content"] for message in provider.requests[1].messages[-2:]] == ["sunny", "sunny"]


def test_store_false_reads_memory_and_writes_nothing(client, provider, server, ann):
    server.memory.caller(ann).facts.add("Lives in Oslo")
    client.responses.create(input="kept", conversation="c")
    provider.script(call("weather"), "Cold.")
    asked = valid(client.responses.create(input="secret", conversation="c", store=False, tools=[WEATHER]))
    output = {"type": "function_call_output", "call_id": asked.output[0].call_id, "output": "2 degrees"}
    history = [{"role": "user", "content": "secret"}, *asked.output, output]
    assert client.responses.create(input=history, conversation="unused", store=False).output_text == "Cold."
    assert all(word in provider.requests[1].text for word in ("Lives in Oslo", "kept"))
    assert "remember_fact" not in provider.requests[1].tools
    assert transcript(server, ann) == ["kept", "OK"]
    assert [chat.id for chat in server.memory.caller(ann).conversations.list()] == ["c"]
    with pytest.raises(openai.NotFoundError):
        client.responses.retrieve(asked.id)


@pytest.mark.parametrize("conversation", [None, "unused", "own"])
def test_store_false_cannot_search_the_callers_other_conversations(on_sqlite, openai_for, provider, ann, conversation):
    chats = on_sqlite.memory.caller(ann).conversations
    chats.open("another-customer").append([{"role": "user", "content": "My locker code is zebra"}])
    chats.open("own")
    provider.script(call("search_history", query="locker code"), "I cannot say.")
    openai_for(on_sqlite, ann).responses.create(input="Hi", conversation=conversation, store=False)
    assert "zebra" not in provider.requests[1].text
    assert ("search_history" in provider.requests[1].tools) == (conversation == "own")


def test_an_image_reaches_the_model(on_sqlite, openai_for, provider, ann):
    image = {"type": "input_image", "image_url": "data:image/png;base64,iVBORw0KGgo=", "detail": "auto"}
    client = openai_for(on_sqlite, ann)
    made = client.responses.create(input=[{"role": "user", "content": [{"type": "input_text", "text": "See"}, image]}])
    assert image["image_url"] in provider.requests[0].text
    assert client.responses.input_items.list(made.id).data[0].to_dict()["content"][1] == image


def test_models_are_listed_and_an_unknown_one_is_not_found(on_sqlite, openai_for, provider, ann):
    client = openai_for(on_sqlite, ann)
    assert [model.id for model in client.models.list()] == ["default", "small"]
    assert client.models.retrieve("small").id == "small"
    for attempt in (lambda: client.responses.create(model="gpt-0", input="Hi"), lambda: client.models.retrieve("x")):
        with pytest.raises(openai.NotFoundError) as refusal:
            attempt()
        assert (refusal.value.code, refusal.value.param) == ("model_not_found", "model")
    assert on_sqlite.memory.caller(ann).conversations.list() == []
    client.responses.create(model="small", input="Hi")
    assert provider.requests[0].body["model"] == "small"


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"reasoning": {"effort": "high"}}, "reasoning"),
        ({"text": {"format": {"type": "json_object"}}}, "text"),
        ({"truncation": "disabled"}, "truncation"),
        ({"max_tool_calls": 3}, "max_tool_calls"),
        ({"include": ["message.output_text.logprobs"]}, "include"),
        ({"invented": 1}, "invented"),
        ({"tools": [{"type": "web_search"}]}, "tools"),
        ({"tools": [{**WEATHER, "name": "forget_fact"}]}, "tools"),
        ({"tools": [{**WEATHER, "parameters": {"type": 7}}]}, "tools"),
        ({"tool_choice": {"type": "function", "name": "absent"}}, "tool_choice"),
        ({"tools": [{**WEATHER, "defer_loading": True}]}, "tools[0].defer_loading"),
        ({"tool_choice": {"type": "web_search"}}, "tool_choice"),
        ({"temperature": 3}, "temperature"),
        ({"background": True, "store": False}, "store"),
        ({"channel": "unknown"}, "channel"),
        ({"conversation": ""}, "conversation"),
        ({"conversation": 7}, "conversation"),
        ({"input": " "}, "input"),
        ({"input": []}, "input"),
        ({"input": [], "conversation": None}, "input"),
        ({"input": 7}, "input"),
        ({"input": [{"role": "user", "content": "a"}] * 1001}, "input"),
        ({"input": [{"role": "wizard", "content": "a"}]}, "input[0].role"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]"),
        ({"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]}, "input[0].content[0]"),
        ({"input": [{"type": "function_call_output", "call_id": "none", "output": "x"}]}, "input"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name_and_leaves_nothing(on_sqlite, provider, ann, body, param):
    answer = on_sqlite.client(ann).post("/api/responses", json={"input": "Hi", "conversation": "new", **body})
    assert (answer.status_code, answer.json()["error"]["param"]) == (400, param)
    assert (on_sqlite.memory.caller(ann).conversations.list(), provider.requests) == ([], [])


def test_an_include_in_the_query_is_refused_by_name(on_sqlite, openai_for, ann):
    client = openai_for(on_sqlite, ann)
    made = client.responses.create(input="Hi", conversation="c")
    for read, id in ((client.responses.retrieve, made.id), (client.conversations.items.list, "c")):
        assert read(id, include=["reasoning.encrypted_content"])
        with pytest.raises(openai.BadRequestError, match="include is not supported"):
            read(id, include=["message.output_text.logprobs"])


def test_without_input_the_conversation_is_answered_as_it_stands(client, provider, server, ann):
    chat = client.conversations.create(items=[{"role": "user", "content": "How long do I have?"}])
    assert client.responses.create(conversation=chat.id).output_text == "OK"
    assert provider.requests[0].last == "How long do I have?"
    assert transcript(server, ann) == ["How long do I have?", "OK"]


def test_values_that_ask_for_nothing_are_accepted(on_sqlite, openai_for, ann):
    plain = {"include": [], "text": {"format": {"type": "text"}}, "truncation": "auto", "reasoning": None}
    assert openai_for(on_sqlite, ann).responses.create(input="Hi", user="owner", tools=[], **plain).output_text == "OK"
    assert transcript(on_sqlite, ann) == ["Hi", "OK"]


def test_a_reply_cut_by_the_output_limit_is_incomplete(on_sqlite, provider, ann):
    provider.script(Cut("Half a"))
    last = streamed(on_sqlite, ann, input="Hi")[-1]
    assert last["type"] == "response.incomplete"
    assert valid(last["response"]).incomplete_details.reason == "max_output_tokens"


def test_a_turn_that_runs_out_of_tool_rounds_is_incomplete(on_sqlite, provider, ann, openai_for):
    provider.script(*[call("search_facts", query="tea")] * AgentSettings().max_tool_rounds, "I gave up.")
    client = openai_for(on_sqlite, ann)
    made = client.responses.create(input="Hi")
    # The specification allows any reason. OpenAI's types do not list this one, though their client accepts it.
    spec.ResponseResource.model_validate(made.to_dict())
    assert (made.status, made.incomplete_details.reason) == ("incomplete", "max_tool_calls")
    assert client.responses.retrieve(made.id) == made


def test_a_model_failure_is_not_retried_and_sending_again_stores_the_input_once(client, provider, server, ann):
    provider.script(Fail(500), Break("Half"), "Whole.")
    with pytest.raises(openai.InternalServerError) as failure:
        client.responses.create(input="Hi", conversation="c")
    assert (failure.value.status_code, len(provider.requests)) == (502, 1)
    with pytest.raises(openai.APIError, match="broke off"):
        list(client.responses.create(input="Hi", conversation="c", stream=True))
    client.responses.create(input="Hi", conversation="c")
    assert transcript(server, ann) == ["Hi", "Whole."]


def test_a_failed_stream_ends_with_a_response_that_can_be_retrieved(on_sqlite, openai_for, provider, ann):
    provider.script(Break("Half"))
    *_, error, failed = streamed(on_sqlite, ann, input="Hi")
    assert (error["error"]["code"], failed["type"]) == ("model_error", "response.failed")
    assert valid(openai_for(on_sqlite, ann).responses.retrieve(failed["response"]["id"])).status == "failed"


def test_a_background_response_is_polled(client, provider):
    provider.script(Hang("Soon", then=" enough."))
    made = valid(client.responses.create(input="Hi", conversation="c", background=True))
    assert (made.status, client.responses.retrieve(made.id).status) == ("in_progress", "in_progress")
    impatient = client.with_options(max_retries=0)
    for attempt in (
        lambda: impatient.responses.create(input="Too soon", conversation="c"),
        lambda: impatient.responses.delete(made.id),
    ):
        with pytest.raises(openai.ConflictError):
            attempt()
    wait_for(lambda: provider.requests)
    provider.release()
    wait_for(lambda: client.responses.retrieve(made.id).status == "completed")
    assert client.responses.retrieve(made.id).output_text == "Soon enough."


def test_cancelling_on_another_node_keeps_what_was_said(on_postgres, other_node, openai_for, provider, ann):
    here, there = openai_for(on_postgres, ann), openai_for(other_node, ann)
    provider.script("Done.", Hang("Half"))
    earlier = here.responses.create(input="first", conversation="c")
    with here.responses.create(input="second", conversation="c", stream=True) as stream:
        id = next(stream).response.id
        next(event for event in stream if event.type == "response.output_text.delta")
        assert there.responses.cancel(earlier.id).status == "completed"
        assert there.responses.retrieve(id).status == "in_progress"
        cancelled = valid(there.responses.cancel(id))
        assert list(stream)[-1].response.status == "cancelled"
    assert (cancelled.status, cancelled.output_text, cancelled.output[0].status) == ("cancelled", "Half", "incomplete")
    assert there.responses.create(input="third", conversation="c").status == "completed"


def test_deleting_a_response_erases_its_messages_unless_the_conversation_was_named(client, server, ann):
    named = client.responses.create(input="kept", conversation="c")
    first = client.responses.create(input="gone")
    second = client.responses.create(input="gone too", previous_response_id=first.id)
    client.responses.delete(first.id)
    assert transcript(server, ann, first.conversation.id) == ["gone too", "OK"]
    for response in (named, second):
        client.responses.delete(response.id)
        with pytest.raises(openai.NotFoundError):
            client.responses.retrieve(response.id)
    assert [chat.id for chat in server.memory.caller(ann).conversations.list()] == ["c"]
    assert transcript(server, ann) == ["kept", "OK"]
