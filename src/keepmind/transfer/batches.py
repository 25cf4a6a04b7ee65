"""Writing a great deal in short transactions, with room for other writers between them."""

import time
from collections import deque
from collections.abc import Callable

from keepmind.errors import Conflict, LimitExceeded
from keepmind.store import callers
from keepmind.store.database import Database, Transaction
from keepmind.store.steps import deadline

MESSAGES = 500
CHARACTERS = 512 * 1024
_HELD_CHARS = 64 * 1024**2
_OVERHEAD = 200
# A step cannot be divided, so it must be short.
_STEP_MESSAGES, _STEP_CHARACTERS = 50, 64 * 1024


class ErasureWatch:
    """Stops an import whose caller was erased while it ran, which would otherwise bring the caller back."""

    def __init__(self) -> None:
        self._known: dict[str, int] = {}

    def check(self, tx: Transaction, caller: str) -> None:
        """Raise `Conflict` if the caller existed at an earlier check, and has been erased since."""
        now = callers.state(tx, caller).incarnation
        if self._known.get(caller, 0) not in (0, now):
            raise Conflict(f"The caller {caller!r} was erased during the import, so the import was stopped.")
        self._known[caller] = now


class Batch:
    """Collects one caller's writes, and commits them in short transactions. A commit can fall between any two steps."""

    def __init__(self, database: Database, caller: str, watch: ErasureWatch) -> None:
        self._database, self._caller, self._watch = database, caller, watch
        self._steps: list[Callable[[Transaction], None]] = []
        self._messages = self._characters = 0

    def add(self, step: Callable[[Transaction], None], messages: int = 1, characters: int = 0) -> None:
        """Add a step, and commit if the batch is now full. `messages` and `characters` estimate its size."""
        self._steps.append(step)
        self._messages += messages
        self._characters += characters
        if self._messages >= MESSAGES or self._characters >= CHARACTERS:
            self.commit()

    def commit(self) -> None:
        """Run and commit the waiting steps."""
        steps, self._steps, self._messages, self._characters = deque(self._steps), [], 0, 0
        while steps:
            with self._database.write(self._caller) as tx:
                end = deadline(tx)
                self._watch.check(tx, self._caller)
                steps.popleft()(tx)
                while steps and time.monotonic() < end:
                    steps.popleft()(tx)
                # These steps may have created the caller.
                self._watch.check(tx, self._caller)


class MemoryBudget:
    """Limits the records that an import must keep in memory until it has read them all. `what` names them."""

    def __init__(self, what: str) -> None:
        self._what, self._size = what, 0

    def count(self, text: str) -> None:
        """Count one more record. Raise `LimitExceeded` if they take too much memory."""
        self._size += len(text) + _OVERHEAD
        if self._size > _HELD_CHARS:
            raise LimitExceeded(f"{self._what} are past the limit of {_HELD_CHARS >> 20} MB for one import.")


def is_full(messages: int, characters: int) -> bool:
    """Tell whether this much is enough for one step of a batch."""
    return messages >= _STEP_MESSAGES or characters >= _STEP_CHARACTERS
