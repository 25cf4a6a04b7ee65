"""The hub's side of an exchange. It does not tell its devices apart."""

from keepmind.errors import Conflict
from keepmind.facts.items import Item, Revision, forgotten_in
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting.ledger import open_ledger
from keepmind.forgetting.planning import Planner
from keepmind.store import callers
from keepmind.store.database import Database
from keepmind.syncing import copies, older, protocol
from keepmind.syncing.protocol import VERSION, Answer, Cursor, Offer

OWNER_ALONE = "These facts are shared by the whole deployment, so only its owner can sync them."
ITSELF = "That is this server's own address. The remote must be another server."


def require_right_to_sync(scope: Scope, caller: str) -> None:
    if caller != scope.keeper:
        raise Conflict(OWNER_ALONE)


def exchange(db: Database, scope: Scope, caller: str, offer: Offer, planner: Planner | None = None) -> Answer:
    """Without a planner, as for a hub that is only a file, what told of a forgotten fact is not judged by meaning."""
    answer = _exchange(db, scope, caller, offer, planner)
    if offer.version < VERSION:
        with db.read() as tx:
            is_due = copies.is_due(tx, caller, "device")
        if is_due or answer.items:
            with db.write(caller) as tx:
                copies.note(FactReader(tx, scope), caller, "device", answer.items, has_synced=offer.cursor is not None)
    return answer


def _exchange(db: Database, scope: Scope, caller: str, offer: Offer, planner: Planner | None) -> Answer:
    with db.read() as tx:
        # A log gets its id from its first write.
        if not offer.items and scope.state(tx).fact_epoch:
            return _answer(FactReader(tx, scope), caller, offer)
    plan = planner.plan_for_ids(scope, caller, forgotten_in(offer.items)) if planner else None
    with open_ledger(db, scope, caller) as ledger:
        # Under an unknown cursor the items may build on others that this hub has lost.
        if offer.cursor is None or _knows(ledger, offer.cursor):
            enabled = callers.state(ledger.tx, caller).memory_enabled
            items = older.to_store(ledger, offer.items) if offer.version < VERSION else offer.items
            ledger.absorb((item for item in items if enabled or not isinstance(item, Revision)), join=False)
            ledger.settle(plan)
        return _answer(ledger, caller, offer)


def _knows(reader: FactReader, cursor: Cursor) -> bool:
    entries = reader.log(after=cursor.position - 1, before=cursor.position + 1)
    return cursor.hub == reader.scope.state(reader.tx).fact_epoch and (
        cursor.position == 0 or [entry.nonce for entry in entries] == [cursor.nonce]
    )


def _answer(reader: FactReader, caller: str, offer: Offer) -> Answer:
    given, start = offer.cursor, Cursor(reader.scope.state(reader.tx).fact_epoch, 0, "")
    restarted = given is not None and not _knows(reader, given)
    cursor = start if given is None or restarted else given
    entries = reader.log(after=cursor.position, limit=protocol.PAGE_ITEMS + 1)
    is_older = offer.version < VERSION
    back = older.kept_back(reader) if is_older and (entries or offer.items) else set()
    # A device offers an item until it comes back, which one of its old copies never would from the log.
    echo: list[Item] = [] if restarted else [item for item in offer.items if back and older.is_kept_back(item, back)]
    taken = entries[: max(protocol.PAGE_ITEMS - len(echo), 0)]
    items = reader.items(taken) if taken else []
    items = older.to_send(items, back) if is_older else items
    page = protocol.one_page([*echo, *items])
    if left := items[max(len(page) - len(echo), 0) :]:
        taken = taken[: [entry.item_id for entry in taken].index(left[0].id)]
    if taken:
        cursor = Cursor(start.hub, taken[-1].position, taken[-1].nonce)
    memory_off = not callers.state(reader.tx, caller).memory_enabled
    return Answer(cursor, page, len(taken) < len(entries), restarted, memory_off, offer.version)
