"""Writing a great deal in short transactions, with room for other writers between them."""

import time
from collections import deque
from collections.abc import Callable

from keepmind.errors import LimitExceeded
from keepmind.store.database import Database, Transaction

MESSAGES = 500
CHARACTERS = 512 * 1024
_HELD_CHARS = 64 * 1024**2
_OVERHEAD = 200
# A SQLite writer in another process only looks in now and then, so the lock must be free for a good share of the time.
_REST_SHARE = 0.5
# On a busy server a batch can take many times as long as on a quiet one.
_LONGEST_SECONDS = 0.25


class Batch:
    """Steps that wait to be committed, as one caller. Each is whole, but a commit may come between any two."""

    def __init__(self, database: Database, caller: str) -> None:
        self._database, self._caller = database, caller
        self._steps: list[Callable[[Transaction], None]] = []
        self._messages = self._characters = 0
        self._rested_at = 0.0

    def add(self, step: Callable[[Transaction], None], messages: int = 1, characters: int = 0) -> None:
        self._steps.append(step)
        self._messages += messages
        self._characters += characters
        if is_full(self._messages, self._characters):
            self.commit()

    def commit(self) -> None:
        steps, self._steps, self._messages, self._characters = deque(self._steps), [], 0, 0
        while steps:
            time.sleep(max(0, self._rested_at - time.monotonic()))
            with self._database.write(self._caller) as tx:
                start = time.monotonic()
                steps.popleft()(tx)
                while steps and time.monotonic() - start < _LONGEST_SECONDS:
                    steps.popleft()(tx)
            if self._database.is_sqlite:
                self._rested_at = time.monotonic() + rest_after(start)


class Held:
    """Bounds what has to wait in memory until all of it has been read."""

    def __init__(self, what: str) -> None:
        self._what, self._size = what, 0

    def count(self, text: str) -> None:
        self._size += len(text) + _OVERHEAD
        if self._size > _HELD_CHARS:
            raise LimitExceeded(f"{self._what} are past the limit of {_HELD_CHARS >> 20} MB for one import.")


def rest_after(start: float) -> float:
    """Seconds to leave to others after a transaction that began at `start`."""
    return (time.monotonic() - start) * _REST_SHARE


def is_full(messages: int, characters: int) -> bool:
    return messages >= MESSAGES or characters >= CHARACTERS
