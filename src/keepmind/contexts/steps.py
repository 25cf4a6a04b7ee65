"""Steps: the units that stay in a context or go. One is a message, or a reply's calls with all their results."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from keepmind._util.checks import dump_json
from keepmind.contexts.blocks import minute
from keepmind.contexts.narrowing import best_entries
from keepmind.messages.content import json_object
from keepmind.messages.message import MessageToolCall
from keepmind.messages.prompt import PromptMessage, PromptStep
from keepmind.messages.references import MARKER, MEMORY_TOOLS
from keepmind.messages.tokens import estimate_tokens, shorten


class ResultVisibility(NamedTuple):
    """What tool results may show. With `only_of`, no memory beyond that conversation's own messages."""

    live_tools: Collection[str] = ()
    only_of: str | None = None


def is_request(entry: PromptMessage) -> bool:
    return entry.role == "user" and bool(entry.images or entry.text.strip())


def steps_of(entries: Iterable[PromptMessage], view: ResultVisibility, *, this_turn: bool = False) -> list[PromptStep]:
    """Without what no provider accepts: empty messages, and a call or a result whose other half is missing."""
    replies: list[tuple[list[PromptMessage], dict[int, PromptMessage]]] = []
    waiting: dict[str, list[tuple[dict[int, PromptMessage], int]]] = {}
    may_join = False
    for entry in entries:
        if entry.role == "tool":
            if places := waiting.get(entry.call_id or ""):
                answers, index = places.pop(0)
                answers[index] = entry
        elif entry.role != "system":
            # The Responses API gives one reply as several items: reasoning, text, then each call.
            if may_join and entry.role == "assistant" and _continues(replies[-1][0], entry):
                replies[-1][0].append(entry)
            else:
                replies.append(([entry], {}))
            if entry.calls:
                _await_results(waiting, *replies[-1])
        may_join = entry.role == "assistant"
    steps = (_step(parts, answers, view, this_turn) for parts, answers in replies)
    return [step for step in steps if step]


def capped(step: PromptStep, tokens: int) -> PromptStep:
    """The step with its results, and its calls' arguments, shortened to about this many tokens in all."""
    if not step.results or step.tokens <= tokens:
        return step
    sizes = [estimate_tokens(call.arguments) for call in step.head.calls]
    each = _fair_share([*sizes, *(result.tokens for result in step.results)], tokens)
    head = step.head
    if max(sizes) > each:
        calls = tuple(_cut_call(c, each) if size > each else c for c, size in zip(head.calls, sizes, strict=True))
        head = head.changed(calls=calls, reasoning=(), shortened=True)
    results = tuple(_cut_result(*pair, each) for pair in zip(step.head.calls, step.results, strict=True))
    return _costed(head, results, step.joined)


def without_reasoning(step: PromptStep) -> PromptStep:
    return _costed(step.head._replace(reasoning=()), step.results, step.joined)


def _continues(parts: list[PromptMessage], entry: PromptMessage) -> bool:
    return not entry.text.strip() or not any(part.text.strip() for part in parts)


def _await_results(
    waiting: dict[str, list[tuple[dict[int, PromptMessage], int]]],
    parts: list[PromptMessage],
    answers: dict[int, PromptMessage],
) -> None:
    """Some servers reuse ids, so a result belongs to the latest reply that made such a call."""
    for index, call in enumerate(parts[-1].calls, sum(len(part.calls) for part in parts[:-1])):
        waiting[call.id] = [*(place for place in waiting.get(call.id, ()) if place[0] is answers), (answers, index)]


def _step(
    parts: list[PromptMessage], answers: dict[int, PromptMessage], view: ResultVisibility, this_turn: bool
) -> PromptStep | None:
    head = parts[0]
    if len(parts) == 1 and not (head.calls or head.reasoning):
        return PromptStep(head, head.tokens) if head.images or head.text.strip() else None
    calls = [call for part in parts for call in part.calls]
    pairs = [
        (call, result)
        for index, call in enumerate(calls)
        if index in answers and (result := _presented(call, answers[index], view, this_turn))
    ]
    text = next((part.text for part in parts if part.text.strip()), "")
    if not (text or pairs):
        return None
    reasoning = tuple(each for part in parts for each in part.reasoning) if this_turn and pairs else ()
    head = head.changed(text=text, calls=tuple(call for call, _ in pairs), reasoning=reasoning)
    return _costed(head, tuple(result for _, result in pairs), tuple(part.source.id for part in parts[1:]))


def _costed(head: PromptMessage, results: tuple[PromptMessage, ...], joined: tuple[str, ...]) -> PromptStep:
    thought = estimate_tokens(dump_json(head.reasoning)) if head.reasoning else 0
    return PromptStep(head, head.tokens + thought + sum(result.tokens for result in results), results, joined)


def _presented(
    call: MessageToolCall, result: PromptMessage, view: ResultVisibility, this_turn: bool
) -> PromptMessage | None:
    if view.only_of is not None and (call.name in MEMORY_TOOLS or f'"{MARKER}"' in result.text):
        # A refusal has to reach the model that was refused, or it would call again.
        return result if this_turn and result.failed else _own_history(result, view.only_of)
    if result.source.notes.get("live") or call.name in view.live_tools:
        taken = minute(result.at)
        past = f"[Past reading, taken {taken}. It may have changed: call the tool again for the present value.]"
        return result.changed(text=f"{f'[Live reading, taken {taken}.]' if this_turn else past}\n{result.text}")
    return result


def _own_history(result: PromptMessage, here: str) -> PromptMessage | None:
    found = json_object(result.text) or {}
    if not here or found.get(MARKER) != "search_history" or not isinstance(found.get("messages"), list):
        return None
    own = [each for each in found["messages"] if isinstance(each, dict) and each.get("conversation_id") == here]
    return result.changed(text=dump_json({**found, "messages": own}))


def _fair_share(sizes: Sequence[int], tokens: int) -> int:
    """The most that each may have, when the small ones stay whole."""
    for index, size in enumerate(sorted(sizes)):
        if size > (share := tokens // (len(sizes) - index)):
            return max(share, 30)
        tokens -= size
    return max(sizes)


def _cut_call(call: MessageToolCall, tokens: int) -> MessageToolCall:
    return MessageToolCall(call.id, call.name, dump_json({"shortened": shorten(call.arguments, tokens * 2 // 3)}))


def _cut_result(call: MessageToolCall, result: PromptMessage, tokens: int) -> PromptMessage:
    if result.tokens <= tokens or estimate_tokens(result.text) <= tokens:
        return result
    text = best_entries(result.text, call.arguments, tokens) or shorten(result.text, tokens)
    cut = result.changed(text=text, shortened=True)
    return cut if cut.tokens < result.tokens else result
