"""Telling which messages of a coding agent's transcript are here already: from a hook, with no ids, or from a fork."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from keepmind._util.clock import new_id
from keepmind.conversations import catalog, erased, places, reading
from keepmind.messages.message import Message
from keepmind.store.database import Transaction
from keepmind.transfer import marks
from keepmind.transfer.readers.records import ReadConversation, ReadMessage

Items = Mapping[str, ReadMessage]
_HOOK_SECONDS = 60
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Recorded(NamedTuple):
    """The marks to add.

    Attributes:
        stored: For the items that are stored.
        erased: For those that were stored, and have been erased.
        remarks: For what the agent said on its way to a reply, if something was forgotten or erased since. No hook
            records those, and they are likely to repeat it.
        is_intact: Whether nothing in the conversation was withheld or erased.
    """

    stored: dict[str, str]
    erased: dict[str, str]
    remarks: dict[str, str]
    is_intact: bool = True


class Overlap(NamedTuple):
    """What the store has of a session, apart from earlier imports of it.

    Attributes:
        exists: Whether its conversation does.
        inherited: The items that belong to another conversation.
    """

    exists: bool = False
    was_deleted: bool = False
    recorded: Recorded = Recorded({}, {}, {})
    inherited: frozenset[str] = frozenset()


class Forks:
    """Claude Code copies a session's lines into its fork, with their ids. Each line goes to one conversation only."""

    def __init__(self, caller: str) -> None:
        self._caller = caller
        self._owners: dict[int, tuple[int, int, str]] = {}

    def survey(self, tx: Transaction, chat: ReadConversation, source: str) -> None:
        """In the first pass. A line belongs where a hook recorded it, or else to the shorter session."""
        items = {each.id: each for each in chat.messages if each.id}
        if not chat.id or not (lines := _lines(items)):
            return
        recorded = find_recorded(tx, self._caller, chat.id, source, items)
        gone = items if was_deleted(tx, self._caller, chat.id) else recorded.erased | recorded.remarks
        for line in lines:
            claim = (0 if line in recorded.stored else 1 if line in gone else 2, len(items), chat.id)
            key = hash((chat.project, line))
            self._owners[key] = min(claim, self._owners.get(key, claim))

    def overlap(
        self, tx: Transaction, chat: ReadConversation, source: str, items: Items, known: Iterable[str]
    ) -> Overlap:
        """In the second pass. `known` are the items that an import has brought."""
        if not chat.id:
            return Overlap()
        lines = _lines(items.keys() - set(known))
        owners = {line: claim[2] for line in lines if (claim := self._owners.get(hash((chat.project, line))))}
        owners |= marks.find(tx, self._caller, _source_of_lines(chat), lines) if lines else {}
        inherited = frozenset(line for line, owner in owners.items() if owner != chat.id)
        own = {item: each for item, each in items.items() if item not in inherited}
        return Overlap(
            bool(catalog.find(tx, self._caller, chat.id)),
            was_deleted(tx, self._caller, chat.id),
            find_recorded(tx, self._caller, chat.id, source, own),
            inherited,
        )

    def mark(self, tx: Transaction, chat: ReadConversation, items: Iterable[str]) -> None:
        if chat.is_session and chat.id and (lines := _lines(items)):
            known = marks.find(tx, self._caller, source := _source_of_lines(chat), lines)
            marks.add(tx, self._caller, source, {line: chat.id for line in lines if line not in known})


def _lines(items: Iterable[str]) -> list[str]:
    return list(filter(_UUID.fullmatch, items))


def _source_of_lines(chat: ReadConversation) -> str:
    return f"lines:{chat.project or ''}"


def was_deleted(tx: Transaction, caller: str, id: str) -> bool:
    """Whether a recorded conversation with this id was deleted, even if a hook has begun it again."""
    return any(place.position <= 0 for place in erased.places(tx, caller, id, -reading.END))


def find_recorded(tx: Transaction, caller: str, id: str, source: str, items: Items) -> Recorded:
    """Pair the items that no import has brought with the messages that none has brought, by their text and order."""
    if not catalog.find(tx, caller, id):
        return Recorded({}, {}, {})
    known = marks.find(tx, caller, source)
    known.pop(marks.ITSELF, None)
    held = places.in_conversation(tx, caller, id)
    positions = {place.id: place.position for place in held}
    unmarked = reading.by_id(tx, caller, positions.keys() - set(known.values())).values()
    stored = _pair(unmarked, {item: each for item, each in items.items() if item not in known})
    last = catalog.last_position(tx, caller, id)
    missing = last - len(positions) - len(set(known.values()) - positions.keys())
    gone = _erased(items, known | stored, positions, last, missing) if missing > 0 else {}
    if last == len(positions) and not any(place.withheld for place in held):
        return Recorded(stored, gone, {})
    return Recorded(stored, gone, _remarks(items, stored | gone, known), is_intact=False)


def _pair(messages: Iterable[Message], items: Items) -> dict[str, str]:
    """Words such as "go on" are said many times. They are the item of their time, or else the first."""
    by_words = defaultdict[tuple[str, str], list[list[str]]](list)
    for group in replies(items):
        for pieces in (group, group[-1:])[: len(group)]:
            said = joined([items[item] for item in pieces]).message
            by_words[said["role"], _squeezed(said["content"])].append(pieces)
    stored: dict[str, str] = {}
    for message in sorted(messages, key=lambda message: message.position):
        same = by_words.get((message.role, _squeezed(message.text)), ())
        free = [(_apart(items[each[-1]], message), at, each) for at, each in enumerate(same) if each[-1] not in stored]
        if free:
            stored |= dict.fromkeys(min(free)[2], message.id)
    return stored


def _apart(item: ReadMessage, message: Message) -> float:
    seconds = abs((at - message.timestamp).total_seconds()) if (at := item.message.get("timestamp")) else math.inf
    return seconds if seconds <= _HOOK_SECONDS else math.inf


def _remarks(items: Items, recorded: dict[str, str], known: dict[str, str]) -> dict[str, str]:
    """The agent's items that are not here, in the turns of which a hook has recorded something."""
    turns: list[list[str]] = []
    for item, each in items.items():
        if each.message["role"] == "user" or not turns:
            turns.append([])
        turns[-1].append(item)
    return {
        item: new_id("msg")
        for turn in turns
        if not recorded.keys().isdisjoint(turn)
        for item in turn
        if items[item].message["role"] == "assistant" and item not in recorded and item not in known
    }


def _erased(items: Items, targets: dict[str, str], positions: dict[str, int], last: int, most: int) -> dict[str, str]:
    """An erased message leaves only a gap in the positions. Find the items that a hook would have put in each gap."""
    groups = replies(items)
    roles = [items[group[0]].message["role"] for group in groups]
    # A hook gets each prompt, and the last reply to it.
    open_to_hook = [
        at
        for at, group in enumerate(groups)
        if group[-1] not in targets and (roles[at] == "user" or roles[at + 1 : at + 2] != ["assistant"])
    ]
    index_at = {positions[id]: at for at, group in enumerate(groups) if (id := targets.get(group[-1])) in positions}
    found: list[int] = []
    after, previous = -1, 0
    for position in [*sorted(positions.values()), last + 1]:
        before = index_at.get(position, -1)
        if size := min(position - previous - 1, most - len(found)):
            free = [at for at in open_to_hook if at > after and at not in found]
            found += [at for at in free if at < before][-size:] if before > after else free[:size]
        after, previous = max(after, before), position
    return {item: id for at in found for id in [new_id("msg")] for item in groups[at] if item not in targets}


def replies(items: Items) -> list[list[str]]:
    """Group the items that are pieces of one message."""
    groups: list[list[str]] = []
    for item, message in items.items():
        if message.follows and groups and groups[-1][-1] == message.follows:
            groups[-1].append(item)
        else:
            groups.append([item])
    return groups


def joined(pieces: list[ReadMessage]) -> ReadMessage:
    if len(pieces) == 1:
        return pieces[0]
    return ReadMessage(
        pieces[0].id, pieces[0].message | {"content": "\n\n".join(each.message["content"] for each in pieces)}
    )


def _squeezed(text: str) -> str:
    """A hook is given the same words with other white space, and no mark for a picture."""
    return "".join(text.replace("[image]", "").replace("[file]", "").split())
