"""Writing a great deal in short transactions, with room for other writers between them."""

import time
from collections.abc import Callable

from keepmind.store.database import Database, Transaction

MESSAGES = 500
CHARACTERS = 512 * 1024
# A SQLite writer in another process only looks in now and then, so the lock must be free for a good share of the time.
_REST_SHARE = 0.5


class Batch:
    """Steps that wait to be committed together, as one caller."""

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
        steps, self._steps, self._messages, self._characters = self._steps, [], 0, 0
        if not steps:
            return
        time.sleep(max(0, self._rested_at - time.monotonic()))
        with self._database.write(self._caller) as tx:
            start = time.monotonic()
            for step in steps:
                step(tx)
        if self._database.is_sqlite:
            self._rested_at = time.monotonic() + rest_after(start)


def rest_after(start: float) -> float:
    """Seconds to leave to others after a transaction that began at `start`."""
    return (time.monotonic() - start) * _REST_SHARE


def is_full(messages: int, characters: int) -> bool:
    return messages >= MESSAGES or characters >= CHARACTERS
