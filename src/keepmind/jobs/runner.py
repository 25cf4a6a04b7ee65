"""The one place where a store's background threads start and end."""

import atexit
import threading
from collections.abc import Callable

from keepmind.jobs import forking


class Job:
    """Work in a daemon thread, so that it never keeps a program from ending.

    The work watches `stopping`. `grace` is how many seconds `finish` waits for it.
    """

    def __init__(self, name: str, work: Callable[["Job"], None], grace: float) -> None:
        self.stopping = threading.Event()
        self.grace = grace
        self.thread = threading.Thread(target=work, args=[self], name=f"keepmind-{name}", daemon=True)

    def finish(self) -> None:
        self.stopping.set()
        if self.thread is not threading.current_thread():
            self.thread.join(self.grace)


class JobRunner:
    """Runs a store's jobs: vectors, sync, leases, sweeps, and the event loop for names and MCP connections.

    Closing it calls the functions in `before_close`, and then finishes the jobs.
    """

    def __init__(self) -> None:
        self.before_close: set[Callable[[], None]] = set()
        self._running: set[Job] = set()
        self._closed = False
        # A child process has none of its parent's threads.
        forking.watch(self, lambda runner: None, lambda runner: runner._running.clear())

    def start(self, name: str, work: Callable[[Job], None], *, grace: float = 0, at_exit: bool = False) -> Job:
        """With `at_exit`, the job is also finished when Python exits. Raises `RuntimeError` if no thread can start."""

        def run(job: Job) -> None:
            self._running.add(job)
            if at_exit:
                atexit.register(job.finish)
            if self._closed:
                job.stopping.set()
            try:
                work(job)
            finally:
                self._running.discard(job)
                atexit.unregister(job.finish)

        job = Job(name, run, grace)
        job.thread.start()
        return job

    def close(self) -> None:
        for callback in list(self.before_close):
            callback()
        self._closed = True
        jobs = self._running.copy()
        for job in jobs:
            job.stopping.set()
        for job in jobs:
            job.finish()
