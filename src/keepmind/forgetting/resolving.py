"""Filling a transcript's references with the text of what they name, if that still exists."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import bindparam, select

from keepmind._util.checks import EVERYONE
from keepmind.conversations import catalog, reading, removal, writing
from keepmind.facts.items import FactRecord
from keepmind.facts.queries import FactReader
from keepmind.facts.values import Fact
from keepmind.forgetting import traces
from keepmind.messages.drafts import Draft
from keepmind.messages.message import Message, MessageToolCall
from keepmind.messages.references import (
    FACT_TOOLS,
    WRITING_TOOLS,
    Json,
    blocks_of,
    entries_of,
    has_references,
    map_entries,
    nearest_results,
    results_in,
    rewrite,
)
from keepmind.store import callers, tables
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement

_MOST_APART = 64
_rows = tables.messages.c
_LAST = Statement(
    select(_rows.role, _rows.withheld)
    .where(_rows.caller == bindparam("owner"), _rows.conversation_id == bindparam("conversation"))
    .where(_rows.archive_id == reading.LIVE)
    .order_by(_rows.position.desc())
    .limit(1)
)


def append(
    tx: Transaction, caller: str, scope: str, conversation_id: str, drafts: Sequence[Draft], turn_id: str | None = None
) -> list[Message]:
    """Store stripped drafts, and tie their turns to the facts that they saved, changed or forgot."""
    follows_withheld = (
        bool(drafts)
        and drafts[0].role in ("assistant", "tool")
        and turn_id is None
        and tx.run(_LAST, owner=caller, conversation=conversation_id) == [("tool", 1)]
    )
    stored = writing.append(tx, caller, conversation_id, drafts, turn_id=turn_id)
    late = [stored[0].id] if follows_withheld else []
    for message in stored:
        for result in results_in(message.role, message.content):
            for fact in entries_of(result, "fact"):
                if FactReader(tx, scope).records([fact["id"]]):
                    traces.link(tx, caller, fact["id"], [message.id])
                else:
                    late.append(message.id)
    if late:
        gone = {id for place in removal.locate(tx, caller, late) for id in removal.turn_around(tx, caller, place)}
        removal.withhold(tx, caller, gone)
        stored = [dataclasses.replace(each, withheld=True) if each.id in gone else each for each in stored]
    return resolve(tx, caller, scope, stored)


def resolve(tx: Transaction, caller: str, scope: str, messages: Iterable[Message]) -> list[Message]:
    """The messages, with the text of whatever their references name and still exists."""
    found = list(messages)
    if not (concerned := [(at, message) for at, message in enumerate(found) if has_references(message)]):
        return found
    answers = {each.id: _answers(tx, caller, each, found[at + 1 : at + _MOST_APART]) for at, each in concerned}
    results = [result for _, each in concerned for result in results_in(each.role, each.content)]
    sources = _Sources(tx, caller, scope, results + [result for each in answers.values() for result in each.values()])
    filled = {each.id: sources.fill(each, answers[each.id]) for _, each in concerned}
    return [filled.get(message.id, message) for message in found]


def wording_of(fact: Fact) -> Json:
    """What a result shows of a fact, and a reference leaves out."""
    return {"text": fact.text, **({"conflicts": [other.text for other in fact.conflicts]} if fact.conflicts else {})}


class _Sources:
    def __init__(self, tx: Transaction, caller: str, scope: str, results: list[Json]) -> None:
        def ids(*keys: str) -> set[str]:
            return {entry["id"] for result in results for key in keys for entry in entries_of(result, key)}

        self._tx, self._caller = tx, caller
        hidden = scope == EVERYONE and not callers.state(tx, caller).memory_enabled
        records = [] if hidden else FactReader(tx, scope).records(ids("fact", "similar", "facts"))
        self._records = {id: record for record in records for id in record.ids}
        self._messages = reading.by_id(tx, caller, ids("messages")) if ids("messages") else {}
        self._conversations: dict[str, catalog.ConversationInfo | None] = {}

    def fill(self, message: Message, results: Mapping[str, Json]) -> Message:
        fields: Json = {"content": message.content, "tool_calls": [dataclasses.asdict(c) for c in message.tool_calls]}
        fields = rewrite(
            message.role,
            fields,
            lambda id, name, arguments: self._call(name, arguments, results.get(id, {})),
            lambda result: self._result(result, message.conversation_id),
        )
        calls = tuple(MessageToolCall(**call) for call in fields["tool_calls"])
        return dataclasses.replace(message, content=fields["content"], tool_calls=calls)

    def _call(self, name: str, arguments: Json, result: Json) -> Json | None:
        if name == "search_facts":
            # A query that found a fact tells of it.
            return {"query": "…"} if any(e["id"] not in self._records for e in entries_of(result, "facts")) else None
        for entry in entries_of(result, "fact") if name in WRITING_TOOLS else ():
            if then := self._then(entry):
                revision = then.revisions[-1]
                own = revision.author == self._caller and result.get("status") in ("saved", "updated")
                return {**arguments, "text": then.fact.text, "reason": (revision.reason if own else None) or ""}
        return None

    def _result(self, result: Json, here: str) -> Json:
        def entry_of(key: str, entry: Json) -> Json | None:
            if key == "messages":
                return self._message(entry, here)
            if key == "conversations":
                info = self._reachable(entry["id"], here)
                return {**entry, "name": info.name} if info else None
            if (then := self._then(entry)) is None:
                return {"id": entry["id"], "forgotten": True} if key == "fact" else None
            outdated = then.fact.text != self._records[entry["id"]].fact.text
            return {**entry, **wording_of(then.fact), **({"superseded": True} if outdated else {})}

        return map_entries(result, entry_of)

    def _then(self, entry: Json) -> FactRecord | None:
        """The fact as it was when the tool ran."""
        if (record := self._records.get(entry["id"])) is None:
            return None
        count = entry.get("revision")
        return dataclasses.replace(record, revisions=record.revisions[:count]) if _is_count(count) else record

    def _message(self, entry: Json, here: str) -> Json | None:
        message, span = self._messages.get(entry["id"]), entry.get("span")
        if (
            message is None
            or message.withheld
            or message.archive_id
            or not self._reachable(message.conversation_id, here)
        ):
            return None
        if not (isinstance(span, list) and [type(end) for end in span] == [int, int]):
            return None
        return {**entry, "text": message.text[span[0] : span[1]].strip()}

    def _reachable(self, id: str, here: str) -> catalog.ConversationInfo | None:
        if id not in self._conversations:
            self._conversations[id] = catalog.find(self._tx, self._caller, id)
        info = self._conversations[id]
        return info if info and (info.memory_enabled or id == here) else None


def _is_count(value: object) -> bool:
    return isinstance(value, int) and value > 0


def _answers(tx: Transaction, caller: str, message: Message, following: list[Message]) -> dict[str, Json]:
    """The results of a message's calls. A page can end between the two, and some servers reuse call ids."""
    wanted = {call.id for call in message.tool_calls if call.name in FACT_TOOLS}
    wanted |= {str(b.get("id")) for b in blocks_of(message.content, "tool_use") if str(b.get("name")) in FACT_TOOLS}
    found = nearest_results(following, wanted)
    if len(found) < len(wanted):
        here, archive_id = message.conversation_id, message.archive_id or reading.LIVE
        later = reading.span(tx, caller, here, after=message.position, limit=_MOST_APART, archive_id=archive_id)
        found = nearest_results(later, wanted)
    return found
