"""The lock that every write to a SQLite file, and every checkpoint of it, is made under.

SQLite's own lock will not do. Its waiters sleep and try again, so a busy writer keeps them out. And it does not cover
checkpoints, which in most versions can damage the file if they race a write: see `sqlite.has_wal_reset_bug`.

A process takes the system's lock on two empty files beside the store. It holds `-queue` only while it waits for
`-lock`. A writer that comes straight back therefore finds `-queue` taken, and stands behind whoever was waiting. The
system drops both locks when a process dies.
"""

import contextlib
import os
import stat
import sys
import threading
import weakref
from concurrent.futures import Future
from pathlib import Path

from keepmind.errors import StorageError
from keepmind.jobs import forking
from keepmind.jobs.threads import stepping_aside
from keepmind.store.queues import Queue

SUFFIXES = ("-queue", "-lock")

if sys.platform == "win32":
    from filelock import lock_descriptor
    from filelock import unlock_descriptor as _unlock

    def _lock(descriptor: int, *, wait: bool) -> bool:
        return lock_descriptor(descriptor, blocking=wait, poll_interval=0.001)
else:
    # Not filelock here: it waits by polling, where the kernel would wake waiters at once and in order.
    import fcntl

    def _lock(descriptor: int, *, wait: bool) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


class WritersLock:
    """Lets in one thread of one process at a time, in the order of their coming.

    Args:
        store: The database file.
        seconds: How long to wait for other processes, before raising `StorageError`.
    """

    def __init__(self, store: Path, seconds: float) -> None:
        self._store, self._seconds = store.resolve(), seconds
        self._threads = Queue()
        self._files: _LockFiles | None = None
        self._guard = threading.Lock()
        self._is_held = self._is_closed = False
        forking.watch(self, lambda _: None, WritersLock._after_fork)

    def __enter__(self) -> None:
        self._threads.__enter__()
        try:
            with self._guard:
                self._is_held = True
            self._take(wait=True)
        except BaseException:
            self._leave()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            if self._files:
                _unlock(self._files.lock)
        finally:
            self._leave()

    def take_if_free(self) -> bool:
        """Take the lock unless another process has it. Only for a store that is being opened; `close` gives it up."""
        return self._take(wait=False)

    def close(self) -> None:
        """Close the files, now or when the write in progress ends."""
        with self._guard:
            self._is_closed = True
            if not self._is_held:
                self._close_files()

    def _take(self, *, wait: bool) -> bool:
        try:
            files = self._files = self._files or _LockFiles(self._store)
            if files.take(wait=False):
                return True
            if wait:
                self._wait_for(files)
        except OSError as error:
            raise StorageError(f"{self._store} cannot be locked for writing: {error}.") from error
        return wait

    def _wait_for(self, files: "_LockFiles") -> None:
        """The system's wait has no time limit, so another thread does it."""
        taken: Future[bool] = Future()

        def take() -> None:
            try:
                taken.set_result(files.take(wait=True))
            except OSError as error:
                taken.set_exception(error)

        try:
            try:
                threading.Thread(target=take, name="keepmind-lock", daemon=True).start()
            except RuntimeError:  # The interpreter is shutting down.
                take()
            with stepping_aside():
                taken.result(self._seconds)
        except BaseException as error:
            # The wait goes on with these files, and lets go as soon as it has the lock.
            self._files = None
            taken.add_done_callback(lambda _: files.release_and_close())
            if isinstance(error, TimeoutError):
                cause = f"Another program has kept {self._store} locked for {self._seconds} seconds."
                raise StorageError(cause) from None
            raise

    def _leave(self) -> None:
        with self._guard:
            self._is_held = False
            if self._is_closed:
                self._close_files()
        self._threads.__exit__()

    def _close_files(self) -> None:
        files, self._files = self._files, None
        if files:
            files.release_and_close()

    def _after_fork(self) -> None:
        """The child's descriptors share the parent's locks, and would keep them after the parent had died."""
        if self._files:
            self._files.close()
        self._threads, self._files, self._guard, self._is_held = Queue(), None, threading.Lock(), False


class _LockFiles:
    def __init__(self, store: Path) -> None:
        with contextlib.ExitStack() as opened:
            self.queue, self.lock = (_open_beside(store, suffix, opened) for suffix in SUFFIXES)
            self.close = weakref.finalize(self, opened.pop_all().close)
        self.close.atexit = False

    def take(self, *, wait: bool) -> bool:
        if not _lock(self.queue, wait=wait):
            return False
        try:
            return _lock(self.lock, wait=wait)
        finally:
            _unlock(self.queue)

    def release_and_close(self) -> None:
        with contextlib.suppress(OSError):  # Windows objects if it is not locked.
            _unlock(self.lock)
        self.close()


def _open_beside(store: Path, suffix: str, opened: contextlib.ExitStack) -> int:
    """Open a lock file. A new one gets the store's mode and owner, so that whoever may write the store may lock it."""
    path, like = f"{store}{suffix}", store.stat()
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        descriptor = os.open(path, os.O_RDWR)
    else:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.fchmod(descriptor, stat.S_IMODE(like.st_mode))
                os.fchown(descriptor, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
    opened.callback(os.close, descriptor)
    return descriptor
