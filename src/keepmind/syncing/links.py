"""A caller's link to their hub, as the device's store remembers it."""

import dataclasses
import json
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, insert, select, update

from keepmind._util.checks import dump_json
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.store import callers, texts
from keepmind.store.database import Transaction
from keepmind.store.statement import define
from keepmind.syncing import copies, older, outbox, unerased
from keepmind.syncing.address import Address
from keepmind.syncing.protocol import VERSION

# The credentials lie among people's texts, the one place where erasing is certain to clear the bytes.
_CREDENTIALS = "sync_remote"


class Link(NamedTuple):
    caller: str
    scope_key: str
    name: str
    """The remote's address, without credentials."""
    id: int
    """Random, and new with each setting of the remote."""
    version: int
    """Changes with the cursor, so that an answer to an older state is dropped."""
    cursor: str | None = None
    epoch: int = 0
    """Of the local log that `queued` counts in."""
    queued: int = 0
    """The local log has been put in the outbox up to here."""
    last_success: int | None = None
    last_error: str | None = None
    failures: int = 0
    due_at: int = 0
    tried: int = 0
    """The position of the local log at the latest attempt."""
    protocol: int = VERSION
    """The version of sync that the hub was last known to speak."""

    @property
    def scope(self) -> Scope:
        return Scope.from_key(self.scope_key)


_LINKS = define("sync_remotes", " ".join(("caller", "scope", *Link._fields[2:])))
_ALL = select(*_LINKS.c)
_ONE = select(*_LINKS.c).where(_LINKS.c.caller == bindparam("caller"))


def find(tx: Transaction, caller: str) -> Link | None:
    row = tx.execute(_ONE, caller=caller).first()
    return Link(*row) if row else None


def every(tx: Transaction) -> list[Link]:
    return [Link(*row) for row in tx.execute(_ALL)]


def address_of(tx: Transaction, link: Link) -> Address:
    return Address(**json.loads(texts.read(tx, link.caller, [_CREDENTIALS])[_CREDENTIALS]))


def attach(tx: Transaction, caller: str, scope: Scope, name: str, address: Address) -> Link:
    detach(tx, caller)
    callers.ensure(tx, caller)
    link = Link(caller, scope.key, name, id=callers.new_epoch(), version=callers.new_epoch())
    tx.execute(insert(_LINKS).values(tuple(link)))
    texts.put(tx, caller, {_CREDENTIALS: dump_json(dataclasses.asdict(address))})
    return link


def detach(tx: Transaction, caller: str) -> None:
    if link := find(tx, caller):
        owed = outbox.forgotten(tx, caller, link.scope, after=link.queued)
        unerased.note(tx, caller, unerased.Unerased(link.name, link.scope_key, owed, unseen=False))
        tx.execute(delete(_LINKS).where(_LINKS.c.caller == caller))
        outbox.clear(tx, caller)
        copies.clear(tx, caller, "hub")
        texts.erase(tx, caller, [_CREDENTIALS])


def change(tx: Transaction, link: Link, **values: Any) -> Link:
    tx.execute(update(_LINKS).where(_LINKS.c.caller == link.caller).values(**values))
    return link._replace(**values)


def restart(tx: Transaction, link: Link) -> Link:
    """Trust nothing that was exchanged so far: the next sync reads and offers everything again."""
    outbox.clear(tx, link.caller)
    epoch = link.scope.state(tx).fact_epoch
    return change(tx, link, cursor=None, queued=0, epoch=epoch, version=callers.new_epoch(), due_at=0)


def set_protocol(tx: Transaction, link: Link, version: int) -> Link:
    """Each version has left out items that the other carries, so everything is exchanged again."""
    copies.clear(tx, link.caller, "hub")
    return change(tx, restart(tx, link), protocol=version)


def kept_back(tx: Transaction, link: Link) -> set[str]:
    """The ids of the facts that this hub is not given."""
    return older.kept_back(FactReader(tx, link.scope)) if link.protocol < VERSION else set()


def is_behind(tx: Transaction, link: Link) -> bool:
    state = link.scope.state(tx)
    return (link.epoch, link.queued) != (state.fact_epoch, state.fact_position)


def catch_up(tx: Transaction, link: Link) -> Link:
    """Put the local changes in the outbox. Saving a fact does not, so that it knows nothing of sync."""
    state = link.scope.state(tx)
    if link.epoch != state.fact_epoch:
        link = restart(tx, link)
    outbox.add(tx, link.caller, link.scope, after=link.queued, through=state.fact_position)
    outbox.drop_facts(tx, link.caller, kept_back(tx, link))
    return change(tx, link, queued=state.fact_position)
