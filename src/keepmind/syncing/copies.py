"""Which facts an older peer has been given, so that a person can be told of the copies that stay there. Ids alone."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, delete, insert, select

from keepmind._util.clock import now_micros
from keepmind.facts.items import Item, Revision, groups_of
from keepmind.facts.reader import FactReader
from keepmind.store.database import Transaction
from keepmind.store.statement import among, define
from keepmind.syncing import older

Peer = Literal["hub", "device"]
"""This store's hub, or any of the devices whose hub it is."""

_GIVEN = define("sync_older", "caller peer fact_id seen_at")
_OF_PEER = (_GIVEN.c.caller == bindparam("owner")) & (_GIVEN.c.peer == bindparam("kind"))
# The row with this id says when the peer was last seen.
_ITSELF = ""
_DAY = 24 * 3600 * 10**6
# A hub cannot tell its devices apart, so it takes them all for upgraded once none has asked the old way for this long.
_DEVICE_DAYS = 30


class OlderPeers(NamedTuple):
    """How many facts are kept off older peers, and of how many an old copy stays there."""

    kept_back: int = 0
    old_copies: int = 0
    warning: str | None = None


def is_due(tx: Transaction, caller: str, peer: Peer) -> bool:
    """Whether `note` has something to write even without any items."""
    return now_micros() - _last_seen(tx, caller, peer) > _DAY


def note(reader: FactReader, caller: str, peer: Peer, items: Iterable[Item], *, has_synced: bool) -> None:
    """Record that an older peer holds these items. One that synced before any record was kept holds what it could."""
    tx, ids = reader.tx, {item.fact_id for item in items if isinstance(item, Revision)}
    if has_synced and not _last_seen(tx, caller, peer):
        ids.update(each.fact_id for record in reader.stored() for each in record.revisions if not each.is_narrow)
    ids.add(_ITSELF)
    tx.execute(delete(_GIVEN).where(_OF_PEER, among(_GIVEN.c.fact_id, "ids")), owner=caller, kind=peer, ids=list(ids))
    tx.execute(insert(_GIVEN), [{"caller": caller, "peer": peer, "fact_id": id, "seen_at": now_micros()} for id in ids])


def clear(tx: Transaction, caller: str, peer: Peer) -> None:
    tx.execute(delete(_GIVEN).where(_OF_PEER), owner=caller, kind=peer)


def status(reader: FactReader, caller: str) -> OlderPeers:
    tx, peers = reader.tx, list[Peer]()
    if _last_seen(tx, caller, "hub"):
        peers.append("hub")
    if now_micros() - _last_seen(tx, caller, "device") < _DEVICE_DAYS * _DAY:
        peers.append("device")
    if not peers or not (back := older.kept_back(reader)):
        return OlderPeers()
    held = select(_GIVEN.c.fact_id).where(_OF_PEER, among(_GIVEN.c.fact_id, "ids"))
    ids = {id for peer in peers for id in tx.execute(held, owner=caller, kind=peer, ids=list(back)).scalars()}
    groups = groups_of((link.fact_id, link.other_fact_id) for link in reader.aliases_around(ids))
    now = now_micros()
    kept, copies = sum(not each.has_expired(now) for each in reader.records(back)), len({groups.get(i, i) for i in ids})
    return OlderPeers(kept, copies, _warning(peers, kept, copies) if kept or copies else None)


def _warning(peers: list[Peer], kept: int, copies: int) -> str:
    who = "The hub and a device run" if len(peers) > 1 else "The hub runs" if peers == ["hub"] else "A device runs"
    sentences = [f"{who} an older keepmind, which is given no fact with a project or an expiry ({kept:,} now)."]
    if copies:
        sentences.append(
            f"It still has the old copy of those that it was given earlier ({copies:,}), as a general fact that never "
            "expires. Upgrade it, or forget them, which also reaches that copy."
        )
    return " ".join(sentences)


def _last_seen(tx: Transaction, caller: str, peer: Peer) -> int:
    seen = select(_GIVEN.c.seen_at).where(_OF_PEER, _GIVEN.c.fact_id == _ITSELF)
    return int(tx.execute(seen, owner=caller, kind=peer).scalar() or 0)
