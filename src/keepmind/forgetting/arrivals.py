"""Messages that are stored after the forget which concerns them, such as the rest of the turn that asked for it."""

import threading
import time
from collections.abc import Iterable

from keepmind.conversations import fact_links, places
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting import applying, linked_turns, parts
from keepmind.forgetting.parts import Findings, note
from keepmind.forgetting.telling import Subject
from keepmind.messages import references, withheld
from keepmind.messages.message import Message
from keepmind.store.database import Transaction

_HELD_SECONDS, _MOST_HELD = 600, 1_000


class JustForgotten:
    """What a memory tool forgot in the last minutes, so that the rest of its turn can be judged by sentence.

    It is held in this process's memory alone. Without it, all that the model says in such a turn is withheld.
    """

    def __init__(self) -> None:
        self._held: dict[tuple[str, str], tuple[float, list[str]]] = {}
        self._lock = threading.Lock()

    def hold(self, caller: str, id: str, texts: list[str]) -> None:
        with self._lock:
            self._held[caller, id] = (time.monotonic() + _HELD_SECONDS, texts)
        self.expire()

    def texts(self, caller: str, id: str) -> list[str]:
        return self._held.get((caller, id), (0, []))[1]

    def expire(self) -> None:
        with self._lock:
            while self._held:
                oldest = next(iter(self._held))
                if len(self._held) <= _MOST_HELD and self._held[oldest][0] > time.monotonic():
                    break
                del self._held[oldest]


def review_new_messages(
    tx: Transaction,
    scope: Scope,
    caller: str,
    stored: list[Message],
    recent: JustForgotten,
    follows_withheld: bool | None,
) -> list[Message]:
    """Link each memory tool's result to its fact. If that is gone already, withhold what the result's turn tells of it.

    A turn is stored in parts, so the same goes for what follows such a result.
    """
    recent.expire()
    reader, first, late = FactReader(tx, scope), stored[0], []
    for message in stored:
        gone = _gone(reader, [message])
        for id in _named([message]) - gone:
            fact_links.add(tx, caller, id, [message.id])
        # One that comes withheld is a copy, and its turn has been through this.
        if gone and not message.withheld:
            late.append(message)
    continues = not linked_turns.is_request(first) and (
        places.follows_withheld(tx, caller, first) if follows_withheld is None else follows_withheld
    )
    going: Findings = {}
    for turn in linked_turns.turns_of(tx, caller, [*late, first] if continues else late):
        if gone := _gone(reader, turn):
            told = _told_in(turn, gone, [recent.texts(caller, id) for id in gone], [e.fact.text for e in reader.all()])
            is_new = any(message.id == each.id for message in turn for each in late)
            going |= {id: each for id, each in told.items() if is_new or each.message.position >= first.position}
    return _updated(stored, applying.withhold(tx, caller, parts.parts_of(going)))


def screen(tx: Transaction, caller: str, stored: list[Message], subject: Subject) -> list[Message]:
    """Withhold what these new messages of a running turn tell of something that was forgotten while it ran."""
    going: Findings = {}
    for message in stored:
        note(going, message, parts.echoing(message, subject), "echo")
    return _updated(stored, applying.withhold(tx, caller, parts.parts_of(going)))


def _told_in(turn: list[Message], ids: set[str], texts: list[list[str]], kept: list[str]) -> Findings:
    told: Findings = {}
    turn = [message for message in turn if not parts.is_instruction(message)] or turn
    results = (result for message in turn for result in references.results_in(message.role, message.content))
    forgets = any(map(linked_turns.has_forgotten, results))
    if not all(texts):
        # Its words are unknown, so any of the model's may be they.
        for message in turn:
            note(told, message, parts.all_text(message) if message.role == "assistant" else None, "link")
    if turn[0].withheld:
        note(told, turn[0], turn[0].withheld_parts, "link")
    subject = Subject([text for each in texts for text in each], kept, None)
    linked_turns.add_turn(told, turn, subject, ids, forgets=forgets, near={})
    if not all(texts) and (request := told.get(turn[0].id)):
        said = Subject(withheld.texts_in(request.message, request.parts), kept, None)
        for message in turn[1:]:
            note(told, message, parts.echoing(message, said), "link")
    return told


def _named(messages: Iterable[Message]) -> set[str]:
    """The ids of the facts that these messages' results saved, changed or forgot. A text's forget has an id too."""
    results = (result for message in messages for result in references.results_in(message.role, message.content))
    return {entry["id"] for result in results for entry in references.entries_of(result, "fact")}


def _gone(reader: FactReader, messages: Iterable[Message]) -> set[str]:
    ids = _named(messages)
    gone = ids.difference(*(record.ids for record in reader.records(ids)))
    return gone and gone - {id for id, tombstone in reader.tombstones(gone).items() if tombstone.expired}


def _updated(stored: list[Message], changed: list[Message]) -> list[Message]:
    by_id = {message.id: message for message in changed}
    return [by_id.get(message.id, message) for message in stored]
