"""One exchange, in each format that `append` and `record` read."""

import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage, messages_to_dict
from pydantic_ai import messages as ai

from keepmind import InvalidInput
from keepmind.agent import Toolbox
from keepmind.messages.withheld import MARKER

TOLD, FACT = "I am allergic to peanuts. Order lunch.", "Is allergic to peanuts"
REPLY, THOUGHT = "You are allergic to peanuts. Lunch is ordered.", "The user is allergic to peanuts."
ARGUMENTS = {"text": FACT}


def chat_completions(result):
    call = {"id": "c1", "type": "function", "function": {"name": "remember_fact", "arguments": json.dumps(ARGUMENTS)}}
    return [
        {"role": "user", "content": TOLD},
        {"role": "assistant", "content": None, "tool_calls": [call], "reasoning_content": THOUGHT},
        {"role": "tool", "tool_call_id": "c1", "content": result},
        {"role": "assistant", "content": REPLY},
    ]


def responses(result):
    return [
        {"role": "user", "content": [{"type": "input_text", "text": TOLD}]},
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": THOUGHT}]},
        {"type": "function_call", "call_id": "c1", "name": "remember_fact", "arguments": json.dumps(ARGUMENTS)},
        {"type": "function_call_output", "call_id": "c1", "output": result},
        {"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": REPLY}]},
    ]


def anthropic(result):
    use = {"type": "tool_use", "id": "c1", "name": "remember_fact", "input": ARGUMENTS}
    return [
        {"role": "user", "content": TOLD},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": THOUGHT, "signature": "s"}, use]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": result}]},
        {"role": "assistant", "content": [{"type": "text", "text": REPLY}]},
    ]


def langchain(result):
    calls = [{"id": "c1", "name": "remember_fact", "args": ARGUMENTS}]
    return [
        HumanMessage(TOLD),
        AIMessage(anthropic(result)[1]["content"], tool_calls=calls),
        ToolMessage(result, tool_call_id="c1"),
        AIMessage(REPLY),
    ]


def pydantic_ai(result):
    return [
        ai.ModelRequest([ai.UserPromptPart([TOLD, ai.CachePoint()])]),
        ai.ModelResponse([ai.ThinkingPart(THOUGHT), ai.ToolCallPart("remember_fact", ARGUMENTS, "c1")]),
        ai.ModelRequest([ai.ToolReturnPart("remember_fact", result, "c1")]),
        ai.ModelResponse([ai.TextPart(REPLY)]),
    ]


FORMATS = {each.__name__: each for each in (chat_completions, responses, anthropic, langchain, pydantic_ai)} | {
    "langchain-dump": lambda result: [message.model_dump() for message in langchain(result)],
    "langchain-dict": lambda result: messages_to_dict(langchain(result)),
    "langchain-dumpd": lambda result: dumpd(langchain(result)),
    "pydantic-ai-json": lambda result: json.loads(ai.ModelMessagesTypeAdapter.dump_json(pydantic_ai(result))),
}


@pytest.fixture
def chat(local):
    return local().caller("alice").conversations.open("first")


def exchange(chat, format):
    return FORMATS[format](Toolbox(chat.caller.memory).call(chat, "remember_fact", ARGUMENTS).content)


@pytest.mark.parametrize("format", FORMATS)
def test_append_reads_it_and_record_knows_it_in_any_format(chat, format):
    history = exchange(chat, format)
    chat.append(history)
    shown = chat.context("Thanks").messages[1:]
    assert [message["role"] for message in shown] == ["user", "assistant", "tool", "assistant", "user"]
    assert (shown[0]["content"], shown[3]["content"]) == (TOLD, REPLY)
    assert shown[1]["tool_calls"][0]["function"]["name"] == "remember_fact"
    assert chat.masked(history) == history
    assert [chat.record(write("{}")) for write in FORMATS.values()] == [[]] * len(FORMATS)


@pytest.mark.parametrize("with_sources", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_the_clients_copy_comes_back_masked_in_its_own_types(chat, format, with_sources):
    history = exchange(chat, format)
    before = repr(history)
    chat.record(history)
    chat.caller.facts.forget(chat.caller.facts.list()[0].id, with_sources=with_sources)
    masked = chat.masked(history)
    assert "peanut" not in repr(masked)
    assert MARKER in repr(masked[0])
    assert ("Lunch is ordered." in repr(masked)) != with_sources
    assert "remember_fact" in repr(masked[1])
    assert (set(map(type, masked)), repr(history)) == (set(map(type, history)), before)
    assert (chat.record(history), chat.record(masked)) == ([], [])


def test_one_langchain_message_is_a_users_message(chat):
    (stored,) = chat.append([HumanMessage("I am allergic to peanuts")])
    assert (stored.role, stored.text) == ("user", "I am allergic to peanuts")
    assert chat.append(AIMessage("Noted"))[0].text == "Noted"
    with pytest.raises(InvalidInput, match="RemoveMessage"):
        chat.append([RemoveMessage("1")])


def test_a_request_that_is_made_again_has_another_id_and_is_another_message(chat):
    for _ in range(2):
        chat.record(history := [HumanMessage("ok")])
        chat.record([*history, AIMessage("OK")])
    assert [message.text for message in chat.messages()] == ["ok", "OK", "ok", "OK"]


def test_pictures_reach_a_context(chat):
    picture = ai.BinaryContent(b"\xff\xfe\xfd", media_type="image/png")
    as_json = json.loads(ai.ModelMessagesTypeAdapter.dump_json([ai.ModelRequest([ai.UserPromptPart([picture])])]))
    chat.append([*as_json, HumanMessage([{"type": "image", "base64": "//79", "mime_type": "image/png"}])])
    assert json.dumps(chat.context().messages).count("data:image/png;base64,//79") == 2
