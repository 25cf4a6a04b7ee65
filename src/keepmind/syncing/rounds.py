"""The device's side: exchanges with the hub until neither has anything new.

No transaction is open during an exchange. Any number of processes may run this at once: an answer is applied
only to the state that its offer was made from.
"""

import contextlib
from collections.abc import Iterator

from keepmind._util.clock import now_micros
from keepmind.errors import InvalidInput, LimitExceeded, SyncError
from keepmind.facts.items import Item, Revision, Tombstone, forgotten_in
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting.ledger import WIPED_EVERYWHERE, Ledger
from keepmind.forgetting.planning import Planner
from keepmind.store import callers
from keepmind.store.database import Database, Transaction
from keepmind.syncing import copies, links, older, outbox, protocol
from keepmind.syncing.links import Link
from keepmind.syncing.protocol import FIRST_VERSION, VERSION, Answer, Cursor, Offer, VersionRefused
from keepmind.syncing.remotes import Remote

_MOST_SETBACKS = 5


class Detached(Exception):
    """The remote was changed or removed during the sync."""


@contextlib.contextmanager
def writing(db: Database, scope: Scope, caller: str) -> Iterator[Transaction]:
    """A write to a caller's link and to the facts that it carries."""
    with db.write(scope.key) as tx:
        if scope.is_shared:
            tx.lock(caller)
        yield tx


def memory_off_error(name: str) -> SyncError:
    return SyncError(f"Memory is turned off for this caller on {name}, so it takes no facts. Turn it on there.")


def greet(remote: Remote) -> Answer:
    """The start of the hub's log, in the newest version that it speaks. Nothing of this store is sent."""
    try:
        return remote.exchange(Offer(None))
    except VersionRefused:
        return remote.exchange(Offer(None, version=FIRST_VERSION))


def run(db: Database, planner: Planner, link: Link, remote: Remote, first: Answer | None = None) -> None:
    """`first` is the hub's answer to an empty offer with no cursor, if it has given one already."""
    if link.protocol < VERSION and not first:
        link, first = _ask_for_upgrade(db, link, remote)
    if first:
        _apply(db, planner, link, first)
    setbacks, sending = 0, not (first and first.more)
    while True:
        link, offer = _offer(db, link, sending=sending)
        if first and sending and not offer.items:
            return
        try:
            answer, first = remote.exchange(offer), None
        except VersionRefused:
            if offer.version == FIRST_VERSION:
                raise
            # The hub has been put back to an older release.
            first = None
            with writing(db, link.scope, link.caller) as tx:
                links.set_protocol(tx, _current(tx, link), FIRST_VERSION)
            continue
        if answer.cursor == offer.cursor and not (answer.restarted or answer.items or answer.more):
            if not offer.items:
                return
            if answer.memory_off:
                raise memory_off_error(remote.name)
            # The hub holds them behind our cursor, or dropped them. Reading its log again tells which.
            setbacks += 1
            with writing(db, link.scope, link.caller) as tx:
                links.restart(tx, _current(tx, link))
        else:
            setbacks += answer.restarted or not _moved_on(offer.cursor, answer.cursor)
            if _apply(db, planner, link, answer):
                return
        if setbacks > _MOST_SETBACKS:
            raise SyncError(f"{remote.name} does not keep what it is sent. The changes stay on this device.")
        # What was sent comes back at the end of the hub's log, so sending waits until that has been read.
        sending = not answer.more


def _ask_for_upgrade(db: Database, link: Link, remote: Remote) -> tuple[Link, Answer | None]:
    """Try the newest version on a hub that last spoke an older one. Returns its first answer if it has learnt it."""
    try:
        first = remote.exchange(Offer(None))
    except VersionRefused:
        with db.read() as tx:
            is_due = copies.is_due(tx, link.caller, "hub")
        if is_due:
            with writing(db, link.scope, link.caller) as tx:
                has_synced = _current(tx, link).last_success is not None
                copies.note(FactReader(tx, link.scope), link.caller, "hub", (), has_synced=has_synced)
        return link, None
    with writing(db, link.scope, link.caller) as tx:
        return links.set_protocol(tx, _current(tx, link), VERSION), first


def tombstones_for_all(remote: Remote, caller: str) -> list[Tombstone]:
    """One for each fact that the hub holds now."""
    ids: set[str] = set()
    answer = greet(remote)
    while True:
        # An older device may still hold a copy of a fact that has expired.
        ids.update(item.fact_id for item in answer.items if isinstance(item, Revision) or _is_expiry(item))
        if not answer.more:
            break
        cursor, answer = answer.cursor, remote.exchange(Offer(answer.cursor, version=answer.version))
        if answer.more and not _moved_on(cursor, answer.cursor):
            raise SyncError(f"{remote.name} went back in its log while it was being read.")
    return [Tombstone(id, WIPED_EVERYWHERE, caller, caller, now_micros()) for id in sorted(ids)]


def deliver(remote: Remote, tombstones: list[Tombstone], version: int) -> None:
    """Send these and nothing else. It needs no link."""
    while page := protocol.one_page(tombstones[: protocol.PAGE_ITEMS]):
        remote.exchange(Offer(None, page, version))
        tombstones = tombstones[len(page) :]


def forget_unseen(db: Database, link: Link, remote: Remote) -> None:
    """Forget all that the hub holds now, without storing any of it. The next `run` delivers the tombstones."""
    graves = tombstones_for_all(remote, link.caller)
    with writing(db, link.scope, link.caller) as tx:
        _current(tx, link)
        # Once memory is on again, the hub may hold facts that were saved since.
        if not callers.state(tx, link.caller).memory_enabled:
            ledger = Ledger(tx, link.scope, link.caller)
            ledger.absorb(graves, join=False)
            ledger.close_history()
            ledger.settle()


def _is_expiry(item: Item) -> bool:
    return isinstance(item, Tombstone) and item.expired


def _moved_on(before: Cursor | None, after: Cursor) -> bool:
    return before is None or after.position > before.position


def _current(tx: Transaction, link: Link) -> Link:
    current = links.find(tx, link.caller)
    if current is None or current.id != link.id:
        raise Detached
    return current


def _offer(db: Database, link: Link, *, sending: bool) -> tuple[Link, Offer]:
    with db.read() as tx:
        if not links.is_behind(tx, link := _current(tx, link)):
            return link, _read_offer(tx, link, sending)
    with writing(db, link.scope, link.caller) as tx:
        link = links.catch_up(tx, _current(tx, link))
        return link, _read_offer(tx, link, sending)


def _read_offer(tx: Transaction, link: Link, sending: bool) -> Offer:
    entries = outbox.first(tx, link.caller, protocol.PAGE_ITEMS) if sending else []
    items = FactReader(tx, link.scope).items(entries) if entries else []
    if items and link.protocol < VERSION:
        items = older.to_send(items, links.kept_back(tx, link))
    return Offer(None if link.cursor is None else Cursor.parse(link.cursor), protocol.one_page(items), link.protocol)


def _apply(db: Database, planner: Planner, sent: Link, answer: Answer) -> bool:
    """Store an answer together with its cursor. Returns whether the device and the hub now hold the same."""
    plan = planner.plan_for_ids(sent.scope, sent.caller, forgotten_in(answer.items))
    with writing(db, sent.scope, sent.caller) as tx:
        if (link := _current(tx, sent)).version != sent.version:
            return False
        ledger = Ledger(tx, link.scope, link.caller)
        if answer.restarted:
            link = links.restart(tx, link)
        elif link.cursor and link.epoch != ledger.state.fact_epoch:
            return False
        enabled = bool(callers.state(tx, link.caller).memory_enabled)
        items, delivered = list(answer.items), {item.id for item in answer.items}
        if link.protocol < VERSION:
            copies.note(ledger, link.caller, "hub", items, has_synced=False)
            items = older.to_store(ledger, items)
        else:
            delivered -= _incomplete(ledger, items)
        try:
            ledger.absorb((item for item in items if enabled or not isinstance(item, Revision)), join=False)
        except (InvalidInput, LimitExceeded) as error:
            raise SyncError(f"{link.name} sent something that cannot be stored: {error.message}") from None
        if not enabled and not link.scope.is_shared:
            ledger.close_history()
        ledger.settle(plan)
        link = links.catch_up(tx, link)
        outbox.settle(tx, link.caller, delivered)
        links.change(tx, link, cursor=str(answer.cursor), version=callers.new_epoch())
        if answer.more or outbox.first(tx, link.caller, 1):
            return False
        # Only now are all edits and tombstones in: halfway, a fact could be joined with one that is forgotten.
        joined = ledger.join_equal()
        ledger.settle()
        return not joined


def _incomplete(reader: FactReader, items: list[Item]) -> set[str]:
    """The revisions that the hub got while it was older, without their optional fields. They must be sent again."""
    plain = {item.id: item.fact_id for item in items if isinstance(item, Revision) and not item.options}
    return {ours.id for ours in reader.revisions(set(plain.values())) if ours.options and ours.id in plain}
