"""Exchanging items with a peer that speaks only the first version of sync.

Such a peer refuses the optional fields, and can remove a fact only by forgetting it. So it is given no fact that has a
project or an expiry, and no news of an expiry. A copy that it got before the fact was narrowed stays there.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from keepmind.facts.items import Alias, Item, Revision, Tombstone
from keepmind.facts.reader import FactReader


def kept_back(reader: FactReader) -> set[str]:
    """The ids of the facts that an older peer must not be given."""
    return reader.narrow_ids().union(reader.swept())


def is_kept_back(item: Item, ids: set[str]) -> bool:
    """Forgetting always goes through, so that it reaches an old copy."""
    if isinstance(item, Tombstone):
        return item.expired
    return item.fact_id in ids or (isinstance(item, Alias) and item.other_fact_id in ids)


def to_send(items: Iterable[Item], ids: set[str]) -> list[Item]:
    """What an older peer may have of these items, in the form that it reads. `ids` are those of `kept_back`."""
    return [
        replace(item, project=None, metadata={}, expires_at=None) if isinstance(item, Revision) else item
        for item in items
        if not is_kept_back(item, ids)
    ]


def to_store(reader: FactReader, items: Sequence[Item]) -> list[Item]:
    """An older peer's items as they are meant.

    Its edits leave the optional fields as they were. And it joins an old copy with any fact of the same text, which
    here would take a general fact into a project, or make a lasting one expire. Such a join is not taken.
    """
    if not items:
        return []
    back, revisions = kept_back(reader), [item for item in items if isinstance(item, Revision)]
    named = {id for revision in revisions for id in (revision.id, *revision.parents)}
    homes = reader.fact_ids_of(named) if back and named else {}
    records = reader.records({*homes.values(), *(revision.fact_id for revision in revisions)})
    known = {revision.id: revision for record in records for revision in record.revisions}
    joined = {id: record.id for record in records for id in record.ids}
    taken: list[Item] = []
    for item in items:
        if not isinstance(item, Revision):
            taken += [] if is_kept_back(item, back) else [item]
        elif item.id not in known:
            # A parent is unknown if it was an edit of the old copy of an expired fact.
            if back and any(id is None or id in back for id in (item.fact_id, *map(homes.get, item.parents))):
                item = _under_one_fact(item, homes, back, joined)
            options = (known[parent].options for parent in item.parents if parent in known)
            known[item.id] = item = replace(item, **next(filter(None, options), {}))
            homes[item.id] = item.fact_id
            taken.append(item)
    return taken


def _under_one_fact(revision: Revision, homes: dict[str, str], back: set[str], joined: dict[str, str]) -> Revision:
    """It may follow two facts that are one only on the peer. Then it is an edit of the one that the peer is given."""
    if not (facts := [homes[parent] for parent in revision.parents if parent in homes]):
        return revision
    home = min(facts, key=lambda id: id in back)
    group = {id for id in facts if joined.get(id, id) == joined.get(home, home)}
    fact_id = revision.fact_id if revision.fact_id in group else home
    return replace(revision, fact_id=fact_id, parents=tuple(id for id in revision.parents if homes.get(id) in group))
