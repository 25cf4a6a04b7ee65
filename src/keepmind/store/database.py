"""The database and its transactions.

One spare connection is kept outside SQLAlchemy's pool. `benchmarks.plumbing` shows that checking a connection
out and in again is a noticeable share of an append.
"""

import contextlib
import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import methodcaller
from typing import Any, TypeVar

from sqlalchemy import Connection, insert, select
from sqlalchemy.exc import SQLAlchemyError

from keepmind.errors import InvalidInput, StorageError
from keepmind.jobs.threads import stepping_aside
from keepmind.store import receipts, steps
from keepmind.store.kind import DatabaseKind, refuse_newer
from keepmind.store.migrations import MIGRATIONS
from keepmind.store.postgres import Postgres
from keepmind.store.queues import QueuesByName
from keepmind.store.sqlite import SQLite
from keepmind.store.statement import Statement, define
from keepmind.store.transaction import NotFetched, Reads, Replay
from keepmind.store.transaction import Transaction as Transaction

T = TypeVar("T")

# No caller can have this name.
DEPLOYMENT = "\ndeployment"
_meta = define("meta", "name value")


class _ThisThread(threading.local):
    claim: receipts.Claim | None = None


class Database:
    """An open store, migrated to the current format. Threads may share it.

    Args:
        target: A SQLite file's path, or a `postgresql://` URL.

    Attributes:
        kind: What is particular to SQLite or to PostgreSQL.
        location: The path or URL, without any password.

    Raises:
        InvalidInput: `target` is neither a path nor a supported URL.
        StorageError: The store is unreachable, damaged or of a newer format. Every method can raise this too.
    """

    def __init__(self, target: str | os.PathLike[str]) -> None:
        self.kind = _open_kind(target)
        self.location = self.kind.location
        self.is_sqlite = isinstance(self.kind, SQLite)
        self._closed = False
        self._thread = _ThisThread()
        self._spare: deque[Connection] = deque()
        self._stepping = QueuesByName()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def read(
        self, caller: str | None = None, *, within: str | None = None, ahead: Reads | None = None
    ) -> Iterator[Transaction]:
        """Open a transaction that sees one snapshot. Keep it short: on SQLite, erasure waits for readers.

        Args:
            caller: Name the caller whenever messages, or anything made of them, are read. A change that goes in
                `steps` is then finished first.
            within: The one conversation that is read, so that changes to others are not waited for.
            ahead: Reads to make at once, in one statement: see `Transaction.fetch_ahead`.
        """
        while True:
            with self._connected(self.kind.begin_read) as tx:
                if ahead:
                    tx.fetch_ahead(_with_steps(ahead, caller, within))
                if is_settled := caller is None or not steps.in_the_way(tx, caller, within):
                    yield tx
                tx.driver.execute("COMMIT")
            if is_settled:
                return
            self.take_steps(methodcaller("finish_for", caller, within))

    def read_briefly(self, caller: str, reads: Callable[[Transaction], T]) -> T:
        """Return what `reads` makes of a snapshot. It is called more than once, so it must be fit for `fetch_ahead`.

        That takes one statement and no transaction, unless what it finds makes it read more.
        """
        with self._connected(methodcaller("fetch_ahead", _with_steps(reads, caller, None))) as tx:
            fetched = Replay(tx)
        with contextlib.suppress(NotFetched):
            if not steps.in_the_way(fetched, caller):
                return reads(fetched)
        with self.read(caller) as tx:
            return reads(tx)

    def read_once(self, statement: Statement, **values: Any) -> list[tuple[Any, ...]]:
        """Run one reading statement with no BEGIN or COMMIT, and return its rows. It sees every earlier commit."""
        with self._connected(lambda tx: tx.run(statement, **values)) as tx:
            return tx.begun  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def write(
        self,
        name: str,
        *,
        within: str | None = None,
        also: Sequence[str] = (),
        waits: bool = True,
        upkeep: bool = False,
        ahead: Reads | None = None,
    ) -> Iterator[Transaction]:
        """Open a write transaction, which commits durably when the block ends. Never open one inside another.

        A change of that caller's that goes in `steps` is finished first. So is one that this transaction begins, before
        the block is left.

        Args:
            name: The caller or the scope of facts that is written to. Its other writers wait, and get in in the
                order of their coming.
            within: The one conversation that is written to, so that changes to others are not waited for.
            also: More names to lock, by the rule of `Transaction.lock`. All their changes are waited for.
            waits: Without it, no change is waited for.
            upkeep: It is derived work that any call may do in passing, so it leaves no receipt for that call. It waits
                for no change, so it must check that what it was derived from is still there.
            ahead: As for `read`. They are made once the locks are held.

        Example:
            >>> with db.write("alice") as tx:
            ...     texts.erase(tx, "alice", ids)
        """
        claim = self._thread.claim
        watched = {name: within, **dict.fromkeys(also)} if waits and not upkeep else {}
        while True:
            asked = time.monotonic()
            with self.kind.queue_for(name), self._locked(name) as tx:
                tx.waited = time.monotonic() - asked
                for other in also:
                    tx.lock(other)
                if ahead:
                    tx.fetch_ahead(_with_steps(ahead, name, within))
                if not (unsettled := [each for each in watched.items() if steps.in_the_way(tx, *each)]):
                    if claim and not (claim.is_held or upkeep):
                        receipts.take(tx.connection, claim)
                    yield tx
                    if tx.erased:
                        receipts.drop_results(tx.connection, name, but=claim)
                    tx.driver.execute("COMMIT")
                    if claim and not upkeep:
                        claim.is_held = True
                    self.kind.note_growth(tx.driver, tx.added)
                    break
                self._roll_back(tx)
            self.take_steps(methodcaller("finish_for", *unsettled[0]))
        for callback in tx.after_commit:
            callback()
        if tx.left:
            self.take_steps(methodcaller("finish", tx.left), erased=tx.erased)
        elif tx.erased:
            self.scrub()

    def finish_steps(self, stopping: threading.Event | None = None) -> None:
        """Finish every change that goes in steps, such as one whose process was killed."""
        self.take_steps(steps.Stepper.finish_all, stopping=stopping)

    def take_steps(
        self, take: Callable[[steps.Stepper], None], *, erased: bool = False, stopping: threading.Event | None = None
    ) -> None:
        """Run `take`, until `stopping` is set. Then scrub, if its steps erased something or `erased` says so."""
        stepper = steps.Stepper(self.read, partial(self.write, upkeep=True), self._stepping, stopping)
        with stepping_aside(), contextlib.suppress(steps.Stopped):
            take(stepper)
        if erased or stepper.erased:
            self.scrub()

    @contextlib.contextmanager
    def _locked(self, name: str) -> Iterator[Transaction]:
        pause = 0.005
        while True:
            with self.kind.connection_to_write(), self._connected(self.kind.begin_write(name)) as tx:
                if self.kind.finish_locking(tx.driver, tx.begun, name):
                    yield tx
                    return
                self._roll_back(tx)
            with stepping_aside():
                time.sleep(pause := min(2 * pause, 0.5))

    @contextlib.contextmanager
    def claiming(self, claim: receipts.Claim) -> Iterator[None]:
        """In this block, the thread's first commit leaves a receipt. If one exists, a write raises `AlreadyClaimed`."""
        self._thread.claim = claim
        try:
            yield
        finally:
            self._thread.claim = None

    def scrub(self) -> None:
        """Remove from the database's files any bytes that earlier commits erased."""
        self.kind.scrub(lambda: self._connected("SELECT 1"))

    def vacuum(self) -> None:
        """Give the space of erased data back. On SQLite this rewrites the file, and writers wait meanwhile."""
        queue = self.kind.queue_for(DEPLOYMENT) if self.is_sqlite else contextlib.nullcontext()
        with queue, self._connected("SELECT 1") as tx:
            tx.begun.close()  # SQLite refuses to vacuum while a statement has unread rows.
            if self.is_sqlite:
                tx.driver.execute("DELETE FROM km_texts WHERE id IS NULL")
                # Without this, VACUUM builds its copy of the store in memory.
                tx.driver.execute("PRAGMA temp_store=FILE")
            tx.driver.execute("VACUUM")
            tx.connection.invalidate()
        self.scrub()

    def check(self) -> list[str]:
        """Read the whole store, and return a description of each damage found."""
        with self.read() as tx:
            return self.kind.check(tx.driver)

    def secret(self, name: str) -> str:
        """A random value of this deployment, made on first use and the same for every node."""
        find = select(_meta.c.value).where(_meta.c.name == name)
        with self.read() as tx:
            value: str | None = tx.execute(find).scalar()
        if value is None:
            with self.write(DEPLOYMENT) as tx:
                if (value := tx.execute(find).scalar()) is None:
                    value = secrets.token_hex(32)
                    tx.execute(insert(_meta).values(name=name, value=value))
        return value

    def before_fork(self) -> None:
        """Close the idle connections. A child would inherit SQLite's record of its file locks, but not the locks."""
        self._close_spare()
        self.kind.engine.pool.dispose()

    def after_fork(self) -> None:
        """In the child, abandon the parent's connections without closing them."""
        self._spare, self._stepping = deque(), QueuesByName()
        self.kind.after_fork()

    def close(self) -> None:
        """Close the connections. One that is in use is closed when its transaction ends."""
        self._closed = True
        self._close_spare()
        self.kind.close()

    @contextlib.contextmanager
    def _connected(self, first_statement: str | Callable[[Transaction], Any]) -> Iterator[Transaction]:
        if self._closed:
            raise StorageError("This memory is closed.")
        try:
            tx = self._begin(first_statement)
            try:
                yield tx
            except BaseException:
                self._roll_back(tx)
                raise
            finally:
                self._put_back(tx.connection)
        except (SQLAlchemyError, self.kind.driver_error) as error:
            raise self.kind.explain(getattr(error, "orig", None) or error) from error

    def _put_back(self, connection: Connection) -> None:
        if not (self._spare or connection.invalidated):
            self._spare.append(connection)
            if self._closed:
                self._close_spare()
            return
        if self._closed:
            connection.invalidate()
        connection.close()

    def _close_spare(self) -> None:
        with contextlib.suppress(IndexError):
            while connection := self._spare.pop():
                connection.invalidate()
                connection.close()

    def _connect(self) -> Connection:
        try:
            return self._spare.pop()
        except IndexError:
            return self.kind.engine.connect()

    def _begin(self, statement: str | Callable[[Transaction], Any]) -> Transaction:
        """Take a connection and run `statement` on it. If a pooled connection is dead, try a new one."""
        while True:
            pool: Any = self.kind.engine.pool
            pooled = not self.is_sqlite and (bool(self._spare) or pool.checkedin())
            tx = Transaction(self.kind, self._connect())
            try:
                tx.begun = tx.driver.execute(statement) if isinstance(statement, str) else statement(tx)
            except BaseException as error:
                is_dead = pooled and tx.driver.broken
                tx.connection.invalidate()
                tx.connection.close()
                if not is_dead or not isinstance(error, self.kind.driver_error):
                    raise
                # The server restarted, so every idle connection is as dead as this one.
                self._close_spare()
                self.kind.engine.dispose()
            else:
                return tx

    def _roll_back(self, tx: Transaction) -> None:
        try:
            tx.driver.rollback()
        except self.kind.driver_error:
            tx.connection.invalidate()

    def _migrate(self) -> None:
        with self.read() as tx:
            if self.kind.read_version(tx.driver) == len(MIGRATIONS):
                return
        with self.write(DEPLOYMENT, waits=False) as tx:
            version = self.kind.read_version(tx.driver)
            refuse_newer(self.location, version, len(MIGRATIONS))
            for script in MIGRATIONS[version:]:
                for statement in filter(str.strip, script.format(**self.kind.spellings).split(";")):
                    tx.driver.execute(statement)
            self.kind.write_version(tx.driver, len(MIGRATIONS))


def _with_steps(reads: Reads, caller: str | None, within: str | None) -> Reads:
    return reads if caller is None else lambda tx: (steps.in_the_way(tx, caller, within), reads(tx))


def sqlite_path(target: str) -> str | None:
    """Return the file that a path or a `sqlite:///` URL names, or `None` for any other URL."""
    scheme, separator, rest = target.partition("://")
    if not separator:
        return target
    return rest[1:] if scheme.lower() == "sqlite" and rest.startswith("/") else None


def _open_kind(target: str | os.PathLike[str]) -> DatabaseKind:
    if not isinstance(target, str | os.PathLike) or not os.fspath(target):
        raise InvalidInput("db must be a path or a postgresql:// URL.", param="db")
    if (path := sqlite_path(os.fspath(target))) is not None:
        return SQLite(path)
    scheme = os.fspath(target).partition("://")[0]
    if scheme.lower() in ("postgresql", "postgres", "postgresql+psycopg"):
        return Postgres(os.fspath(target))
    raise InvalidInput(f"A {scheme}:// database is not supported. Give a path or a postgresql:// URL.", param="db")
