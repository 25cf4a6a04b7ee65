"""Telling which messages of a coding agent's transcript a hook has recorded already. Those have no ids."""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import NamedTuple

from keepmind._util.clock import new_id
from keepmind.conversations import catalog, erased, places, reading
from keepmind.store.database import Transaction
from keepmind.transfer import marks
from keepmind.transfer.readers.records import ReadMessage

Items = Mapping[str, ReadMessage]


class Recorded(NamedTuple):
    """The marks to add: for the items that are stored, and for those that were stored and have been erased."""

    stored: dict[str, str]
    erased: dict[str, str]


def was_deleted(tx: Transaction, caller: str, id: str) -> bool:
    """Whether a recorded conversation with this id was deleted, even if a hook has begun it again."""
    return any(place.position <= 0 for place in erased.places(tx, caller, id, -reading.END))


def find_recorded(tx: Transaction, caller: str, id: str, source: str, items: Items) -> Recorded:
    """Pair the items that no import has brought with the messages that none has brought, by their text and order."""
    if not catalog.find(tx, caller, id):
        return Recorded({}, {})
    known = marks.find(tx, caller, source)
    known.pop(marks.ITSELF, None)
    positions = {place.id: place.position for place in places.in_conversation(tx, caller, id)}
    unmarked = reading.by_id(tx, caller, positions.keys() - set(known.values())).values()
    by_words = defaultdict[tuple[str, str], deque[str]](deque)
    for message in sorted(unmarked, key=lambda message: message.position):
        by_words[message.role, _squeezed(message.text)].append(message.id)
    stored: dict[str, str] = {}
    for group in replies({item: each for item, each in items.items() if item not in known}):
        whole = joined([items[item] for item in group]).message
        if same := by_words.get((whole["role"], _squeezed(whole["content"]))):
            stored |= dict.fromkeys(group, same.popleft())
        elif same := by_words.get((whole["role"], _squeezed(items[group[-1]].message["content"]))):
            stored[group[-1]] = same.popleft()
    last = catalog.last_position(tx, caller, id)
    missing = last - len(positions) - len(set(known.values()) - positions.keys())
    return Recorded(stored, _erased(items, known | stored, positions, last, missing) if missing > 0 else {})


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
