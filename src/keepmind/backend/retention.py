"""Erasing the conversations that are older than `retention.days`, and saying first which they are."""

import hmac
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from keepmind._util.checks import check_line
from keepmind._util.clock import from_micros, now_micros
from keepmind.conversations import removal, retention
from keepmind.conversations.retention import Candidate
from keepmind.errors import Conflict
from keepmind.runtime import Runtime
from keepmind.store import overrides, receipts, steps
from keepmind.store.database import Transaction
from keepmind.store.steps import Stepper

_PAGE = 200
_DAY = 86_400 * 10**6


@dataclass(frozen=True)
class AgedConversation:
    """A conversation that a dry run lists.

    Attributes:
        caller: Whose it is.
        id: Its id among that caller's.
        name: Its name, if it has one.
        message_count: Its messages, without the archived ones.
        written_at: When it was last written to.
        due: Whether it is older than `retention.days` now.
        needs_confirmation: It is from before conversations could be kept, so it goes only once that is confirmed.
    """

    caller: str
    id: str
    name: str | None
    message_count: int
    written_at: datetime
    due: bool
    needs_confirmation: bool


class Retention:
    """One sweep's view of the policy. With `retention.days` at 0 it finds nothing. A dry run may try other `days`."""

    def __init__(self, runtime: Runtime, days: float | None = None) -> None:
        self._db, self._settings, self._now = runtime.db, runtime.settings, now_micros()
        with self._db.read() as tx:
            self.days = overrides.retention_days(tx, self._settings) if days is None else float(days)
        self._cutoff = self._now - int(self.days * _DAY)

    def listing(self) -> list[AgedConversation]:
        """Those that are due, and then all that wait for a confirmation."""
        return [
            AgedConversation(*each[:4], from_micros(each.written_at), each.written_at < self._cutoff, waits)
            for waits, found in ((False, self._due()), (True, self._unconfirmed()))
            for each in found
        ]

    def any_due(self) -> bool:
        return next(self._due(), None) is not None

    def count_unconfirmed(self) -> int:
        return sum(1 for _ in self._unconfirmed())

    def confirmation(self) -> str:
        """The code that stands for this dry run."""
        return self._code(f"{self._now:x}")

    def confirm(self, code: str) -> None:
        """Let retention take what that dry run listed. One that was written to since then waits for another."""
        moment = check_line(code, "confirm").partition("-")[0]
        if not (self.days and hmac.compare_digest(code.encode(), self._code(moment).encode())):
            raise Conflict(
                "That code is not from a dry run of this store with this retention.days. Do a dry run again.",
                param="confirm",
            )
        listed = (each for each in self._unconfirmed() if each.written_at <= int(moment, 16))
        for caller, own in itertools.groupby(listed, lambda each: each.caller):
            while part := list(itertools.islice(own, _PAGE)):
                with self._db.write(caller, upkeep=True) as tx:
                    retention.confirm(tx, part)

    def erase(self, stopping: threading.Event | None = None) -> int:
        """Returns how many conversations went. Each is judged again under its caller's lock."""
        erased = 0

        def take(stepper: Stepper) -> None:
            nonlocal erased
            for caller, own in itertools.groupby(self._due(), lambda each: each.caller):
                waiting = deque(each.id for each in own)
                while waiting:
                    erased += self._erase_some(stepper, caller, waiting)

        self._db.take_steps(take, stopping=stopping)
        return erased

    def _erase_some(self, stepper: Stepper, caller: str, waiting: deque[str]) -> int:
        erased = 0
        with stepper.step(caller) as tx:
            if overrides.retention_days(tx, self._settings) != self.days:
                # The owner has changed it during this sweep. The next one goes by the new days.
                waiting.clear()
                return 0
            while waiting and not (is_unsettled := steps.in_the_way(tx, caller)):
                if retention.is_still_due(tx, caller, id := waiting.popleft(), self._cutoff):
                    removal.erase_conversation(tx, caller, id)
                    receipts.drop_results(tx.connection, caller, but=None)
                    erased += 1
                if not stepper.has_time():
                    break
        if is_unsettled or tx.left:
            stepper.finish_for(caller)
        return erased

    def _code(self, moment: str) -> str:
        signature = hmac.digest(self._db.secret("sweep").encode(), f"{moment} {self.days}".encode(), "sha256")
        return f"{moment}-{signature.hex()[:8]}"

    def _due(self) -> Iterator[Candidate]:
        return self._pages(retention.due, self._cutoff)

    def _unconfirmed(self) -> Iterator[Candidate]:
        return self._pages(retention.unconfirmed, self._now)

    def _pages(
        self, read: Callable[[Transaction, int, Candidate | None, int], list[Candidate]], moment: int
    ) -> Iterator[Candidate]:
        after = None
        while self.days:
            with self._db.read() as tx:
                page = read(tx, moment, after, _PAGE)
            yield from page
            if len(page) < _PAGE:
                return
            after = page[-1]
