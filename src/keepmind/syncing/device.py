"""Setting, using and leaving a caller's remote."""

import contextlib
import dataclasses
import logging
import random
from collections.abc import Iterator

from keepmind._util.checks import check_flag
from keepmind._util.clock import from_micros
from keepmind.errors import Conflict, InvalidInput, KeepmindError, NotFound, SyncError
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.runtime import Runtime
from keepmind.store import callers
from keepmind.store.database import Transaction
from keepmind.syncing import copies, links, outbox, remotes, rounds, switch, unerased
from keepmind.syncing.address import Address, read_address
from keepmind.syncing.hub import require_right_to_sync
from keepmind.syncing.links import Link
from keepmind.syncing.protocol import Answer
from keepmind.syncing.remotes import LocalSide, Remote
from keepmind.syncing.unerased import Unerased
from keepmind.syncing.values import SyncStatus, UnfinishedErasure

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
        link, known = self._link()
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

    def check(self, remote: object, token: object) -> None:
        """Raise what setting this remote would, as far as that shows without sending a fact."""
        address = _chosen(self._link()[1], remote, token)
        with self._db.read() as tx:
            self._require_may_attach(tx)
        if not remotes.is_new_file(address):
            with remotes.connect_anew(address, self.local) as hub:
                _greet_new(hub)

    def catch_up(self) -> bool:
        """Sync if a remote is set. Returns false if that failed, so that the hub may hold facts that are not here."""
        try:
            if self._link()[0]:
                self.sync()
        except SyncError:
            return False
        return True

    def turn_memory_off(self, *, everywhere: bool, if_count: int | None) -> int:
        """This store is erased, whatever becomes of the hub. Returns the number of facts erased here."""
        # A person agreed to a number, so the hub must not lose facts that it leaves out.
        may_reach = not check_flag(everywhere, "everywhere") or if_count is None or self.catch_up()
        with self._parting():
            count = switch.turn_off(self.local, everywhere=everywhere, if_count=if_count)
        link, address = self._link()
        if link and address and may_reach:
            with contextlib.suppress(SyncError), self._recorded(link), remotes.connect(address, self.local) as hub:
                # This is not tried again unasked: later, the hub may also hold facts saved after the person asked.
                rounds.forget_unseen(self._db, link, hub)
                rounds.run(self._db, self._planner, link, hub)
                with self._db.write(link.caller) as tx:
                    unerased.settle(tx, link.caller, link.name, unseen=True)
        return count

    def finish_erasure(self, remote: object, token: object) -> None:
        """Give a hub the erasure that it missed. No fact is sent, and the mode stays as it is."""
        link, known = self._link()
        address = _chosen(known, remote, token)
        with remotes.connect(address, self.local) as hub:
            left = self._unerased(hub.name)
        self._tell(address, left)
        if link and address == known:
            self.catch_up()

    def abandon_erasure(self, remote: str) -> None:
        """Stop warning of a hub, which keeps what it has."""
        self._settle(self._unerased(remote))

    def status(self) -> SyncStatus:
        with self._db.read() as tx:
            facts = self._runtime.facts_of(tx, self.local.caller).by_id.values()
            conflicts = sum(bool(cached.record.fact.conflicts) for cached in facts)
            older = copies.status(FactReader(tx, self.local.scope), self.local.caller)
            left = unerased.every(tx, self.local.caller)
            unfinished = tuple(UnfinishedErasure(each.remote, len(each.fact_ids), each.unseen) for each in left)
            if (link := links.find(tx, self.local.caller)) is None:
                return SyncStatus("local", None, None, None, 0, conflicts, *older, unfinished)
            waiting = outbox.count(tx, link.caller, link.scope, after=link.queued, but=links.kept_back(tx, link))
        last_success = None if link.last_success is None else from_micros(link.last_success)
        return SyncStatus("remote", link.name, last_success, link.last_error, waiting, conflicts, *older, unfinished)

    def _link(self) -> tuple[Link, Address] | tuple[None, None]:
        with self._db.read() as tx:
            link = links.find(tx, self.local.caller)
            return (link, links.address_of(tx, link)) if link else (None, None)

    def _attach(self, address: Address) -> None:
        local = self.local
        require_right_to_sync(local.scope, local.caller)
        with remotes.connect_anew(address, local) as hub:
            # Nothing changes here, and nothing is sent, until the hub has accepted the token.
            first = _greet_new(hub)
            with self._parting(), rounds.writing(self._db, local.scope, local.caller) as tx:
                self._require_may_attach(tx)
                link = links.attach(tx, local.caller, local.scope, hub.name, address)
                link = links.change(
                    tx, link, epoch=callers.ensure(tx, local.scope.key).fact_epoch, protocol=first.version
                )
            with self._recorded(link):
                rounds.run(self._db, self._planner, link, hub, first)

    def _require_may_attach(self, tx: Transaction) -> None:
        require_right_to_sync(self.local.scope, self.local.caller)
        if not (links.find(tx, self.local.caller) or callers.state(tx, self.local.caller).memory_enabled):
            raise Conflict("Memory is turned off for this caller. Turn it on before you set a remote.")

    @contextlib.contextmanager
    def _parting(self) -> Iterator[None]:
        """If the block removes or replaces the remote, that hub is told what was forgotten here, and nothing else."""
        link, address = self._link()
        yield
        if not (link and address):
            return
        with self._db.read() as tx:
            current, left = links.find(tx, link.caller), unerased.find(tx, link.caller, link.name)
        if left and left.fact_ids and not (current and current.name == link.name):
            try:
                self._tell(address, left._replace(unseen=False))
            except SyncError as error:
                _log.warning("The hub keeps what was last forgotten here, until it is told. %s", error.message)

    def _unerased(self, remote: str) -> Unerased:
        with self._db.read() as tx:
            if left := unerased.find(tx, self.local.caller, remote):
                return left
        raise NotFound("No erasure waits for the remote at that address.", param="remote")

    def _tell(self, address: Address, left: Unerased) -> None:
        local = self.local._replace(scope=Scope.from_key(left.scope_key))
        with self._db.read() as tx:
            tombstones = list(FactReader(tx, local.scope).tombstones(left.fact_ids).values())
        with remotes.connect(address, local) as hub:
            version = rounds.greet(hub).version
            rounds.deliver(hub, tombstones, version)
            if left.unseen:
                rounds.deliver(hub, rounds.tombstones_for_all(hub, local.caller), version)
        self._settle(left)

    def _settle(self, done: Unerased) -> None:
        with self._db.write(self.local.caller) as tx:
            unerased.settle(tx, self.local.caller, done.remote, fact_ids=done.fact_ids, unseen=done.unseen)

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
            if not error and (left := unerased.find(tx, link.caller, link.name)) and left.scope_key == link.scope_key:
                # With memory on, the facts that only the hub had have come here, where the person sees them.
                has_all = bool(callers.state(tx, link.caller).memory_enabled)
                unerased.settle(tx, link.caller, link.name, fact_ids=left.fact_ids, unseen=has_all)


def _greet_new(hub: Remote) -> Answer:
    if (first := rounds.greet(hub)).memory_off:
        raise rounds.memory_off_error(hub.name)
    return first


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
