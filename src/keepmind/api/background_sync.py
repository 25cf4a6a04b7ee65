"""`BackgroundSync`: syncing while a program runs."""

from typing import Self

from keepmind.api.inside import runtime_of
from keepmind.api.memory import Memory
from keepmind.jobs.runner import Job
from keepmind.syncing.background import SyncSchedule


class BackgroundSync:
    """Keeps facts in step with their remotes: at the start, after each change, and every `sync.interval`.

    It raises nothing while it runs. A failure is tried again later, and shows in `caller.sync_status()`.

    Args:
        memory: The store. Closing it also ends the syncing.
        caller: The name of the one caller to sync; by default, all who have a remote.

    Example:
        with BackgroundSync(memory):
            memory.caller("alice").facts.add("Uses pnpm")
    """

    def __init__(self, memory: Memory, caller: str | None = None) -> None:
        self._schedule = SyncSchedule(runtime_of(memory), caller)
        self._job: Job | None = None

    def start(self) -> Self:
        """Begin syncing in the background."""
        self._job = self._job or self._schedule.start()
        return self

    def close(self) -> None:
        """Stop, after giving the last changes a few seconds to leave. What is left goes with the next sync."""
        if self._job:
            self._job.finish()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()
