"""Filling a transcript's references with the text of what they name, if that still exists."""

import dataclasses
from collections.abc import Iterable, Mapping

from keepmind._util.clock import now_micros
from keepmind.conversations import catalog, reading
from keepmind.facts.items import FactRecord
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import COMMON, Scope
from keepmind.facts.values import Fact
from keepmind.messages import withheld
from keepmind.messages.content import Json
from keepmind.messages.message import Message
from keepmind.messages.references import (
    ENTRIES_GONE,
    WRITING_TOOLS,
    count_entries,
    entries_of,
    fact_call_ids,
    has_references,
    map_entries,
    nearest_results,
    results_in,
    rewrite_message,
)
from keepmind.store.database import Transaction
from keepmind.values import to_json

_MOST_APART = 64


def resolve(tx: Transaction, caller: str, scope: Scope, messages: Iterable[Message]) -> list[Message]:
    """The messages, with the text of whatever their references name and still exists."""
    found = list(messages)
    if not (concerned := [(at, message) for at, message in enumerate(found) if has_references(message)]):
        return found
    answers = {each.id: _answers(tx, caller, each, found[at + 1 : at + _MOST_APART]) for at, each in concerned}
    results = [result for _, each in concerned for result in results_in(each.role, each.content)]
    sources = _Referents(tx, caller, scope, results + [result for each in answers.values() for result in each.values()])
    filled = {each.id: sources.fill(each, answers[each.id]) for _, each in concerned}
    return [filled.get(message.id, message) for message in found]


def wording_of(fact: Fact) -> Json:
    """What a result shows of a fact, and a reference leaves out."""
    conflicts = [other.text for other in fact.conflicts]
    optional = {
        "conflicts": conflicts,
        "common": fact.common,
        "project": fact.project,
        "expires_at": to_json(fact.expires_at),
    }
    return {"text": fact.text, **{key: value for key, value in optional.items() if value}}


class _Referents:
    def __init__(self, tx: Transaction, caller: str, scope: Scope, results: list[Json]) -> None:
        def ids(*keys: str) -> set[str]:
            return {entry["id"] for result in results for key in keys for entry in entries_of(result, key)}

        self._tx, self._caller = tx, caller
        reader, named, now = FactReader(tx, scope.seen_by(tx, caller)), ids("fact", "similar", "facts"), now_micros()
        stored = {id: record for record in reader.records(named) for id in record.ids}
        if (unknown := named - stored.keys()) and scope.is_on_for(tx, caller):
            stored |= {id: record for record in FactReader(tx, COMMON).records(unknown) for id in record.ids}
        self._records = {id: record for id, record in stored.items() if not record.has_expired(now)}
        graves = reader.tombstones(gone) if (gone := named - stored.keys()) else {}
        self._expired = (stored.keys() - self._records.keys()) | {id for id, each in graves.items() if each.expired}
        self._messages = reading.by_id(tx, caller, ids("messages")) if ids("messages") else {}
        self._conversations: dict[str, catalog.ConversationInfo | None] = {}

    def fill(self, message: Message, results: Mapping[str, Json]) -> Message:
        """A result that has lost entries gets a note of how many, so that a reader does not take it for the whole."""
        lost = 0

        def filled_result(result: Json) -> Json:
            nonlocal lost
            filled = self._result(result, message.conversation_id, in_archive=bool(message.archive_id))
            lost += count_entries(result) - count_entries(filled)
            return filled

        now = rewrite_message(
            message,
            lambda id, name, arguments: self._call(name, arguments, results.get(id, {}), message.conversation_id),
            filled_result,
        )
        return dataclasses.replace(now, notes={**now.notes, ENTRIES_GONE: lost}) if lost else now

    def _call(self, name: str, arguments: Json, result: Json, here: str) -> Json | None:
        if name == "search_facts":
            # A query that found a fact tells of it.
            return {"query": "…"} if any(e["id"] not in self._records for e in entries_of(result, "facts")) else None
        for entry in entries_of(result, "fact") if name in WRITING_TOOLS else ():
            if then := self._then(entry, here):
                revision = then.revisions[-1]
                own = revision.author == self._caller and result.get("status") in ("saved", "updated")
                return {**arguments, "text": then.fact.text, "reason": (revision.reason if own else None) or ""}
        return None

    def _result(self, result: Json, here: str, *, in_archive: bool) -> Json:
        def entry_of(key: str, entry: Json) -> Json | None:
            if key == "messages":
                return self._message(entry, here, in_archive)
            if key == "conversations":
                info = self._reachable(entry["id"], here)
                return {**entry, "name": info.name} if info else None
            if (then := self._then(entry, here)) is None:
                return {"id": entry["id"], self._why_not(entry["id"]): True} if key == "fact" else None
            outdated = then.fact.text != self._records[entry["id"]].fact.text
            return {**entry, **wording_of(then.fact), **({"superseded": True} if outdated else {})}

        return map_entries(result, entry_of)

    def _why_not(self, id: str) -> str:
        return "expired" if id in self._expired else "in_another_project" if id in self._records else "forgotten"

    def _then(self, entry: Json, here: str) -> FactRecord | None:
        """The fact as it was when the tool ran. It, or the conversation, may have moved to another project since."""
        if (record := self._records.get(entry["id"])) is None or not self._is_seen(record.fact.project, here):
            return None
        count = entry.get("revision")
        return dataclasses.replace(record, revisions=record.revisions[:count]) if _is_count(count) else record

    def _message(self, entry: Json, here: str, in_archive: bool) -> Json | None:
        """No model is sent an archive, so a result that is in one may show what is archived."""
        message, span = self._messages.get(entry["id"]), entry.get("span")
        if message is None or withheld.is_whole(message) or (message.archive_id and not in_archive):
            return None
        if not self._reachable(message.conversation_id, here):
            return None
        if not (isinstance(span, list) and [type(end) for end in span] == [int, int]):
            return None
        start, end = withheld.masked_span(message, (span[0], span[1]))
        return {**entry, "text": withheld.masked(message).text[start:end].strip()}

    def _reachable(self, id: str, here: str) -> catalog.ConversationInfo | None:
        info = self._conversation(id)
        return info if info and (info.memory_enabled or id == here) and self._is_seen(info.project, here) else None

    def _is_seen(self, project: str | None, here: str) -> bool:
        return project is None or ((info := self._conversation(here)) is not None and info.project == project)

    def _conversation(self, id: str) -> catalog.ConversationInfo | None:
        if id not in self._conversations:
            self._conversations[id] = catalog.find(self._tx, self._caller, id)
        return self._conversations[id]


def _is_count(value: object) -> bool:
    return isinstance(value, int) and value > 0


def _answers(tx: Transaction, caller: str, message: Message, following: list[Message]) -> dict[str, Json]:
    """The results of a message's calls. A page can end between the two, and some servers reuse call ids."""
    wanted = fact_call_ids(message)
    found = nearest_results(following, wanted)
    if len(found) < len(wanted):
        here, archive_id = message.conversation_id, message.archive_id or reading.LIVE
        later = reading.span(tx, caller, here, after=message.position, limit=_MOST_APART, archive_id=archive_id)
        found = nearest_results(later, wanted)
    return found
