"""Setting, using and leaving a caller's remote."""

import contextlib
import dataclasses
import logging
import random
from collections.abc import Iterator

from keepmind._util.clock import from_micros
from keepmind.errors import Conflict, InvalidInput, KeepmindError, SyncError
from keepmind.facts.items import Tombstone
from keepmind.facts.reader import FactReader
from keepmind.runtime import Runtime
from keepmind.store import callers
from keepmind.syncing import copies, links, outbox, protocol, remotes, rounds, switch
from keepmind.syncing.address import Address, read_address
from keepmind.syncing.hub import require_right_to_sync
from keepmind.syncing.links import Link
from keepmind.syncing.protocol import Offer
from keepmind.syncing.remotes import LocalSide
from keepmind.syncing.values import SyncStatus

LONGEST_BACKOFF = 300

_log = logging.getLogger("keepmind.sync.device")


def backoff(failures: int) -> float:
    """Seconds until the next attempt. The jitter keeps devices from returning to a hub all at once."""
    return float(min(2 ** min(failures, 16), LONGEST_BACKOFF) * random.uniform(0.5, 1))


class Device:
    """This store, as one of a caller's devices."""

    def __init__(self, runtime: Runtime, caller: str) -> None:
        self._runtime = runtime
        self._db = runtime.db
        self._planner = runtime.planner
        self.local = LocalSide(runtime.db, runtime.scope_of(caller), caller)
        self._interval = runtime.settings.sync.interval

    def sync(self, remote: object = None, token: object = None) -> None:
        """Sync with `remote`, and remember it; or with the remembered one."""
        with self._db.read() as tx:
            link = links.find(tx, self.local.caller)
            known = link and links.address_of(tx, link)
        address = _chosen(known, remote, token)
        if link and link.scope == self.local.scope and address == known:
            with self._recorded(link), remotes.connect(address, self.local) as hub:
                rounds.run(self._db, self._planner, link, hub)
        elif link and remote is None and token is None:
            with self._recorded(link):
                raise SyncError("facts.scope has changed since the remote was set. Set it again to sync these facts.")
        else:
            self._attach(address)

    def detach(self) -> None:
        with self._parting(), self._db.write(self.local.caller) as tx:
            links.detach(tx, self.local.caller)

    def turn_memory_off(self, *, everywhere: bool, if_count: int | None) -> int:
        """This store is erased first, whatever becomes of the hub. Returns the number of facts erased here."""
        with self._parting():
            count = switch.turn_off(self.local, everywhere=everywhere, if_count=if_count)
        with self._db.read() as tx:
            link = links.find(tx, self.local.caller)
            address = link and links.address_of(tx, link)
        if link and address:
            with contextlib.suppress(SyncError), self._recorded(link), remotes.connect(address, self.local) as hub:
                # This cannot be tried again later, when the hub may also hold facts saved after the person asked.
                rounds.forget_unseen(self._db, link, hub)
                rounds.run(self._db, self._planner, link, hub)
        return count

    def status(self) -> SyncStatus:
        with self._db.read() as tx:
            facts = self._runtime.facts_of(tx, self.local.caller).by_id.values()
            conflicts = sum(bool(cached.record.fact.conflicts) for cached in facts)
            older = copies.status(FactReader(tx, self.local.scope), self.local.caller)
            if (link := links.find(tx, self.local.caller)) is None:
                return SyncStatus("local", None, None, None, 0, conflicts, *older)
            waiting = outbox.count(tx, link.caller, link.scope, after=link.queued, but=links.kept_back(tx, link))
        last_success = None if link.last_success is None else from_micros(link.last_success)
        return SyncStatus("remote", link.name, last_success, link.last_error, waiting, conflicts, *older)

    def _attach(self, address: Address) -> None:
        local = self.local
        require_right_to_sync(local.scope, local.caller)
        with remotes.connect(address, local, create=True) as hub:
            # Nothing changes here, and nothing is sent, until the hub has accepted the token.
            first = rounds.greet(hub)
            if first.memory_off:
                raise rounds.memory_off_error(hub.name)
            with rounds.writing(self._db, local.scope, local.caller) as tx:
                if not (links.find(tx, local.caller) or callers.state(tx, local.caller).memory_enabled):
                    raise Conflict("Memory is turned off for this caller. Turn it on before you set a remote.")
                link = links.attach(tx, local.caller, local.scope, hub.name, address)
                link = links.change(
                    tx, link, epoch=callers.ensure(tx, local.scope.key).fact_epoch, protocol=first.version
                )
            with self._recorded(link):
                rounds.run(self._db, self._planner, link, hub, first)

    @contextlib.contextmanager
    def _parting(self) -> Iterator[None]:
        """If the block removes the remote, that hub is told what was forgotten here, and nothing else."""
        with self._db.read() as tx:
            link = links.find(tx, self.local.caller)
            ids = outbox.forgotten(tx, link.caller, link.scope, after=link.queued) if link else []
            owed = list(FactReader(tx, link.scope).tombstones(ids).values()) if link and ids else []
            address = link and links.address_of(tx, link)
        yield
        if link and address and owed and link.scope == self.local.scope and self.status().mode == "local":
            self._tell(address, owed, link.protocol)

    def _tell(self, address: Address, tombstones: list[Tombstone], version: int) -> None:
        try:
            with remotes.connect(address, self.local) as hub:
                while page := protocol.one_page(tombstones[: protocol.PAGE_ITEMS]):
                    hub.exchange(Offer(None, page, version))
                    tombstones = tombstones[len(page) :]
        except SyncError as error:
            _log.warning("The hub keeps what was last forgotten here, until the remote is set again. %s", error.message)

    @contextlib.contextmanager
    def _recorded(self, link: Link) -> Iterator[None]:
        try:
            yield
        except rounds.Detached:
            return
        except KeepmindError as error:
            self._record(link, error.message)
            raise
        self._record(link, None)

    def _record(self, used: Link, error: str | None) -> None:
        with self._db.write(used.caller) as tx:
            if (link := links.find(tx, used.caller)) is None or link.id != used.id:
                return
            now, failures = tx.now(), link.failures + 1 if error else 0
            due_at = now + int((backoff(failures) if error else self._interval) * 1e6)
            last_success = link.last_success if error else now
            outcome = {"last_success": last_success, "last_error": error, "failures": failures}
            links.change(tx, link, due_at=due_at, tried=link.queued, **outcome)


def _chosen(known: Address | None, remote: object, token: object) -> Address:
    """What is left out is taken from the remembered address. Its token never goes to another one."""
    if remote is None:
        if known is None:
            raise InvalidInput("Storage is local: no remote is set. Give one to sync with.", param="remote")
        if token is None:
            return known
        remote = f"sqlite:///{known.target}" if known.kind == "file" else known.target
    address = read_address(remote, token)
    if known and address.token is None and address.target == known.target:
        return dataclasses.replace(address, token=known.token)
    return address
