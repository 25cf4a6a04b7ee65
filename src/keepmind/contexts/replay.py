"""A context that is appended to its conversation must leave no copy of itself there."""

import bisect
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from keepmind.contexts.blocks import without_blocks
from keepmind.contexts.dating import DATE_TAG
from keepmind.contexts.prompt_messages import prompt_messages_of
from keepmind.contexts.steps import EVENT_TAG
from keepmind.conversations import reading
from keepmind.messages import anthropic, formats
from keepmind.messages.chat_completions import SYSTEM_ROLES, is_call_or_result
from keepmind.messages.content import is_text_part, text_of
from keepmind.messages.drafts import read_message
from keepmind.messages.message import Message
from keepmind.messages.prompt import CLOSER, OPENER, PromptMessage, ReplayedMessage
from keepmind.store.database import Database

_SLACK = 256
_NOTE = re.compile(
    rf"<{DATE_TAG}>The (?:date is now|next message is from|messages below begin on) [^<\n]{{1,200}}</{DATE_TAG}>\s*"
    rf"|<{EVENT_TAG}>\[\d+-\d\d-\d\d \d\d:\d\d (?:[^<]++|<(?!/?keepmind))*+</{EVENT_TAG}>\s*"
)
Line = tuple[str, str]
ReadNewest = Callable[[int], list[Message]]
WasAsked = Callable[[str], bool]
"""Whether a text is the request of the conversation's latest context."""


def own_words(messages: Any, read_newest: ReadNewest | None = None, was_asked: WasAsked | None = None) -> Any:
    """The messages without our blocks. If they are a context of a conversation, its history goes too.

    `read_newest` reads that conversation. Other messages pass unchanged, even bad or repeated ones.
    """
    if formats.is_one(messages):
        messages = [messages]
    if isinstance(messages, str | bytes) or not isinstance(messages, Iterable):
        return messages
    given = formats.without_frameworks(messages, "messages")
    cleaned = [_cleaned(item) for item in given]
    marked = any(isinstance(old, ReplayedMessage) or new is not old for old, new in zip(given, cleaned, strict=True))
    if not (marked or (was_asked and any(map(was_asked, requests_in(given[1:]))))):
        return given
    kept = [(index, item) for index, item in enumerate(cleaned) if item is not _NOTHING]
    return [item for _, item in kept] if read_newest is None else _new_to(read_newest, kept)


def requests_in(messages: Iterable[Any]) -> Iterator[str]:
    """What the user said in these messages, without our blocks."""
    for item in messages:
        if isinstance(item, Mapping) and item.get("role") == "user" and isinstance(item.get("content"), str | list):
            yield own_text(text_of(item["content"])).strip()


_NOTHING = object()


def without_ours(message: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """One message without our blocks, or `None` if it is ours altogether."""
    cleaned = _cleaned(message)
    return None if cleaned is _NOTHING else cleaned


def _cleaned(item: Any) -> Any:
    if not isinstance(item, Mapping):
        return item
    content = item.get("content")
    bare = _without_blocks(content, fillers=isinstance(item, ReplayedMessage))
    # The system message is made anew for each context, from parts that are stored or given.
    if item.get("role") in SYSTEM_ROLES and (isinstance(item, ReplayedMessage) or bare != content):
        return _NOTHING
    if bare == content:
        return item
    return {**item, "content": bare} if bare or is_call_or_result(item) else _NOTHING


def _without_blocks(content: Any, *, fillers: bool) -> Any:
    if isinstance(content, str):
        return own_text(content)
    if not isinstance(content, list):
        return content
    parts = []
    for part in content:
        if not is_text_part(part):
            parts.append(part)
        elif (text := own_text(part["text"])) or not part["text"]:
            parts += [] if fillers and text in (OPENER, CLOSER) else [{**part, "text": text}]
    return parts


def own_text(text: str) -> str:
    """The text without the blocks, the dates and the events that a context put into it."""
    return _NOTE.sub("", without_blocks(text)) if "<keepmind-" in text else text


def _new_to(read_newest: ReadNewest, numbered: list[tuple[int, Any]]) -> list[Any]:
    drafts = {index: read_message(item, f"messages[{index}]", recallable=False) for index, item in numbered}
    batch = [prompt_messages_of(draft.as_message("", "", index)) for index, draft in drafts.items()]
    said = [[line for entry in entries for line in _lines(entry)] for entries in batch]
    wanted = [line for lines in said for line in lines]
    newest = read_newest(2 * (len(batch) + len(wanted)) + _SLACK)
    stored = [entry for message in newest for entry in prompt_messages_of(message)]
    names = {f"{entry.source.name}: " for entry in stored if entry.source.name}
    # The context may have been built before a fact was forgotten, or after.
    versions = [stored]
    if any(message.withheld for message in newest):
        versions.append([entry for each in newest for entry in prompt_messages_of(replace(each, withheld=False))])
    starts = [_longest_start(wanted, [line for e in version for line in _lines(e)], names) for version in versions]
    known = max(starts)
    stored = versions[starts.index(known)]
    if not known or _said_again(numbered, said, known, stored):
        return [item for _, item in numbered]
    # Tool rounds are shown changed, so those after the last replayed words are known by their ids.
    ends = (index for index, entry in enumerate(stored) if wanted[known - 1] in _lines(entry))
    rounds = _halves(stored[max(ends, default=len(stored)) :])
    fresh: list[Any] = []
    for (_, item), entries, lines in zip(numbered, batch, said, strict=True):
        old, known, halves = known, known - len(lines), _halves(entries)
        if old > 0 and known >= 0:
            rounds -= halves if known == 0 else Counter()
        elif not fresh and not lines and (isinstance(item, ReplayedMessage) or (halves and halves <= rounds)):
            rounds -= halves
        else:
            fresh.append(_unreplayed(item, old, rounds) if not fresh else item)
    return fresh


def _said_again(
    numbered: list[tuple[int, Any]], said: list[list[Line]], known: int, stored: list[PromptMessage]
) -> bool:
    """A context with no room for history holds only its request, which may be a "yes" that was said before."""
    item, lines = next((item, lines) for (_, item), lines in zip(numbered, said, strict=True) if lines)
    last = next(spoken for entry in reversed(stored) if (spoken := list(_lines(entry))))
    return known <= len(lines) and not isinstance(item, ReplayedMessage) and last != lines


def _halves(entries: Iterable[PromptMessage]) -> Counter[tuple[str, str | None]]:
    found: Counter[tuple[str, str | None]] = Counter()
    for entry in entries:
        found.update([("result", entry.call_id)] if entry.role == "tool" else [("call", c.id) for c in entry.calls])
    return found


def _unreplayed(item: Any, lines: int, rounds: Counter[tuple[str, str | None]]) -> Any:
    """Anthropic's shape joins the new request to the user's message, or the results, before it."""
    if not (isinstance(item, Mapping) and item.get("role") == "user" and isinstance(item.get("content"), list)):
        return item
    parts = list(item["content"])
    while len(parts) > 1 and isinstance(first := parts[0], dict):
        size = len(_split(first["text"])) if is_text_part(first) else int(anthropic.is_image(first))
        if not (lines >= max(size, 1) or ("result", anthropic.read_result(first).call_id) in rounds):
            break
        lines -= size
        del parts[0]
    return {**item, "content": parts}


def _split(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def _lines(entry: PromptMessage) -> Iterator[Line]:
    """Speech is shown word for word, but the shapes join messages differently, so it is compared by lines."""
    if entry.role in ("user", "assistant"):
        yield from ((entry.role, line) for line in [*_split(entry.text), *entry.images])


def _longest_start(wanted: Sequence[Line], stored: Sequence[Line], names: set[str]) -> int:
    """How many of the first wanted lines stand together among the stored ones."""
    codes: dict[Line, str] = {}

    def spell(line: Line) -> str:
        role, text = line
        name, colon, rest = text.partition(": ")
        return codes.setdefault((role, rest if name + colon in names else text), f"<{len(codes)}>")

    haystack, needles = "".join(map(spell, stored)), list(map(spell, wanted))
    return bisect.bisect_left(range(1, len(needles) + 1), True, key=lambda n: "".join(needles[:n]) not in haystack)


def reader_of(db: Database, caller: str, conversation_id: str) -> ReadNewest:
    def read_newest(limit: int) -> list[Message]:
        with db.read(caller, within=conversation_id) as tx:
            return reading.span(tx, caller, conversation_id, limit=limit, newest=True)

    return read_newest
