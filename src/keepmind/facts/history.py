"""A scope's log as events, as one caller may see them."""

from dataclasses import replace

from keepmind._util.clock import now_micros
from keepmind.facts.items import Revision, Tombstone
from keepmind.facts.reader import END, FactReader
from keepmind.facts.scope import Scope
from keepmind.facts.values import Event
from keepmind.values import Page


def of_fact(reader: FactReader, caller: str, id: str) -> list[Event]:
    if tombstone := reader.tombstones([id]).get(id):
        return [_for_caller(tombstone.event(), tombstone.author, reader.scope, caller)]
    record = reader.get(id)
    return [_for_caller(record.event(each), each.author, reader.scope, caller) for each in record.revisions]


def page(reader: FactReader, caller: str, before: str | None, limit: int) -> Page[Event]:
    """The newest `limit` events before the one with the id `before`, oldest first."""
    start, end = reader.scope.state(reader.tx).history_start, END if before is None else reader.position_of(before)
    events: list[Event] = []
    now = now_micros()
    while len(events) <= limit and (
        entries := reader.log(after=start, before=end, limit=min(limit, 999) + 1, newest=True)
    ):
        end = entries[0].position
        records = {id: each for each in reader.records(entry.fact_id for entry in entries) for id in each.ids}
        older = []
        for item in reader.items(entries):
            if isinstance(item, Tombstone):
                older.append(_for_caller(item.event(), item.author, reader.scope, caller))
            elif isinstance(item, Revision) and not records[item.fact_id].has_expired(now):
                older.append(_for_caller(records[item.fact_id].event(item), item.author, reader.scope, caller))
        events[:0] = older
    return Page(tuple(events[-limit:]), events[-limit].id if len(events) > limit else None)


def _for_caller(event: Event, author: str, scope: Scope, caller: str) -> Event:
    return event if scope.shows_author(author, caller) else replace(event, actor="another caller", reason=None)
