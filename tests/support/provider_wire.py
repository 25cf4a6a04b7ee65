"""What each provider accepts and how it streams, for the stand-ins in `providers`."""

import json
import re
import uuid
from itertools import pairwise


class Refused(Exception):
    """A request that the real provider would answer with 400."""


def need(condition, rule):
    if not condition:
        raise Refused(rule)


def text_of(content):
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part.get("text", "") for part in content)


def check_pairs(messages):
    """Every call is answered before the conversation goes on, and every result has its call."""
    waiting, seen = set(), set()
    for message in messages:
        if message["role"] == "tool":
            need(message["id"] in waiting, "a tool result has no call before it")
            waiting.remove(message["id"])
            continue
        need(not waiting, "a tool call has no result")
        for call_id in message.get("calls", ()):
            need(call_id not in seen, "tool call ids must be unique")
            seen.add(call_id)
            waiting.add(call_id)
    need(not waiting, "a tool call has no result")


class ChatCompletions:
    path = "/v1/chat/completions"

    def read(self, body, *, strict_template=True):
        """The API takes two user messages in a row. Some local models' chat templates do not."""
        messages = []
        for position, message in enumerate(body["messages"]):
            role, calls = message["role"], message.get("tool_calls") or []
            need(role in ("system", "user", "assistant", "tool"), f"unknown role {role}")
            need(role != "system" or position == 0, "a system message must come first")
            need(message.get("content") is not None or calls, "content is required")
            need(all(isinstance(json.loads(c["function"]["arguments"]), dict) for c in calls), "bad arguments")
            text, ids = text_of(message.get("content")), [call["id"] for call in calls]
            messages.append({"role": role, "content": text, "calls": ids, "id": message.get("tool_call_id")})
        roles = [message["role"] for message in messages]
        need(
            not strict_template or ("user", "user") not in pairwise(roles),
            "strict chat templates want the roles to alternate",
        )
        need(body.get("tools") != [], "tools must not be empty")
        return messages, [tool["function"]["name"] for tool in body.get("tools", [])]

    def overflow(self, tokens, window):
        message = "the request exceeds the available context size"
        details = {"n_prompt_tokens": tokens, "n_ctx": window}
        return {"error": {"code": 400, "type": "exceed_context_size_error", "message": message, **details}}

    def events(self, words, calls, usage, thinking, cut):
        id = f"chatcmpl-{uuid.uuid4().hex}"

        def chunk(delta, finish=None):
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            return {"id": id, "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}

        yield chunk({"role": "assistant", "content": ""})
        if thinking:
            yield chunk({"reasoning_content": thinking})
        for word in words:
            yield chunk({"content": word})
        for index, call in enumerate(calls):
            function = {"name": call.name, "arguments": call.arguments[:5]}
            yield chunk({"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]})
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": call.arguments[5:]}}]})
        yield chunk({}, "length" if cut else "tool_calls" if calls else "stop")
        counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
        yield {**chunk({}), "choices": [], "usage": counts}
        yield "[DONE]"


class Responses:
    path = "/v1/responses"

    def read(self, body):
        messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
        need(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is below the minimum")
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "function_call":
                need(len(item["call_id"]) <= 64, "call_id is too long")
                if messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                messages[-1].setdefault("calls", []).append(item["call_id"])
            elif kind == "function_call_output":
                messages.append({"role": "tool", "content": text_of(item["output"]), "id": item["call_id"]})
            elif kind == "message":
                role = "system" if item["role"] == "developer" else item["role"]
                messages.append({"role": role, "content": text_of(item["content"])})
            else:
                need(kind == "reasoning" and item.get("encrypted_content"), f"the {kind} item was not stored")
        tools = body.get("tools", [])
        return messages, [tool["name"] if tool["type"] == "function" else tool["type"] for tool in tools]

    def overflow(self, tokens, window):
        message = "Your input exceeds the context window of this model."
        return {"error": {"code": "context_length_exceeded", "type": "invalid_request_error", "message": message}}

    def events(self, words, calls, usage, thinking, cut):
        own = uuid.uuid4().hex
        response = {"id": f"resp_{own}", "object": "response", "created_at": 1, "model": "m", "output": []}
        yield {"type": "response.created", "response": {**response, "status": "in_progress"}}
        output = []

        def item_event(stage, item):
            return {"type": f"response.output_item.{stage}", "output_index": len(output), "item": item}

        if thinking:
            item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": thinking}
            yield from (item_event("added", item), item_event("done", item))
            output.append(item)
        item = {"type": "message", "id": f"msg_{own}", "role": "assistant", "status": "in_progress", "content": []}
        place, text = {"item_id": item["id"], "output_index": len(output), "content_index": 0}, ""
        for word in words:
            if not text:
                yield item_event("added", item)
            text += word
            yield {"type": "response.output_text.delta", "delta": word, "logprobs": [], **place}
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            yield item_event("done", item := {**item, "status": "completed", "content": content})
            output.append(item)
        for call in calls:
            item = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "name": call.name}
            yield item_event("added", {**item, "arguments": ""})
            place = {"item_id": item["id"], "output_index": len(output)}
            yield {"type": "response.function_call_arguments.delta", "delta": call.arguments, **place}
            yield item_event("done", item := {**item, "arguments": call.arguments, "status": "completed"})
            output.append(item)
        counts = {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": sum(usage)}
        counts |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        status = "incomplete" if cut else "completed"
        response |= {"status": status, "output": output, "usage": counts}
        response["incomplete_details"] = {"reason": "max_output_tokens"} if cut else None
        yield {"type": f"response.{status}", "response": response}


class Anthropic:
    path = "/v1/messages"

    def read(self, body):
        need(body.get("max_tokens"), "max_tokens is required")
        need(body["messages"][0]["role"] == "user", "the first message must be the user's")
        need(body["messages"][-1]["role"] == "user", "the last message must be the user's")
        messages = [{"role": "system", "content": text_of(body["system"])}] if body.get("system") else []
        for message in body["messages"]:
            need(message["role"] in ("user", "assistant") and message["content"], "a message is empty or has no role")
            blocks = message["content"]
            blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
            need(all(b["text"].strip() for b in blocks if b["type"] == "text"), "text blocks must not be empty")
            uses = [block for block in blocks if block["type"] == "tool_use"]
            need(all(re.fullmatch(r"[\w-]+", use["id"]) for use in uses), "a tool_use id has other characters")
            need(all(isinstance(use["input"], dict) for use in uses), "tool_use.input must be an object")
            results = [block for block in blocks if block["type"] == "tool_result"]
            need(blocks[: len(results)] == results, "tool results must come first in their message")
            messages += [{"role": "tool", "content": text_of(r["content"]), "id": r["tool_use_id"]} for r in results]
            if len(results) < len(blocks):
                messages.append({"role": message["role"], "content": text_of(blocks), "calls": [u["id"] for u in uses]})
        return messages, [tool["name"] for tool in body.get("tools", [])]

    def overflow(self, tokens, window):
        message = f"prompt is too long: {tokens} tokens > {window} maximum"
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def events(self, words, calls, usage, thinking, cut):
        id = f"msg_{uuid.uuid4().hex}"
        message = {"id": id, "type": "message", "role": "assistant", "model": "m", "content": []}
        yield {"type": "message_start", "message": {**message, "usage": {"input_tokens": usage[0], "output_tokens": 0}}}
        blocks = []
        if thinking:
            deltas = [{"type": "thinking_delta", "thinking": thinking}, {"type": "signature_delta", "signature": "s"}]
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        blocks.append(({"type": "text", "text": ""}, ({"type": "text_delta", "text": word} for word in words)))
        for call in calls:
            block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
            blocks.append((block, [{"type": "input_json_delta", "partial_json": call.arguments}]))
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = "max_tokens" if cut else "tool_use" if calls else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": usage[1]}}
        yield {"type": "message_stop"}


WIRES = {
    "openai": Responses(),
    "anthropic": Anthropic(),
    "openai-compatible": ChatCompletions(),
    "ollama": ChatCompletions(),
}
