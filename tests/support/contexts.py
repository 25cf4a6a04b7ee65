"""Transcripts for context tests, and each provider's rules applied to a built context."""

import json
import re

from tests.support.provider_wire import Anthropic, ChatCompletions, Responses, check_pairs
from tests.support.stores import assistant, user

TOPICS = ("the garden", "a recipe", "the weather", "a film", "train times", "the neighbours", "a crossword")


def small_talk(count, first=0):
    speakers = (user, assistant)
    return [speakers[n % 2](f"Remark {n} is about {TOPICS[n % len(TOPICS)]}.") for n in range(first, first + count)]


def calling(id, name="lookup", arguments="{}", text=None):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return assistant(text, tool_calls=[call])


def result(id, content, **more):
    return {"role": "tool", "tool_call_id": id, "content": content, **more}


def use_tool(chat, name, **arguments):
    """Run a memory tool as a developer's own loop would, and store the call and its result."""
    from keepmind.agent import Toolbox

    answer = Toolbox(chat.caller.memory).call(chat, name, arguments)
    assert not answer.is_error, answer.content
    id = f"call_{chat.message_count}"
    chat.append([calling(id, name, json.dumps(arguments)), result(id, answer.content)])
    return json.loads(answer.content)


def everything_in(context):
    return json.dumps([context.messages, context.responses, context.anthropic], ensure_ascii=False)


def check_valid(context):
    assert context.tokens <= context.max_tokens
    everything_in(context).encode()
    chat, _ = ChatCompletions().read({"messages": context.messages}, strict_template=False)
    check_pairs(chat)
    for message in context.messages:
        calls = message.get("tool_calls", ())
        assert message["content"] or calls
        assert all(re.fullmatch(r"[\w-]{1,40}", call["id"], re.ASCII) for call in calls)
        names = [message.get("name", "none"), *(call["function"]["name"] for call in calls)]
        assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in names)
    items = context.responses["input"]
    check_pairs(Responses().read({"instructions": "any", **context.responses})[0])
    for item, following in zip(items, [*items[1:], None], strict=False):
        assert item.get("type") != "reasoning" or (following and following.get("role") != "user")
    if roles := [message["role"] for message in context.anthropic["messages"]]:
        check_pairs(Anthropic().read({"max_tokens": 1, **context.anthropic})[0])
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
    assert bool(roles) == bool(items) == any(message["role"] != "system" for message in chat)
