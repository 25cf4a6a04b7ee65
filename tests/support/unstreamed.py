"""A provider's answer to a request without `stream`, put together from the events that it would have streamed."""

import json


def whole_answer(path, events):
    events = [event for event in events if isinstance(event, dict)]
    if path.endswith("/responses"):
        return events[-1]["response"]
    return _anthropic(events) if path.endswith("/messages") else _chat_completion(events)


def _chat_completion(chunks):
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    calls = {}
    for call in (call for choice in choices for call in choice["delta"].get("tool_calls", ())):
        if (index := call.pop("index")) in calls:
            calls[index]["function"]["arguments"] += call["function"]["arguments"]
        else:
            calls[index] = call
    message = {"role": "assistant", "content": "".join(each["delta"].get("content", "") for each in choices) or None}
    message |= {"tool_calls": list(calls.values())} if calls else {}
    choice = {"index": 0, "message": message, "finish_reason": choices[-1]["finish_reason"]}
    return {**chunks[-1], "object": "chat.completion", "choices": [choice]}


def _anthropic(events):
    message = events[0]["message"]
    for event in events:
        if event["type"] == "content_block_start":
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block, (key, value) = message["content"][-1], list(event["delta"].items())[1]
            block |= {"input": json.loads(value)} if key == "partial_json" else {key: block[key] + value}
        elif event["type"] == "message_delta":
            message |= event["delta"]
    return {**message, "content": [block for block in message["content"] if block.get("text") != ""]}
