"""The hub's side of an exchange. It keeps nothing about its devices."""

from keepmind.errors import Conflict
from keepmind.facts.items import Revision, forgotten_in
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting.ledger import open_ledger
from keepmind.forgetting.planning import Planner
from keepmind.store import callers
from keepmind.store.database import Database
from keepmind.syncing import protocol
from keepmind.syncing.protocol import Answer, Cursor, Offer

OWNER_ALONE = "These facts are shared by the whole deployment, so only its owner can sync them."


def require_right_to_sync(scope: Scope, caller: str) -> None:
    if caller != scope.keeper:
        raise Conflict(OWNER_ALONE)


def exchange(db: Database, scope: Scope, caller: str, offer: Offer, planner: Planner | None = None) -> Answer:
    """Without a planner, as for a hub that is only a file, what told of a forgotten fact is not judged by meaning."""
    with db.read() as tx:
        # A log gets its id from its first write.
        if not offer.items and scope.state(tx).fact_epoch:
            return _answer(FactReader(tx, scope), caller, offer.cursor)
    plan = planner.plan_for_ids(scope, caller, forgotten_in(offer.items)) if planner else None
    with open_ledger(db, scope, caller) as ledger:
        # Under an unknown cursor the items may build on others that this hub has lost.
        if offer.cursor is None or _knows(ledger, offer.cursor):
            enabled = callers.state(ledger.tx, caller).memory_enabled
            ledger.absorb((item for item in offer.items if enabled or not isinstance(item, Revision)), join=False)
            ledger.settle(plan)
        return _answer(ledger, caller, offer.cursor)


def _knows(reader: FactReader, cursor: Cursor) -> bool:
    entries = reader.log(after=cursor.position - 1, before=cursor.position + 1)
    return cursor.hub == reader.scope.state(reader.tx).fact_epoch and (
        cursor.position == 0 or [entry.nonce for entry in entries] == [cursor.nonce]
    )


def _answer(reader: FactReader, caller: str, given: Cursor | None) -> Answer:
    start = Cursor(reader.scope.state(reader.tx).fact_epoch, 0, "")
    restarted = given is not None and not _knows(reader, given)
    cursor = start if given is None or restarted else given
    entries = reader.log(after=cursor.position, limit=protocol.PAGE_ITEMS + 1)
    taken = entries[: protocol.PAGE_ITEMS]
    items = reader.items(taken) if taken else []
    if len(page := protocol.one_page(items)) < len(items):
        taken = taken[: [entry.item_id for entry in taken].index(page[-1].id) + 1]
    if taken:
        cursor = Cursor(start.hub, taken[-1].position, taken[-1].nonce)
    memory_off = not callers.state(reader.tx, caller).memory_enabled
    return Answer(cursor, page, more=len(taken) < len(entries), restarted=restarted, memory_off=memory_off)
