"""Servers that speak Chat Completions with rules of their own, and Anthropic's prompt cache."""

import hashlib
import json

from tests.support.provider_wire import ChatCompletions, need


def calls_of_this_turn(body):
    """The assistant's messages that called tools since the user last spoke."""
    start = max(at for at, message in enumerate(body["messages"]) if message["role"] == "user")
    return [message for message in body["messages"][start:] if message.get("tool_calls")]


class _Reasoning(ChatCompletions):
    """Wants something of each answer back for the rest of its turn. `issued` has that by the first call's id."""

    def __init__(self):
        self.issued = {}

    def read(self, body):
        for message in calls_of_this_turn(body):
            self.check(message)
        return super().read(body, strict_template=False)

    def events(self, words, calls, usage, thinking, cut):
        for event in super().events(words, calls, usage, thinking, cut):
            if isinstance(event, dict) and event["choices"]:
                self.rewrite(event["choices"][0]["delta"], calls)
            yield event

    def seal(self, call_id):
        self.issued[call_id] = hashlib.sha256(call_id.encode()).hexdigest() * 40
        return self.issued[call_id]


class Gemini(_Reasoning):
    def rewrite(self, delta, calls):
        delta.pop("reasoning_content", None)
        for call in delta.get("tool_calls", ()):
            if call["index"] == 0 and "id" in call:
                call["extra_content"] = {"google": {"thought_signature": self.seal(call["id"])}}

    def check(self, message):
        signature = message["tool_calls"][0].get("extra_content", {}).get("google", {}).get("thought_signature")
        need(signature in self.issued.values(), "Function call is missing a thought_signature")


class DeepSeek(_Reasoning):
    def rewrite(self, delta, calls):
        """Its chunks are those of the plain API."""

    def check(self, message):
        need(message.get("reasoning_content"), "reasoning_content is missing in an assistant's tool call message")


class Kimi(DeepSeek):
    def rewrite(self, delta, calls):
        for call in delta.get("tool_calls", ()):
            if "id" in call:
                call["id"] = f"functions.{call['function']['name']}:{len(self.issued)}"
                self.seal(call["id"])

    def check(self, message):
        super().check(message)
        need(all(call["id"] in self.issued for call in message["tool_calls"]), "tool_call_id is not found")


class OpenRouter(_Reasoning):
    def rewrite(self, delta, calls):
        if text := delta.pop("reasoning_content", None):
            halves = [{"type": "reasoning.text", "text": half, "index": 0} for half in (text[:4], text[4:])]
            delta["reasoning_details"] = halves
        if (call := delta.get("tool_calls", [{}])[0]).get("id") and call["index"] == 0:
            sealed = {"type": "reasoning.encrypted", "id": call["id"], "data": self.seal(call["id"]), "index": 1}
            delta["reasoning_details"] = [sealed]

    def check(self, message):
        sealed = {each.get("id"): each.get("data") for each in message.get("reasoning_details", ())}
        id = message["tool_calls"][0]["id"]
        need(sealed.get(id, "") == self.issued.get(id), "reasoning details must be preserved in each request")


class PromptCache:
    """Anthropic's rules: an entry is written only at a breakpoint, and is found within 20 blocks before one."""

    def __init__(self):
        self._written = set()

    def cost(self, body):
        """The request's price, and its price with no caching. A write costs 1.25 and a read 0.1."""
        system = body.get("system", [])
        blocks = [*body.get("tools", ()), *([{"type": "text", "text": system}] if isinstance(system, str) else system)]
        blocks += [{**block, "role": message["role"]} for message in body["messages"] for block in message["content"]]
        marks = [at + 1 for at, block in enumerate(blocks) if "cache_control" in block]
        need(len(marks) <= 4, "at most 4 blocks may have cache_control")
        texts = [
            json.dumps({k: v for k, v in block.items() if k != "cache_control"}, sort_keys=True) for block in blocks
        ]
        near = (end for mark in marks for end in range(max(mark - 20, 1), mark + 1))
        read = max((end for end in near if tuple(texts[:end]) in self._written), default=0)
        self._written.update(tuple(texts[:mark]) for mark in marks)
        sizes, last = list(map(len, texts)), max(marks, default=0)
        return 0.1 * sum(sizes[:read]) + 1.25 * sum(sizes[read:last]) + sum(sizes[last:]), sum(sizes)
