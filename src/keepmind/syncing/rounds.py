"""The device's side: exchanges with the hub until neither has anything new.

No transaction is open during an exchange. Any number of processes may run this at once: an answer is applied
only to the state that its offer was made from.
"""

import contextlib
from collections.abc import Iterator

from keepmind._util.clock import now_micros
from keepmind.errors import InvalidInput, LimitExceeded, SyncError
from keepmind.facts.items import Revision, Tombstone, forgotten_in
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting.ledger import WIPED_EVERYWHERE, Ledger
from keepmind.forgetting.planning import Planner
from keepmind.store import callers
from keepmind.store.database import Database, Transaction
from keepmind.syncing import links, outbox, protocol
from keepmind.syncing.links import Link
from keepmind.syncing.protocol import Answer, Cursor, Offer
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


def run(db: Database, planner: Planner, link: Link, remote: Remote, first: Answer | None = None) -> None:
    """`first` is the hub's answer to an empty offer with no cursor, if it has given one already."""
    if first:
        _apply(db, planner, link, first)
    setbacks, sending = 0, not (first and first.more)
    while True:
        link, offer = _offer(db, link, sending=sending)
        if first and sending and not offer.items:
            return
        answer, first = remote.exchange(offer), None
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


def forget_unseen(db: Database, link: Link, remote: Remote) -> None:
    """Forget all that the hub holds now, without storing any of it. The next `run` delivers the tombstones."""
    ids: set[str] = set()
    cursor, more = None, True
    while more:
        answer = remote.exchange(Offer(cursor))
        if (more := answer.more) and not _moved_on(cursor, answer.cursor):
            raise SyncError(f"{remote.name} went back in its log while it was being read.")
        ids.update(item.fact_id for item in answer.items if isinstance(item, Revision))
        cursor = answer.cursor
    graves = [Tombstone(id, WIPED_EVERYWHERE, link.caller, link.caller, now_micros()) for id in sorted(ids)]
    with writing(db, link.scope, link.caller) as tx:
        _current(tx, link)
        # Once memory is on again, the hub may hold facts that were saved since.
        if not callers.state(tx, link.caller).memory_enabled:
            ledger = Ledger(tx, link.scope, link.caller)
            ledger.absorb(graves, join=False)
            ledger.close_history()
            ledger.settle()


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
    items = protocol.one_page(FactReader(tx, link.scope).items(entries)) if entries else ()
    return Offer(None if link.cursor is None else Cursor.parse(link.cursor), items)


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
        try:
            ledger.absorb((item for item in answer.items if enabled or not isinstance(item, Revision)), join=False)
        except (InvalidInput, LimitExceeded) as error:
            raise SyncError(f"{link.name} sent something that cannot be stored: {error.message}") from None
        if not enabled and not link.scope.is_shared:
            ledger.close_history()
        ledger.settle(plan)
        link = links.catch_up(tx, link)
        outbox.settle(tx, link.caller, (item.id for item in answer.items))
        links.change(tx, link, cursor=str(answer.cursor), version=callers.new_epoch())
        if answer.more or outbox.first(tx, link.caller, 1):
            return False
        # Only now are all edits and tombstones in: halfway, a fact could be joined with one that is forgotten.
        joined = ledger.join_equal()
        ledger.settle()
        return not joined
