"""A turn outlives a fact that is forgotten while it runs. Its later requests go out with the fact's words masked."""

import functools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from keepmind._util.checks import dump_json
from keepmind.facts.wording import mask_shared_words, naming_terms, telling_terms
from keepmind.messages.content import json_object
from keepmind.messages.references import MARKER
from keepmind.recall.terms import terms_of

_CLAUSE = re.compile(r"[^.!?;\n]+")
_UNSPOKEN = ("id", "type", "image_url")

Message = Mapping[str, Any]


def masked_turn(messages: Sequence[Message], forgotten: Collection[str]) -> Sequence[Message]:
    """From the newest user message on. What came before it was withheld when the fact was forgotten."""
    if not forgotten:
        return messages
    start = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=len(messages))

    def masked(value: Any) -> Any:
        if isinstance(value, str):
            return functools.reduce(_without, forgotten, value)
        if isinstance(value, dict):
            return {key: each if key in _UNSPOKEN else masked(each) for key, each in value.items()}
        return list(map(masked, value)) if isinstance(value, list) else value

    def masked_call(call: Message) -> Message:
        arguments = dump_json(masked(json_object(call["function"]["arguments"]) or {}))
        return {**call, "function": {**call["function"], "arguments": arguments}}

    def masked_message(message: Message) -> Message:
        # A memory tool's result is filled in from what still exists.
        if message["role"] == "tool" and MARKER in message["content"]:
            return message
        calls = {"tool_calls": list(map(masked_call, message["tool_calls"]))} if message.get("tool_calls") else {}
        return {**message, "content": masked(message["content"]), **calls}

    return [*messages[:start], *map(masked_message, messages[start:])]


def _without(text: str, fact: str) -> str:
    """The text with the fact's words masked in the sentences that state it. The rest may ask for something else."""
    telling, names = telling_terms(fact), naming_terms(fact)

    def masked(clause: re.Match[str]) -> str:
        terms = set(terms_of(clause.group()))
        states = names & terms or len(telling & terms) * 2 >= len(telling) > 0
        return mask_shared_words(clause.group(), [fact]) if states else clause.group()

    return _CLAUSE.sub(masked, text.replace(fact, "…") if len(fact) > 8 else text)
