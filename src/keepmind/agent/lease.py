"""Keeping a conversation's lease, and hearing a request to stop."""

import contextlib
import threading
import time
from collections.abc import Callable

from keepmind.conversation import Conversation
from keepmind.conversations import leases
from keepmind.errors import StorageError

_POLL_SECONDS = 0.2


class LeaseKeeper:
    """Runs in a thread, so that a tool that blocks the event loop does not lose the lease."""

    def __init__(self, chat: Conversation, holder: str, on_stop: Callable[[], None]) -> None:
        self._db = chat.caller.memory.db
        self._key = (chat.caller.name, chat.id, holder)
        self._on_stop = on_stop
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="keepmind-lease", daemon=True)
        self._thread.start()

    def end(self) -> None:
        self._done.set()
        self._thread.join()

    def _keep(self) -> None:
        renewed = time.monotonic()
        while not self._done.wait(_POLL_SECONDS):
            # After a short outage the turn goes on; after a long one the lease is gone, and the turn hears that.
            with contextlib.suppress(StorageError):
                with self._db.read() as tx:
                    status = leases.status(tx, *self._key)
                if status != "held":
                    self._on_stop()
                if time.monotonic() - renewed > leases.LEASE_SECONDS / 4:
                    with self._db.write(self._key[0]) as tx:
                        leases.renew(tx, *self._key)
                    renewed = time.monotonic()
