"""Deciding what a history changes in its transcript. Nothing here reads or writes the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from keepmind.messages import references
from keepmind.messages.message import Message
from keepmind.recording import anchoring, pairing
from keepmind.recording.entries import PROMPT_NOTE, Entry, is_same
from keepmind.recording.pairing import Pairs


@dataclass
class Plan:
    """What to do, in the order of these attributes.

    Attributes:
        pairs: The stored copy, or the erased place, of each of the history's messages that has one.
        replaced: Live messages that the history no longer ends with.
        returned: Replaced messages that it has gone back to.
        prompts: Its opening system messages that are new.
        new: Its messages to store. One that has a pair is stored again, because something before it was edited.
        is_anchored: Whether the history's first speech is accounted for, so that older messages cannot matter.
        spoken: The stored speech that was compared, and stays in the transcript.
    """

    pairs: Pairs
    replaced: list[Message] = field(default_factory=list)
    returned: list[Message] = field(default_factory=list)
    prompts: list[Entry] = field(default_factory=list)
    new: list[Entry] = field(default_factory=list)
    is_anchored: bool = False
    spoken: list[Message] = field(default_factory=list)

    @property
    def changes(self) -> bool:
        return bool(self.replaced or self.returned or self.prompts or self.new)


def plan(history: Sequence[Entry], transcript: Sequence[Entry], *, from_start: bool, rewind: bool) -> Plan:
    """`transcript` is in the order of positions, with archived messages, erased places and every system message."""
    prompts = list(takewhile(_is_instruction, history))
    said = history[len(prompts) :]
    spoken = [entry for entry in transcript if not (entry.message and entry.message.notes.get(PROMPT_NOTE))]
    anchors = anchoring.anchors(said, spoken, from_start=from_start)
    result = Plan(pairing.pair(said, spoken, anchors))
    first = next((entry for entry in said if entry.is_speech), None)
    result.is_anchored = first is None or (bool(anchors) and first in result.pairs)
    _plan_messages(result, said, spoken, rewind)
    _plan_prompts(result, prompts, transcript)
    going = {message.id for message in result.replaced}
    result.spoken = [e.message for e in spoken if e.message and e.is_live and e.is_speech and e.message.id not in going]
    return result


def _plan_messages(result: Plan, history: Sequence[Entry], transcript: Sequence[Entry], rewind: bool) -> None:
    order = {entry: at for at, entry in enumerate(transcript)}
    start = end = None
    for index, entry in enumerate(history):
        if (stored := result.pairs.get(entry)) is None or order[stored[0]] < (end or 0):
            continue
        unknown, skipped = history[start or 0 : index], transcript[end or 0 : order[stored[0]]]
        if _is_edit([each for each in unknown if each not in result.pairs], skipped):
            start, end = start or 0, end or 0
            break
        result.returned += [each.message for each in stored if each.message and each.is_replaced]
        if result.returned and end is not None:
            result.replaced += _live(skipped)
        start, end = index + 1, order[stored[-1]] + 1
    result.new = list(history[start or 0 :])
    if end is not None and (result.new or result.returned or rewind) and _is_abandoned(transcript[end:]):
        result.replaced += _live(transcript[end:])


def _is_edit(unknown: Sequence[Entry], skipped: Sequence[Entry]) -> bool:
    """Fewer messages in the place of more are a summary, or a cut. What was said there is still to be recalled."""
    added = sum(entry.is_speech for entry in unknown)
    return added > 0 and added >= sum(entry.is_speech and not entry.is_replaced for entry in skipped)


def _is_abandoned(ending: Sequence[Entry]) -> bool:
    """Finished tool rounds alone are no ending. A server may have run them without telling the client."""
    messages = _live(ending)
    called = {id for message in messages for id in references.call_names(message)}
    answered = {result.call_id for message in messages for result in references.results_of(message)}
    return any(entry.is_speech and entry.is_live for entry in ending) or bool(called - answered)


def _live(entries: Sequence[Entry]) -> list[Message]:
    """Events and preloaded messages were never the client's, so it cannot replace them."""
    messages = (entry.message for entry in entries if entry.message and entry.is_live)
    return [message for message in messages if not (message.is_event or message.preloaded)]


def _plan_prompts(result: Plan, prompts: Sequence[Entry], transcript: Sequence[Entry]) -> None:
    """A system prompt may change with every turn, so it has no say in where a history stands."""
    stored = [entry for entry in transcript if entry.kind == "system" and not entry.is_replaced]
    taken = {entry for copies in result.pairs.values() for entry in copies}
    # A history of which nothing is known is a new one, and its prompt is not the one that was erased.
    erased = [entry for entry in stored if entry.message is None and entry not in taken] if result.pairs else []
    for prompt in prompts:
        copies = [entry for entry in stored if is_same(prompt, entry)]
        if copy := next((entry for entry in copies if entry.is_live or result.pairs), None):
            result.pairs[prompt] = (copy,)
        elif erased:
            result.pairs[prompt] = (erased.pop(),)
        else:
            result.prompts.append(prompt)
    if result.prompts:
        held = {result.pairs[prompt][0] for prompt in prompts if prompt in result.pairs}
        result.replaced += [old for old in _live([e for e in stored if e not in held]) if old.notes.get(PROMPT_NOTE)]


def _is_instruction(entry: Entry) -> bool:
    return entry.kind == "system" and (entry.given or {}).get("event") is not True
