"""Calls and results of the memory tools sit in transcripts as references, so they vanish with what they name.

A result is JSON whose `memory_tool` key names its tool. Storing strips the text of facts, messages and names
from it, and from the calls that change facts. Reading fills in what still exists.
"""

import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, select

from keepmind.checks import EVERYONE, dump_json
from keepmind.conversations import catalog, reading, removal, writing
from keepmind.conversations.drafts import Draft, read_message
from keepmind.conversations.message import Message, ToolCall
from keepmind.facts import traces
from keepmind.facts.items import Record
from keepmind.facts.queries import FactReader
from keepmind.facts.values import Fact
from keepmind.foreign_json import load_json
from keepmind.store import callers, tables
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement

WRITING_TOOLS = frozenset(("remember_fact", "update_fact", "forget_fact"))
FACT_TOOLS = WRITING_TOOLS | {"search_facts"}
MEMORY_TOOLS = FACT_TOOLS | {"list_conversations", "search_history"}
MARKER = "memory_tool"

_MOST_APART = 64
_FACT_ID = re.compile(r"fact_\w{1,64}", re.ASCII)
# What a reference keeps of each kind of entry.
_KEPT = {
    "fact": ("id", "revision"),
    "similar": ("id", "revision"),
    "facts": ("id", "revision"),
    "messages": ("id", "conversation_id", "role", "at", "span", "superseded"),
    "conversations": ("id", "current", "created", "updated"),
}
_rows = tables.messages.c
_LAST = Statement(
    select(_rows.role, _rows.withheld)
    .where(_rows.caller == bindparam("owner"), _rows.conversation_id == bindparam("conversation"))
    .where(_rows.archive_id == reading.LIVE)
    .order_by(_rows.position.desc())
    .limit(1)
)

Json = dict[str, Any]


def strip(draft: Draft) -> Draft:
    """The draft with references in place of copies."""
    if MARKER not in draft.body and '_fact"' not in draft.body:
        return draft
    given = json.loads(draft.body)
    fields = _rewrite(draft.role, given, _strip_call, _strip_result)
    is_result = any(_results_in(draft.role, fields["content"]))
    if fields == given and not is_result:
        return draft
    item = {**fields.pop("extra", {}), **fields, "role": draft.role}
    fresh = read_message(item, notes=item.pop("notes", None), recallable=not is_result)
    return dataclasses.replace(draft, body=fresh.body, passages=fresh.passages)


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
        for result in _results_in(message.role, message.content):
            for fact in _entries(result, "fact"):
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
    if not (concerned := [(at, message) for at, message in enumerate(found) if _has_references(message)]):
        return found
    answers = {each.id: _answers(tx, caller, each, found[at + 1 : at + _MOST_APART]) for at, each in concerned}
    results = [result for _, each in concerned for result in _results_in(each.role, each.content)]
    sources = _Sources(tx, caller, scope, results + [result for each in answers.values() for result in each.values()])
    filled = {each.id: sources.fill(each, answers[each.id]) for _, each in concerned}
    return [filled.get(message.id, message) for message in found]


def wording_of(fact: Fact) -> Json:
    """What a result shows of a fact, and a reference leaves out."""
    return {"text": fact.text, **({"conflicts": [other.text for other in fact.conflicts]} if fact.conflicts else {})}


def facts_named(content: str) -> list[str]:
    """The ids of the facts whose text a tool's result shows."""
    result = _parse_result(content) or {}
    return [entry["id"] for key in ("fact", "similar", "facts") for entry in _entries(result, key) if "text" in entry]


class _Sources:
    def __init__(self, tx: Transaction, caller: str, scope: str, results: list[Json]) -> None:
        def ids(*keys: str) -> set[str]:
            return {entry["id"] for result in results for key in keys for entry in _entries(result, key)}

        self._tx, self._caller = tx, caller
        hidden = scope == EVERYONE and not callers.state(tx, caller).memory_enabled
        records = [] if hidden else FactReader(tx, scope).records(ids("fact", "similar", "facts"))
        self._records = {id: record for record in records for id in record.ids}
        self._messages = reading.by_id(tx, caller, ids("messages")) if ids("messages") else {}
        self._conversations: dict[str, catalog.ConversationInfo | None] = {}

    def fill(self, message: Message, results: Mapping[str, Json]) -> Message:
        fields: Json = {"content": message.content, "tool_calls": [dataclasses.asdict(c) for c in message.tool_calls]}
        fields = _rewrite(
            message.role,
            fields,
            lambda id, name, arguments: self._call(name, arguments, results.get(id, {})),
            lambda result: self._result(result, message.conversation_id),
        )
        calls = tuple(ToolCall(**call) for call in fields["tool_calls"])
        return dataclasses.replace(message, content=fields["content"], tool_calls=calls)

    def _call(self, name: str, arguments: Json, result: Json) -> Json | None:
        if name == "search_facts":
            # A query that found a fact tells of it.
            return {"query": "…"} if any(e["id"] not in self._records for e in _entries(result, "facts")) else None
        for entry in _entries(result, "fact") if name in WRITING_TOOLS else ():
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

        return _map_entries(result, entry_of)

    def _then(self, entry: Json) -> Record | None:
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


def _strip_call(_: str, name: str, arguments: Json) -> Json | None:
    if name not in WRITING_TOOLS:
        return None
    id = arguments.get("id")
    return {"id": id} if isinstance(id, str) and _FACT_ID.fullmatch(id) else {}


def _strip_result(result: Json) -> Json:
    return _map_entries(result, lambda key, entry: {name: entry[name] for name in _KEPT[key] if name in entry})


def _entries(result: Json, key: str) -> list[Json]:
    value = result.get(key)
    given = value if isinstance(value, list) else [value]
    return [e for e in given if isinstance(e, dict) and isinstance(e.get("id"), str) and e["id"].isprintable()]


def _map_entries(result: Json, change: Callable[[str, Json], Json | None]) -> Json:
    changed = dict(result)
    for key in _KEPT.keys() & result.keys():
        entries = [new for entry in _entries(result, key) if (new := change(key, entry))]
        changed[key] = next(iter(entries), None) if key == "fact" else entries
    return changed


def _parse(text: object) -> Json:
    try:
        value = load_json(text) if isinstance(text, str) else text
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _parse_result(content: object) -> Json | None:
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
        content = content[0].get("text")
    if not isinstance(content, str) or MARKER not in content:
        return None
    result = _parse(content)
    return result if isinstance(result.get(MARKER), str) and result[MARKER] in MEMORY_TOOLS else None


def _blocks(content: object, kind: str) -> list[Json]:
    """Anthropic's calls and results are parts of a message's content."""
    return [p for p in content if isinstance(p, dict) and p.get("type") == kind] if isinstance(content, list) else []


def _results_in(role: str, content: object) -> Iterator[Json]:
    places = [content] if role == "tool" else [block.get("content") for block in _blocks(content, "tool_result")]
    return filter(None, map(_parse_result, places))


def _answers(tx: Transaction, caller: str, message: Message, following: list[Message]) -> dict[str, Json]:
    """The results of a message's calls. A page can end between the two, and some servers reuse call ids."""
    wanted = {call.id for call in message.tool_calls if call.name in FACT_TOOLS}
    wanted |= {str(b.get("id")) for b in _blocks(message.content, "tool_use") if str(b.get("name")) in FACT_TOOLS}
    found = _nearest_results(following, wanted)
    if len(found) < len(wanted):
        here, archive_id = message.conversation_id, message.archive_id or reading.LIVE
        later = reading.span(tx, caller, here, after=message.position, limit=_MOST_APART, archive_id=archive_id)
        found = _nearest_results(later, wanted)
    return found


def _nearest_results(messages: list[Message], wanted: set[str]) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for message in messages if wanted else ():
        places = [(block.get("tool_use_id"), block.get("content")) for block in _blocks(message.content, "tool_result")]
        for id, content in [(message.tool_call_id, message.content)] if message.role == "tool" else places:
            if str(id) in wanted and str(id) not in found:
                found[str(id)] = _parse_result(content) or {}
    return found


def _has_references(message: Message) -> bool:
    if message.role == "tool":
        return MARKER in message.text
    if any(call.name in FACT_TOOLS for call in message.tool_calls):
        return True
    return bool(_blocks(message.content, "tool_use") or _blocks(message.content, "tool_result"))


def _rewrite(
    role: str, fields: Json, on_call: Callable[[str, str, Json], Json | None], on_result: Callable[[Json], Json]
) -> Json:
    """A message's fields with each call's arguments and each result changed. `on_call` gives None to keep them."""

    def call(stored: Json) -> Json:
        arguments = on_call(stored["id"], stored["name"], _parse(stored["arguments"]))
        return stored if arguments is None else {**stored, "arguments": dump_json(arguments)}

    def result(content: object) -> object:
        parsed = _parse_result(content)
        return content if parsed is None else dump_json(on_result(parsed))

    def part(block: Any) -> Any:
        if _blocks([block], "tool_use"):
            arguments = on_call(str(block.get("id")), str(block.get("name")), _parse(block.get("input")))
            return block if arguments is None else {**block, "input": arguments}
        is_result = _blocks([block], "tool_result") and "content" in block
        return {**block, "content": result(block["content"])} if is_result else block

    changed = dict(fields)
    if role == "tool":
        changed["content"] = result(fields["content"])
    elif isinstance(fields["content"], list):
        changed["content"] = [part(block) for block in fields["content"]]
    if "tool_calls" in fields:
        changed["tool_calls"] = [call(stored) for stored in fields["tool_calls"]]
    return changed
